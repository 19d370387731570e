package manifest

import (
	"bytes"
	"fmt"
	"io"
)

// MaxValues limits the keys, scalars, lists and mappings in each MaxSize bytes
// of input. A parsed value takes up to 200 bytes of memory, however short its text.
const MaxValues = 2_000_000

// valueBudget counts the values of all files against one limit.
type valueBudget struct {
	limit, used int
}

// newValueBudget allows MaxValues for each MaxSize bytes of inputSize, rounded up.
func newValueBudget(inputSize int) *valueBudget {
	return &valueBudget{limit: MaxValues * max(1, (inputSize+MaxSize-1)/MaxSize)}
}

// consume counts valueCount values, and returns a valueLimitError once the limit is exceeded.
func (b *valueBudget) consume(valueCount int) error {
	b.used += valueCount
	return b.checkCapacity(0)
}

// checkCapacity returns a valueLimitError unless valueCount more values fit. One
// document may never exceed MaxValues, however large the input.
func (b *valueBudget) checkCapacity(valueCount int) error {
	switch {
	case valueCount > MaxValues:
		return valueLimitError{MaxValues}
	case b.used+valueCount > b.limit:
		return valueLimitError{b.limit}
	default:
		return nil
	}
}

type valueLimitError struct{ limit int }

func (e valueLimitError) Error() string {
	return fmt.Sprintf("the input exceeds the limit of %d values (keys, scalars, lists and mappings): pass fewer objects at a time", e.limit)
}

// budgetReader feeds the YAML parser, and fails before the current document can
// exceed the budget. The parser builds a document's whole node tree before it
// returns and has no limit of its own, so the reader keeps an upper bound on the
// tree's size from the indicator characters that it has delivered. It does not
// know the syntax, so indicators inside strings count too.
type budgetReader struct {
	budget *valueBudget
	text   []byte
	offset int
	// nodeBound covers the text delivered since the last call of finishDocument.
	nodeBound int
	// entryHasColon and lineHasComment describe the text before offset.
	entryHasColon, lineHasComment bool
	// err is the limit error, which the parser only passes on as text.
	err error
}

// commentCost is in values. The parser retains every comment until the end of the file.
const commentCost = 2

func (r *budgetReader) Read(buffer []byte) (int, error) {
	if r.offset == len(r.text) {
		return 0, io.EOF
	}
	byteCount := copy(buffer, r.text[r.offset:])
	for range byteCount {
		r.countByte()
		r.offset++
	}
	if err := r.budget.checkCapacity(r.nodeBound); err != nil {
		r.err = fmt.Errorf("line %d: %w", 1+bytes.Count(r.text[:r.offset], []byte("\n")), err)
		return 0, r.err
	}
	return byteCount, nil
}

// countByte adds the most nodes that the byte at offset can introduce.
func (r *budgetReader) countByte() {
	switch r.text[r.offset] {
	case ':':
		// A colon between two letters or digits, as in a timestamp, is part of a scalar.
		if !isAlphanumeric(r.peek(-1)) || !isAlphanumeric(r.peek(1)) {
			r.nodeBound += 2
			r.entryHasColon = true
		}
	case ',', '}':
		// An entry of a flow mapping without a colon is a key and an implicit null.
		r.nodeBound++
		if !r.entryHasColon {
			r.nodeBound++
		}
		r.entryHasColon = false
	case ']':
		r.entryHasColon = false
	case '?':
		r.nodeBound += 2
	case '[', '&', '*':
		r.nodeBound++
	case '-':
		if next := r.peek(1); next <= ' ' || next > '~' {
			r.nodeBound++
		}
	case '#':
		if !r.lineHasComment {
			r.budget.used += commentCost
		}
		r.lineHasComment = true
	case '\n', '\r', 0x85, 0xa8, 0xa9: // The last bytes of YAML's line breaks: LF, CR, NEL, LS and PS.
		r.lineHasComment = false
	}
}

// finishDocument discards the estimate, which the caller replaces with the exact count.
func (r *budgetReader) finishDocument() { r.nodeBound = 0 }

// peek returns the byte at a distance from offset, or 0 outside the text.
func (r *budgetReader) peek(distance int) byte {
	if index := r.offset + distance; index >= 0 && index < len(r.text) {
		return r.text[index]
	}
	return 0
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
