package yamldoc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// An envelope is a pair of YAML comments around a document whose strings hold
// the user's text, tags included. A reader that runs no Jinja ignores the
// comments and gets that text. Jinja reads the document as a raw block, splits
// it at the source text of each tag, and prints the pieces with the tags' output
// between them. It finds the tags by their text, so a YAML round trip that keeps
// comments may change the indentation and add entries.
//
// The Jinja uses no extension, because cloudbase-init loads none.
const (
	// rawStart and rawEnd are the whole envelope of a document that has no tag.
	rawStart = "# {% raw %}\n"
	rawEnd   = "\n# {% endraw %}"

	envelopeStart = "# {% macro bootstream_body() %}{% raw %}\n"
	// The blank line makes yaml.v3 attach the comment to the document, not to a node that a provider may replace.
	envelopeEnd = rawEnd + "{% endmacro %}{% set bootstream_text = [bootstream_body()] %}"
	// escapeMacro is defined once, so that each tag needs only escapeCall.
	escapeMacro = "{% macro bootstream_escape() %}{{ caller() | " + escapeFilters + " }}{% endmacro %}"
	escapeCall  = "{% call bootstream_escape() %}"
	callEnd     = "{% endcall %}"
	// lineBreak continues the YAML comment on a new line, inside a Jinja comment.
	lineBreak = "{#\n# #}"

	// Each separator replaces the last item of bootstream_text with three: before, the separator and after.
	splitStart = "{% for tag in ["
	splitEnd   = "] %}{% set _ = bootstream_text.extend(bootstream_text.pop().partition(tag)) %}{% endfor %}"
	printStart = "{{ bootstream_text["
	printEnd   = "]|safe }}"

	// newlineFilter turns newlineMarker into a line break, unless the scalar is empty or already ends in one.
	newlineMarker = `{{ '\x00' }}`
	newlineFilter = `{% filter replace('\\n\x00', '\\n') | replace(': "\x00', ': "') | replace('\x00', '\\n') %}`

	// isReindented is true if the document's second line has the indentation of yaml.v3.
	isReindented = `bootstream_text[0].split('\n')[2].startswith('    ')`
)

// envelope collects the tags of the document being encoded.
type envelope struct {
	tags              []envelopeTag
	usesNewlineMarker bool
}

type envelopeTag struct {
	// offset and source locate the tag in the body, and code is the Jinja that replaces it.
	offset       int
	source, code string
}

// writeTag writes a tag that the body spells as source, and that Jinja runs as code.
func (e *encoder) writeTag(source, code string) {
	if e.envelope != nil {
		e.envelope.tags = append(e.envelope.tags, envelopeTag{len(e.out), source, escapeUnprintable(code)})
	}
	e.write(source)
}

// writeSegments writes t's source text inside double quotes.
func (e *encoder) writeSegments(t jinja.Template, column int, isScript bool) {
	var literal strings.Builder
	for _, segment := range t.Segments() {
		switch {
		case segment.Source == "" && segment.Text != "":
			e.envelope.appendCode(quoteLikeRoundTrip(segment.Text))
		case segment.Kind == jinja.Literal:
			literal.WriteString(segment.Source)
		default:
			e.writeEscaped(literal.String(), false, column)
			literal.Reset()
			e.writeTag(quoteLikeRoundTrip(segment.Source), e.addEscapeFilter(segment.Part, column, isScript))
		}
	}
	e.writeEscaped(literal.String(), false, column)
	if isScript && mayLackFinalNewline(t) {
		e.envelope.appendCode(newlineMarker)
		e.envelope.usesNewlineMarker = true
	}
}

// mayLackFinalNewline reports whether t ends in a statement, and has a branch that ends in the middle of a line.
func mayLackFinalNewline(t jinja.Template) bool {
	if t.Parts[len(t.Parts)-1].Kind != jinja.Control {
		return false
	}
	for i, part := range t.Parts[:len(t.Parts)-1] {
		if part.Kind != jinja.Control && t.Parts[i+1].Kind == jinja.Control && !strings.HasSuffix(part.Text, "\n") {
			return true
		}
	}
	return false
}

// quoteLikeRoundTrip escapes text as yaml.v3 does inside double quotes, so that a round trip leaves it unchanged.
func quoteLikeRoundTrip(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\n' || r > '~' }) {
		quoted := strconv.Quote(text)
		return quoted[1 : len(quoted)-1]
	}
	quoted, err := yaml.Marshal(&yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text})
	if err != nil {
		panic(err) // A String is UTF-8.
	}
	return string(quoted[len(`"`) : len(quoted)-len("\"\n")])
}

// escapeUnprintable escapes what a YAML comment cannot hold. In a tag, that occurs only in a string constant.
func escapeUnprintable(code string) string {
	var escaped strings.Builder
	for _, r := range code {
		if strconv.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}

func (v *envelope) appendCode(code string) { v.tags[len(v.tags)-1].code += code }

// shiftOffsets accounts for length bytes inserted at offset. v may be nil.
func (v *envelope) shiftOffsets(offset, length int) {
	if v == nil {
		return
	}
	for i := len(v.tags) - 1; i >= 0 && v.tags[i].offset >= offset; i-- {
		v.tags[i].offset += length
	}
}

// encodeInEnvelope returns false if the document's text would end the raw
// block, or if a tag overlaps a copy of its own source text.
func encodeInEnvelope(document yamlnode.Map) (encoded string, ok bool) {
	e := encoder{expand: true, envelope: &envelope{}}
	e.writeFields(document, 0, false)
	body := string(e.out)
	if jinja.HasRawEnd(body) {
		return "", false
	}
	if len(e.envelope.tags) == 0 {
		return rawStart + body + rawEnd + "\n", true
	}
	separators, lines, ok := e.envelope.buildProgram(body)
	if !ok {
		return "", false
	}
	const separatorsPerLine = 20
	footer := []string{envelopeEnd, escapeMacro}
	for chunk := range slices.Chunk(separators, separatorsPerLine) {
		footer = append(footer, splitStart+strings.Join(chunk, ", ")+splitEnd)
	}
	program := strings.Join(lines, lineBreak)
	if e.envelope.usesNewlineMarker {
		program = newlineFilter + program + filterEnd
	}
	return envelopeStart + body + strings.Join(append(footer, program), lineBreak) + "\n", true
}

// buildProgram returns the string constants to split body at, and the lines of Jinja that print the result.
func (v *envelope) buildProgram(body string) (separators, lines []string, ok bool) {
	printItem := func(index int) string { return fmt.Sprint(printStart, index, printEnd) }
	offset := 0
	for _, tag := range v.tags {
		for offset <= tag.offset {
			start := offset + strings.Index(body[offset:], tag.source)
			index, code := 2*len(separators), tag.code
			if offset = start + len(tag.source); start < tag.offset {
				if offset > tag.offset {
					return nil, nil, false
				}
				code = printItem(index + 1) // The same text, from one of the user's raw blocks.
			}
			separators = append(separators, strconv.QuoteToASCII(tag.source))
			lines = append(lines, printItem(index)+code)
		}
	}
	return separators, append(lines, printItem(2*len(separators))), true
}
