package yamldoc

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bootstream/bootstream/internal/payload/jinja"
)

// maxLineLength is where a double-quoted scalar is folded. The Docker provider reads lines of under 64 KiB.
const maxLineLength = 60 << 10

const (
	// escapeFilters escape what a tag prints for a double-quoted scalar.
	escapeFilters = `replace('\\', '\\\\') | replace('\x22', '\\\x22') | replace('\n', '\\n') | replace('\r', '\\r')`
	filterEnd     = "{% endfilter %}"
)

// writeDoubleQuoted can carry anything. column is the indentation of any continuation line.
func (e *encoder) writeDoubleQuoted(t jinja.Template, column int, isScript bool) {
	e.lineStart = len(e.out)
	e.write(`"`)
	if e.envelope != nil {
		e.writeSegments(t, column, isScript)
	} else {
		e.writeParts(t, column, isScript)
	}
	e.write(`"`)
}

// writeParts writes t's tags in place, and hides false delimiters from Jinja
// with YAML's escapes. A round trip decodes those, except inside a Stream.
func (e *encoder) writeParts(t jinja.Template, column int, isScript bool) {
	if !t.Static() || !t.IsTextAndIdentifiers() || e.expand && !e.inStream && jinja.HasDelimiter(t.Parts[0].Text) {
		e.needsEnvelope = true
	}
	for n, part := range t.Parts {
		if part.Kind == jinja.Literal {
			e.writeEscaped(part.Text, n+1 < len(t.Parts), column)
		} else {
			e.write(e.addEscapeFilter(part, column, isScript))
		}
	}
}

// addEscapeFilter returns Jinja that runs tag and escapes its output.
func (e *encoder) addEscapeFilter(tag jinja.Part, column int, isScript bool) string {
	if tag.Kind == jinja.Control || len(e.out) > maxExpandedLength {
		return tag.Text
	}
	dedent := ""
	if isScript {
		dedent = e.buildDedentFilter(tag.Text, column)
	}
	if e.envelope != nil && dedent == "" {
		return escapeCall + tag.Text + callEnd
	}
	return "{% filter " + dedent + escapeFilters + " %}" + tag.Text + filterEnd
}

var indentFilter = regexp.MustCompile(`\|\s*indent\(\s*(?:width\s*=\s*)?(\d+)\s*\)\s*\}\}$`)

// buildDedentFilter handles `{{ lines | indent(6) }}`, by which users of the
// kubeadm bootstrap provider make up for the indentation of a block scalar at
// column. It returns a filter that removes that indentation, or "" for any other tag.
func (e *encoder) buildDedentFilter(tag string, column int) string {
	match := indentFilter.FindStringSubmatch(tag)
	if match == nil {
		return ""
	}
	width, err := strconv.Atoi(match[1])
	if err != nil || width < column {
		return ""
	}
	indentation := strconv.Itoa(column)
	if reencoded := column + 2; e.envelope != nil && width >= reencoded {
		indentation = fmt.Sprintf("(%d if %s else %d)", reencoded, isReindented, column)
	}
	return `replace('\n' ~ ' ' * ` + indentation + `, '\n') | `
}

func (e *encoder) writeEscaped(text string, beforeTag bool, column int) {
	const named, names = "\"\\\n\r\t", `"\nrt`
	for i, r := range text {
		if len(e.out)-e.lineStart > maxLineLength {
			e.write("\\\n")
			e.lineStart = len(e.out)
			e.indent(column)
			if r == ' ' {
				e.write(`\`) // A continuation line loses an unescaped leading space.
			}
		}
		switch name := strings.IndexRune(named, r); {
		case name >= 0:
			e.out = append(e.out, '\\', names[name])
		case isSafeASCII(r) || !e.needsEscape(text, i, r, beforeTag):
			e.out = utf8.AppendRune(e.out, r)
		case r <= 0xff:
			e.out = fmt.Appendf(e.out, `\x%02x`, r)
		case r <= 0xffff:
			e.out = fmt.Appendf(e.out, `\u%04x`, r)
		default:
			e.out = fmt.Appendf(e.out, `\U%08x`, r)
		}
	}
}
