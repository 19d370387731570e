// Package jinja separates the Jinja tags in a string from the literal text.
//
// cloud-init expands Jinja over a whole document before it reads any YAML, and
// one syntax error discards the document. So only what Jinja would accept is a
// tag here. All else, such as shell's ${#list[@]} or Go's {{.Name}}, is text.
package jinja

import (
	"regexp"
	"strings"
	"unicode"
)

// Kind is what a Part does on the node.
type Kind int

// The kinds of Part.
const (
	// Literal is text that must reach the node unchanged.
	Literal Kind = iota
	// Identifier is a tag that prints one of the machine's names or addresses,
	// and so never a line break.
	Identifier
	// Output is a tag that can print anything.
	Output
	// Control is a tag that prints nothing.
	Control
)

// Part is a run of text, or a tag on a single line.
type Part struct {
	Kind Kind
	Text string
}

var instanceData = regexp.MustCompile(`\b(ds|v1)\.|local_hostname|instance_id`)

// ReadsInstanceData reports whether p is a tag that names one of cloud-init's variables.
func (p Part) ReadsInstanceData() bool { return p.Kind != Literal && instanceData.MatchString(p.Text) }

// Template is one parsed string. Comments, raw blocks and whitespace control are already applied, so
// no tag has an effect on the adjacent text.
type Template struct {
	Parts []Part
	// segments is nil if the string has neither a tag nor a comment.
	segments []Segment
	// Faults are the constructs that look like Jinja but were taken as text.
	Faults []Fault
}

// Fault is a construct that Jinja would reject. Reason never quotes it.
type Fault struct {
	Line   int
	Reason string
}

// Text returns the Template of a string in which nothing is expanded.
func Text(s string) Template {
	return Template{Parts: []Part{{Literal, s}}}
}

// Static reports whether the template has no tag.
func (t Template) Static() bool {
	return len(t.Parts) == 1 && t.Parts[0].Kind == Literal
}

// HasDelimiter reports whether Jinja would see the start of a tag in s.
func HasDelimiter(s string) bool { return nextDelimiter(s, 0) >= 0 }

// HasRawEnd reports whether s would end a raw block.
func HasRawEnd(s string) bool { return strings.Contains(s, "endraw") && rawEnd.MatchString(s) }

// Parse parses consecutive strings of a document, such as a list of commands. A block may begin in one
// string and end in a later one. Every Template has at least one Part, and never two consecutive
// Literals.
func Parse(sources ...string) []Template {
	templates := make([]Template, len(sources))
	pieces := scan(sources)
	balance(pieces)
	for i := range templates {
		trim(pieces[i])
		templates[i] = fromPieces(pieces[i])
		templates[i].Faults = collectFaults(sources[i], pieces[i])
	}
	return templates
}

func collectFaults(source string, pieces []piece) []Fault {
	var found []Fault
	line, counted := 1, 0
	for _, p := range pieces {
		if p.fault != "" {
			line += strings.Count(source[counted:p.offset], "\n")
			counted = p.offset
			found = append(found, Fault{Line: line, Reason: p.fault})
		}
	}
	return found
}

// trim applies whitespace control, and the trim_blocks setting that cloud-init
// and cloudbase-init both use.
func trim(pieces []piece) {
	for i, p := range pieces {
		if p.kind == text {
			continue
		}
		if i > 0 && pieces[i-1].kind == text && p.left == '-' {
			kept := strings.TrimRightFunc(pieces[i-1].source, unicode.IsSpace)
			pieces[i-1].source, pieces[i].trimmedBefore = kept, pieces[i-1].source[len(kept):]
		}
		if i+1 == len(pieces) || pieces[i+1].kind != text {
			continue
		}
		next, untrimmed := &pieces[i+1].source, pieces[i+1].source
		switch {
		case p.right == '-':
			*next = strings.TrimLeftFunc(*next, unicode.IsSpace)
		case p.right != '+' && p.kind != expression:
			*next = strings.TrimPrefix(strings.TrimPrefix(*next, "\r"), "\n")
		}
		pieces[i].trimmedAfter = untrimmed[:len(untrimmed)-len(*next)]
	}
}

var identifier = regexp.MustCompile(`^\{\{\s*[\w.]*(\[["'][\w-]*)?(?i:name|id|ip|ipv4|cidr|zone|region)(["']\])?\s*\}\}$`)

func fromPieces(pieces []piece) Template {
	if len(pieces) == 1 && pieces[0].kind == text {
		return Text(pieces[0].source)
	}
	return fromSegments(buildSegments(pieces))
}

func nextTag(pieces []piece) (Part, []piece) {
	switch p := pieces[0]; {
	case p.captures > 0:
		return capture(pieces[:p.captures]), pieces[p.captures:]
	case p.kind == statement && p.keyword != "print":
		return Part{Control, p.tag}, pieces[1:]
	case identifier.MatchString(p.tag):
		return Part{Identifier, p.tag}, pieces[1:]
	default:
		return Part{Output, p.tag}, pieces[1:]
	}
}
