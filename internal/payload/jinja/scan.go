package jinja

import (
	"regexp"
	"slices"
	"strings"
)

type pieceKind int

const (
	text       pieceKind = iota
	expression           // {{ … }}
	statement            // {% … %}
	silent               // a comment, or either end of a raw block
)

// piece is a contiguous span of a source.
type piece struct {
	kind   pieceKind
	offset int
	source string
	// tag is the source on one line and without whitespace control.
	tag string
	// left and right are the whitespace control signs, or zero.
	left, right byte
	// trimmedBefore and trimmedAfter are the whitespace that the piece removed from the adjacent text.
	trimmedBefore, trimmedAfter string
	// keyword begins a statement, and opens is true if it needs an end tag.
	keyword string
	opens   bool
	// captures counts the pieces of a block whose body is not printed as it stands.
	captures int
	fault    string
}

func (p piece) printed() string {
	if p.kind == silent {
		return ""
	}
	return p.source
}

var (
	rawStart = regexp.MustCompile(`^\{%([-+]?)\s*raw\s*(-?)%\}`)
	rawEnd   = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*([-+]?)%\}`)
	// goAction matches the start of a Go template action that cannot be Jinja.
	goAction = regexp.MustCompile(`^\{\{-?\s*(?:[.$]|/\*|\(?[a-zA-Z]\w*\s+[.$("` + "`" + `]|(?:if|range|with|else)\s+\w)`)
	// goOrJinja matches the actions that are valid in both languages.
	goOrJinja = regexp.MustCompile(`^\{\{\s*(?:end|else|break|continue|print(?:ln)?|true|false|nil|timestamp|now(?:\.\w+)*|"(?:[^"\\]|\\.)*")\s*\}\}$`)
	// goBlockEnd matches the actions that continue a Go block from an earlier source.
	goBlockEnd = regexp.MustCompile(`^\{\{\s*(?:end|else)\s*\}\}$`)
)

// scanner splits sources into pieces. It never backtracks, so its cost is linear.
type scanner struct {
	source string
	pieces []piece
	done   int // the offset up to which pieces cover the source
	inRaw  bool
	// sawGo is set if this source has a Go action, and afterGo if an earlier source has one.
	sawGo, afterGo bool
	faults         int
	// lastCommentEnd and lastRawEnd are offsets in source, which avoid searches that cannot succeed.
	lastCommentEnd, lastRawEnd int
}

func scan(sources []string) [][]piece {
	lastRawSource, lastRawEnd := findLastRawEnd(sources)
	pieces := make([][]piece, len(sources))
	inRaw, afterGo := false, false
	for i, source := range sources {
		s := scanner{source: source, inRaw: inRaw, afterGo: afterGo, lastCommentEnd: strings.LastIndex(source, "#}"), lastRawEnd: -1}
		if i < lastRawSource {
			s.lastRawEnd = len(source)
		} else if i == lastRawSource {
			s.lastRawEnd = lastRawEnd
		}
		s.run()
		pieces[i] = s.pieces
		inRaw = s.inRaw
		afterGo = afterGo || s.sawGo
	}
	return pieces
}

func findLastRawEnd(sources []string) (source, offset int) {
	for i, text := range slices.Backward(sources) {
		if !strings.Contains(text, "endraw") {
			continue
		}
		if ends := rawEnd.FindAllStringIndex(text, -1); ends != nil {
			return i, ends[len(ends)-1][0]
		}
	}
	return -1, -1
}

func nextDelimiter(s string, from int) int {
	for {
		brace := strings.IndexByte(s[from:], '{')
		if from += brace + 1; brace < 0 || from == len(s) {
			return -1
		}
		if c := s[from]; c == '{' || c == '%' || c == '#' {
			return from - 1
		}
	}
}

func (s *scanner) run() {
	for at := 0; at < len(s.source); {
		if s.inRaw {
			at = s.endRaw(at)
		} else if at = nextDelimiter(s.source, at); at < 0 {
			break
		} else if s.source[at+1] == '#' {
			at = s.scanComment(at)
		} else {
			at = s.scanTag(at)
		}
	}
	s.addTextUpTo(len(s.source))
	for i, p := range s.pieces {
		if p.kind == expression && (s.sawGo && goOrJinja.MatchString(p.tag) || s.afterGo && goBlockEnd.MatchString(p.tag)) {
			s.pieces[i].kind = text
		}
	}
}

func (s *scanner) addTextUpTo(offset int) {
	if offset > s.done {
		s.pieces = append(s.pieces, piece{offset: s.done, source: s.source[s.done:offset]})
		s.done = offset
	}
}

// add records the piece between start and end, and returns end.
func (s *scanner) add(p piece, start, end int) int {
	s.addTextUpTo(start)
	p.offset = start
	p.source = s.source[start:end]
	s.pieces = append(s.pieces, p)
	s.done = end
	return end
}

// fail keeps the text between start and end as a literal, records the reason, and returns end.
func (s *scanner) fail(reason string, start, end int) int {
	const reported = 5
	if s.faults++; s.faults > reported {
		return end
	}
	return s.add(piece{fault: reason}, start, end)
}

func (s *scanner) endRaw(at int) int {
	match := rawEnd.FindStringSubmatchIndex(s.source[at:])
	if match == nil {
		return len(s.source)
	}
	s.inRaw = false
	start, end := at+match[0], at+match[1]
	return s.add(piece{kind: silent, left: getControlSign(s.source[start+2]), right: getControlSign(s.source[end-3])}, start, end)
}

func (s *scanner) scanComment(at int) int {
	if at > 0 && s.source[at-1] == '$' {
		return at + 2
	}
	if s.lastCommentEnd < at+2 {
		return s.fail("{# is never closed by #}", at, at+2)
	}
	end := at + 2 + strings.Index(s.source[at+2:], "#}") + 2
	return s.add(piece{kind: silent, left: getControlSign(s.source[at+2]), right: getControlSign(s.source[end-3])}, at, end)
}

func (s *scanner) scanTag(at int) int {
	p, end, valid := parseTag(s.source, at)
	// Patterns are tried on a short window, so that no input makes them slow.
	window := s.source[at:min(at+64, len(s.source))]
	switch {
	case valid:
		return s.add(p, at, end)
	case p.keyword == "raw" && rawStart.MatchString(window):
		return s.startRaw(at, at+len(rawStart.FindString(window)))
	case p.kind == expression && goAction.MatchString(window):
		s.sawGo = true
	case p.kind == expression:
		return s.fail("{{ does not begin a valid expression that ends in }}", at, end)
	case isKeyword(p.keyword):
		return s.fail("{% "+p.keyword+" does not begin a valid statement that ends in %}", at, end)
	}
	return end
}

func (s *scanner) startRaw(start, end int) int {
	if s.lastRawEnd < end {
		return s.fail("{% raw %} has no {% endraw %}", start, end)
	}
	s.inRaw = true
	// Unlike other statements, this one keeps the line break after it.
	p := piece{kind: silent, left: getControlSign(s.source[start+2]), right: '+'}
	if s.source[end-3] == '-' {
		p.right = '-'
	}
	return s.add(p, start, end)
}

func getControlSign(c byte) byte {
	if c == '-' || c == '+' {
		return c
	}
	return 0
}
