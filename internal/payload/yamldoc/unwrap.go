package yamldoc

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/bootstream/bootstream/internal/payload/jinja"
)

// wrapper matches the filters that addEscapeFilter puts around a tag, and the
// one that earlier releases put around a tag in a block scalar.
var wrapper = regexp.MustCompile(`^\{% filter (?:(?:replace\('\\n' ~ ' ' \* [^|]*\| )?` + regexp.QuoteMeta(escapeFilters) + `|replace\("\\n", "\\n *"\)) %\}`)

// UsersTag returns a tag of an encoded document as the user wrote it, without
// the filter that fits its output to the YAML around it.
func UsersTag(tag string) string {
	if start := wrapper.FindString(tag); start != "" {
		tag = strings.TrimSuffix(tag[len(start):], filterEnd)
	} else if rest, found := strings.CutPrefix(tag, escapeCall); found {
		tag = strings.TrimSuffix(rest, callEnd)
	}
	return escapeUnprintable(tag)
}

// HasEnvelope reports whether an encoded document, after any header comments, is inside an envelope.
func HasEnvelope(document string) bool {
	for line := range strings.Lines(document) {
		if line == rawStart || line == envelopeStart {
			return true
		}
		if line[0] != '#' {
			break
		}
	}
	return false
}

// ParseTemplate returns the text and the tags of an encoded document, in the
// order in which Jinja prints them. For an envelope, those are the user's tags.
func ParseTemplate(document string) jinja.Template {
	if header, rest, found := strings.Cut(document, envelopeStart); found && HasEnvelope(document) {
		if parts, ok := parseEnvelope(rest); ok {
			return jinja.Template{Parts: append([]jinja.Part{{Kind: jinja.Literal, Text: header}}, parts...)}
		}
	}
	return jinja.Parse(document)[0]
}

// parseEnvelope interprets the text that follows envelopeStart.
func parseEnvelope(text string) (parts []jinja.Part, ok bool) {
	body, footer, found := strings.Cut(text, envelopeEnd+lineBreak+escapeMacro+lineBreak)
	if !found {
		return nil, false
	}
	items := []string{body}
	for strings.HasPrefix(footer, splitStart) {
		if items, footer, ok = applySplit(items, footer[len(splitStart):]); !ok {
			return nil, false
		}
	}
	footer = strings.TrimSuffix(footer, "\n")
	if program, filtered := strings.CutPrefix(footer, newlineFilter); filtered {
		footer = strings.TrimSuffix(program, filterEnd)
	}
	for _, part := range jinja.Parse(footer)[0].Parts {
		if number, isItem := strings.CutPrefix(part.Text, printStart); isItem {
			index, err := strconv.ParseUint(strings.TrimSuffix(number, printEnd), 10, 31)
			if err != nil || int(index) >= len(items) {
				return nil, false
			}
			part = jinja.Part{Kind: jinja.Literal, Text: items[index]}
		}
		if part.Kind == jinja.Literal || part.Text != newlineMarker {
			parts = append(parts, part)
		}
	}
	return parts, true
}

// applySplit splits the last of items at each string constant of the list that text starts with.
func applySplit(items []string, text string) (split []string, rest string, ok bool) {
	for {
		constant, err := strconv.QuotedPrefix(text)
		if err != nil {
			rest, ok = strings.CutPrefix(text, splitEnd+lineBreak)
			return items, rest, ok
		}
		separator, _ := strconv.Unquote(constant) // QuotedPrefix has validated it.
		before, after, found := strings.Cut(items[len(items)-1], separator)
		if !found {
			return nil, "", false
		}
		items = append(items[:len(items)-1], before, separator, after)
		text = strings.TrimPrefix(text[len(constant):], ", ")
	}
}
