package yamldoc

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// writeScalar writes a string in the simplest style that preserves it exactly.
func (e *encoder) writeScalar(t jinja.Template, column int, isScript bool) {
	e.write(" ")
	column += 2
	multiline := slices.ContainsFunc(t.Parts, func(p jinja.Part) bool { return strings.Contains(p.Text, "\n") })
	switch {
	case !multiline && (t.Static() || e.inStream && hasOnlyIdentifiers(t)):
		e.writeInline(t, column)
	case e.needsDoubleQuotes(t) || !e.allowsBlock(t):
		e.writeDoubleQuoted(t, column, isScript)
	default:
		e.writeBlock(t, column)
		return
	}
	e.write("\n")
}

// writeInline writes a string in a flow style. column is the indentation of any continuation line.
func (e *encoder) writeInline(t jinja.Template, column int) {
	switch first := t.Parts[0].Text; {
	case e.needsDoubleQuotes(t):
		e.writeDoubleQuoted(t, column, false)
	case t.Static() && isPlain(first):
		e.write(first)
	case t.Static() && yamlnode.IsTyped(first) || !hasOnlyIdentifiers(t):
		e.writeDoubleQuoted(t, column, false)
	default:
		e.writeSingleQuoted(t)
	}
}

// needsDoubleQuotes reports whether no other style carries t, with and without a YAML round trip.
func (e *encoder) needsDoubleQuotes(t jinja.Template) bool {
	if !t.IsTextAndIdentifiers() || !e.allowsVerbatim(t) {
		return true
	}
	// A change to double quotes escapes a tag's own quotes, in this string or in any of the same Stream.
	dependsOnStyle := e.streamHasJinja || e.expand && slices.ContainsFunc(t.Parts, func(p jinja.Part) bool {
		return jinja.HasDelimiter(p.Text) && (e.envelope != nil || strings.Contains(p.Text, `"`))
	})
	return dependsOnStyle && isRequotedInRoundTrip(t)
}

// isRequotedInRoundTrip reports whether yaml.v3 writes t in double quotes, whatever style it was read in.
func isRequotedInRoundTrip(t jinja.Template) bool {
	return strings.HasSuffix(t.Parts[len(t.Parts)-1].Text, " ") || slices.ContainsFunc(t.Parts, func(p jinja.Part) bool {
		return strings.Contains(p.Text, " \n") || strings.ContainsFunc(p.Text, isSupplementary)
	})
}

// isSupplementary reports whether r is outside the Basic Multilingual Plane, which yaml.v3 does not print.
func isSupplementary(r rune) bool { return r > 0xffff }

// hasOnlyIdentifiers reports whether t fits between single quotes on one line,
// before expansion and after.
func hasOnlyIdentifiers(t jinja.Template) bool {
	return !slices.ContainsFunc(t.Parts, func(p jinja.Part) bool {
		if p.Kind == jinja.Literal {
			return strings.Contains(p.Text, "\n")
		}
		return p.Kind != jinja.Identifier || strings.Contains(p.Text, "'")
	})
}

// allowsVerbatim reports whether t's text can be written without escapes.
func (e *encoder) allowsVerbatim(t jinja.Template) bool {
	for n, part := range t.Parts {
		if part.Kind != jinja.Literal {
			continue
		}
		for i, r := range part.Text {
			if !isSafeASCII(r) && e.needsEscape(part.Text, i, r, n+1 < len(t.Parts)) {
				return false
			}
		}
	}
	return true
}

// isSafeASCII is the fast path for the common characters that never need escaping.
func isSafeASCII(r rune) bool { return ' ' <= r && r < '{' && r != ':' }

// needsEscape reports whether r, at text[i], would be changed or rejected on its way to the node.
func (e *encoder) needsEscape(text string, i int, r rune, beforeTag bool) bool {
	const mimeHeader = "mime-version" // cloud-init takes user data with this header anywhere near its start for a MIME message
	switch r {
	case '{':
		if e.envelope != nil {
			return false
		}
		if i+1 == len(text) {
			return beforeTag
		}
		return e.expand && jinja.HasDelimiter(text[i:i+2])
	case ':':
		return i >= len(mimeHeader) && strings.EqualFold(text[i-len(mimeHeader):i], mimeHeader)
	case '\n', '\t':
		return false
	case '\u2028', '\u2029', '\ufeff':
		return true
	}
	return r < ' ' || 0x7f <= r && r < 0xa0 || r >= utf8.RuneError
}

func (e *encoder) writeSingleQuoted(t jinja.Template) {
	e.write("'")
	for _, part := range t.Parts {
		if part.Kind == jinja.Literal {
			e.write(strings.ReplaceAll(part.Text, "'", "''"))
		} else {
			e.writeTag(part.Text, part.Text)
		}
	}
	e.write("'")
}

// isPlain reports whether s, unquoted, is the string s to YAML 1.1 and 1.2 alike.
func isPlain(s string) bool {
	const indicators = "-?:,[]{}#&*!|>'\"%@` "
	return s != "" && strings.IndexByte(indicators, s[0]) < 0 && !strings.HasPrefix(s, "...") &&
		!strings.HasSuffix(s, " ") && !strings.HasSuffix(s, ":") && !strings.ContainsAny(s, "\n\t") &&
		!strings.Contains(s, ": ") && !strings.Contains(s, " #") && !yamlnode.IsTyped(s)
}
