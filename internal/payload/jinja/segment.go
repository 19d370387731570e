package jinja

import (
	"slices"
	"strings"
)

// Segment is a Part together with its source text. A comment is a Control part with no Text.
type Segment struct {
	Part
	// Source is what a reader that runs no Jinja gets in place of the Part. For
	// a tag it includes the whitespace that the tag trims. The markers of a raw
	// block, and the whitespace that they trim, are in no Source.
	Source string
}

func newLiteralSegment(text string) Segment { return Segment{Part{Literal, text}, text} }

// Segments returns t in source order, including its comments.
func (t Template) Segments() []Segment {
	if t.segments == nil {
		return []Segment{newLiteralSegment(t.Parts[0].Text)}
	}
	return t.segments
}

// IsTextAndIdentifiers reports whether t has no comment, no whitespace control and no tag other than an Identifier.
func (t Template) IsTextAndIdentifiers() bool {
	return !slices.ContainsFunc(t.segments, func(s Segment) bool {
		return s.Source != s.Text || s.Kind != Literal && s.Kind != Identifier
	})
}

// EndsLine reports whether the last Part of t that prints anything ends in a line break.
func (t Template) EndsLine() bool {
	for _, part := range slices.Backward(t.Parts) {
		if part.Kind != Control {
			return strings.HasSuffix(part.Text, "\n")
		}
	}
	return false
}

// WithFinalNewline returns t with the final line break that its last statement or comment trimmed.
func (t Template) WithFinalNewline() Template {
	if t.Parts[len(t.Parts)-1].Text == "" || t.EndsLine() {
		return t
	}
	newline := newLiteralSegment("\n")
	if segments := t.Segments(); segments[len(segments)-1].Kind != Literal {
		newline.Source = "" // The tag's Source has it.
	}
	return fromSegments(append(slices.Clip(t.Segments()), newline))
}

// Join concatenates the results of one call of Parse, with separator between them.
func Join(templates []Template, separator string) Template {
	var segments []Segment
	for i, t := range templates {
		if i > 0 {
			segments = append(segments, newLiteralSegment(separator))
		}
		segments = append(segments, t.Segments()...)
	}
	return fromSegments(segments)
}

func fromSegments(segments []Segment) Template {
	var (
		t       Template
		pending strings.Builder
	)
	for _, segment := range segments {
		if segment.Kind == Literal || segment.Text == "" {
			pending.WriteString(segment.Text)
			continue
		}
		if pending.Len() > 0 {
			t.Parts = append(t.Parts, Part{Literal, pending.String()})
			pending.Reset()
		}
		t.Parts = append(t.Parts, segment.Part)
	}
	if pending.Len() > 0 || len(t.Parts) == 0 {
		t.Parts = append(t.Parts, Part{Literal, pending.String()})
	}
	if slices.ContainsFunc(segments, func(s Segment) bool { return s.Kind != Literal }) {
		t.segments = segments
	}
	return t
}

func (p piece) isRawMarker() bool { return p.kind == silent && strings.HasPrefix(p.source, "{%") }

func buildSegments(pieces []piece) []Segment {
	var segments []Segment
	for len(pieces) > 0 {
		part, rest := Part{Kind: Control}, pieces[1:]
		switch first := pieces[0]; {
		case first.kind == text || first.isRawMarker():
			part = Part{Literal, first.printed()}
		case first.kind != silent:
			part, rest = nextTag(pieces)
		}
		var source strings.Builder
		for _, p := range pieces[:len(pieces)-len(rest)] {
			if !p.isRawMarker() {
				source.WriteString(p.trimmedBefore + p.source + p.trimmedAfter)
			}
		}
		if source.Len() > 0 {
			segments = append(segments, Segment{part, source.String()})
		}
		pieces = rest
	}
	return segments
}
