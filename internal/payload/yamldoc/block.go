package yamldoc

import (
	"strings"

	"github.com/bootstream/bootstream/internal/payload/jinja"
)

// allowsBlock reports whether t, as a block scalar, keeps its value in a YAML round trip.
func (e *encoder) allowsBlock(t jinja.Template) bool {
	// yaml.v3 writes a wrong indentation indicator, or none, for leading
	// whitespace. In a Stream it sees only the enclosing scalar.
	if !e.inStream && startsWithWhitespace(t) {
		return false
	}
	// Final blank lines are trailing spaces to the scalar that encloses a
	// Stream, and would include the blank line at the end of an envelope.
	return getChompIndicator(t) != "+" || !e.streamHasJinja && e.envelope == nil
}

// writeBlock writes text and identifiers as a literal block scalar with its text at column.
func (e *encoder) writeBlock(t jinja.Template, column int) {
	e.write("|")
	if t.Parts[0].Kind != jinja.Literal || startsWithWhitespace(t) {
		e.write("2")
	}
	e.write(getChompIndicator(t) + "\n")
	e.indent(column)
	for n, part := range t.Parts {
		switch {
		case part.Kind != jinja.Literal:
			e.writeTag(part.Text, part.Text)
		case n+1 == len(t.Parts):
			e.writeLines(strings.TrimSuffix(part.Text, "\n"), column)
		default:
			e.writeLines(part.Text, column)
		}
	}
	e.write("\n")
}

func (e *encoder) writeLines(text string, column int) {
	for {
		line, rest, more := strings.Cut(text, "\n")
		e.write(line)
		if !more {
			return
		}
		e.write("\n")
		if text = rest; !strings.HasPrefix(text, "\n") {
			e.indent(column)
		}
	}
}

func startsWithWhitespace(t jinja.Template) bool {
	return strings.IndexByte(" \t\n", t.Parts[0].Text[0]) >= 0
}

func getChompIndicator(t jinja.Template) string {
	switch last := t.Parts[len(t.Parts)-1].Text; {
	case last == "\n" || strings.HasSuffix(last, "\n\n"):
		return "+"
	case strings.HasSuffix(last, "\n"):
		return ""
	}
	return "-"
}
