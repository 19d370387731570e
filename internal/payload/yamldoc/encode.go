// Package yamldoc is a YAML encoder for documents that pass through Jinja
// before they are parsed.
// A document is also valid without Jinja, and after a YAML round trip before it.
//
// A general encoder cannot do the first job: it picks a style by what a string
// is, where here the style must suit what the string becomes, and must leave
// the Jinja in it unescaped.
package yamldoc

import (
	"slices"
	"strings"

	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// maxInlineKey is under the 1,024 characters that parsers allow a key written without "?".
const maxInlineKey = 900

// maxExpandedLength is far over the limit on a payload. To bound memory, a
// longer document gets no envelope, and its remaining tags get no escape filter.
const maxExpandedLength = 32 << 20

// Append appends document to out. With expand, the Jinja in its strings stays
// live, and the result is the document that was meant once Jinja has run.
func Append(out []byte, document yamlnode.Map, expand bool) []byte {
	e := encoder{out: out, expand: expand}
	e.writeFields(document, 0, false)
	if e.needsEnvelope && len(e.out) <= maxExpandedLength {
		if enveloped, ok := encodeInEnvelope(document); ok {
			return append(e.out[:len(out)], enveloped...)
		}
	}
	return e.out
}

// EncodeStream returns the file's text, for a reader that runs no Jinja.
func EncodeStream(s yamlnode.Stream) string {
	var e encoder
	e.writeStream(s, 0)
	return string(e.out)
}

// Scalar returns a one-line string as it is written in a Stream.
func Scalar(value string) string {
	var e encoder
	e.writeInline(jinja.Text(value), 0)
	return string(e.out)
}

type encoder struct {
	out    []byte
	expand bool
	// inStream selects the layout that users' sed commands expect of kubeadm's file.
	inStream bool
	// streamHasJinja is true inside a Stream that must remain a block scalar in a YAML round trip.
	streamHasJinja bool
	// lineStart is the offset in out of the current line of a double-quoted scalar.
	lineStart int
	// needsEnvelope is set once out depends on Jinja being the first to read it.
	needsEnvelope bool
	// envelope is non-nil if out is the body of an envelope, and collects its tags.
	envelope *envelope
}

func (e *encoder) write(s string) { e.out = append(e.out, s...) }

func (e *encoder) indent(columns int) {
	for range columns {
		e.out = append(e.out, ' ')
	}
}

// writeValue writes what follows the colon or dash that stands at column.
func (e *encoder) writeValue(node yamlnode.Node, column int) {
	switch node := node.(type) {
	case yamlnode.String:
		e.writeScalar(e.parseTemplate(string(node)), column, false)
	case yamlnode.Script:
		e.writeScalar(e.parseTemplate(string(node)).WithFinalNewline(), column, true)
	case yamlnode.Lines:
		e.writeScalar(e.joinLines(node), column, false)
	case yamlnode.Plain:
		e.write(" " + string(node) + "\n")
	case yamlnode.Stream:
		e.write(" |+\n")
		e.writeStream(node, column+2)
	case yamlnode.List:
		if e.openCollection(len(node), " []") {
			e.writeItems(node, column)
		}
	case yamlnode.Map:
		if e.openCollection(len(node), " {}") {
			e.writeFields(node, column+2, false)
		}
	}
}

// openCollection ends the line before a collection, and reports whether it has entries to write.
func (e *encoder) openCollection(entries int, empty string) bool {
	if entries == 0 {
		e.write(empty)
	}
	e.write("\n")
	return entries > 0
}

func (e *encoder) writeStream(documents yamlnode.Stream, column int) {
	e.inStream = true
	e.streamHasJinja = e.expand && slices.ContainsFunc(documents, func(document yamlnode.Map) bool { return containsDelimiter(document) })
	for _, document := range documents {
		e.indent(column)
		e.write("---\n")
		e.writeFields(document, column, false)
	}
	e.inStream = false
	e.streamHasJinja = false
}

// containsDelimiter reports whether a string in node has the start of a Jinja tag.
func containsDelimiter(node yamlnode.Node) bool {
	switch node := node.(type) {
	case yamlnode.List:
		return slices.ContainsFunc(node, containsDelimiter)
	case yamlnode.Map:
		return slices.ContainsFunc(node, func(f yamlnode.Field) bool { return containsDelimiter(f.Key) || containsDelimiter(f.Value) })
	}
	return jinja.HasDelimiter(yamlnode.Text(node))
}

func (e *encoder) writeFields(fields yamlnode.Map, column int, afterDash bool) {
	for i, field := range fields {
		if i > 0 || !afterDash {
			e.indent(column)
		}
		e.writeKey(field.Key, column)
		e.writeValue(field.Value, column)
	}
}

func (e *encoder) writeKey(key yamlnode.Node, column int) {
	start := len(e.out)
	if plain, isPlain := key.(yamlnode.Plain); isPlain {
		e.write(string(plain))
	} else {
		e.writeInline(e.parseTemplate(yamlnode.Text(key)), column+2)
	}
	if len(e.out)-start > maxInlineKey {
		e.out = slices.Insert(e.out, start, '?', ' ')
		e.envelope.shiftOffsets(start, len("? "))
		e.write("\n")
		e.indent(column)
	}
	e.write(":")
}

func (e *encoder) writeItems(items yamlnode.List, column int) {
	if !e.inStream || e.followsDash() {
		column += 2
	}
	var templates []jinja.Template
	if e.expand {
		templates = ParseTemplates(items)
	}
	for i, item := range items {
		e.indent(column)
		e.write("-")
		if fields, isMap := item.(yamlnode.Map); isMap && len(fields) > 0 {
			e.write(" ")
			e.writeFields(fields, column+2, true)
		} else if templates != nil {
			e.writeScalar(templates[i], column, false)
		} else {
			e.writeValue(item, column)
		}
	}
}

func (e *encoder) followsDash() bool { return e.out[len(e.out)-2] == '-' }

func (e *encoder) parseTemplate(s string) jinja.Template {
	if !e.expand || !jinja.HasDelimiter(s) {
		return jinja.Text(s)
	}
	return jinja.Parse(s)[0]
}

func (e *encoder) joinLines(lines yamlnode.Lines) jinja.Template {
	if !e.expand {
		return jinja.Text(strings.Join(lines, "\n"))
	}
	return jinja.Join(jinja.Parse(lines...), "\n")
}

// ParseTemplates parses a list of strings as one, since a Jinja block may span
// several commands. It returns nil for any other list.
func ParseTemplates(l yamlnode.List) []jinja.Template {
	sources := make([]string, len(l))
	for i, item := range l {
		source, isString := item.(yamlnode.String)
		if !isString {
			return nil
		}
		sources[i] = string(source)
	}
	return jinja.Parse(sources...)
}
