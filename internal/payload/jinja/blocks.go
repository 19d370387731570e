package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// position locates a piece among those of all sources.
type position struct{ source, index int }

// block is a statement that awaits its end tag.
type block struct {
	keyword string
	tags    []position
	sawElse bool
}

// balancer pairs the start and end tags of blocks, and converts unmatched tags to text.
type balancer struct {
	pieces [][]piece
	open   []block
}

func balance(pieces [][]piece) {
	b := balancer{pieces: pieces}
	for source := range pieces {
		for index, p := range pieces[source] {
			if p.kind == statement {
				b.visit(p, position{source, index})
			}
		}
	}
	for _, unclosed := range b.open {
		b.reject("has no end tag", unclosed.tags...)
	}
}

func (b *balancer) visit(p piece, at position) {
	top := &block{}
	if len(b.open) > 0 {
		top = &b.open[len(b.open)-1]
	}
	isBranch := p.keyword == "else" || p.keyword == "elif"
	switch {
	case p.opens:
		b.open = append(b.open, block{keyword: p.keyword, tags: []position{at}})
	case isBranch && !top.sawElse && (top.keyword == "if" || top.keyword == "for" && p.keyword == "else"):
		top.tags = append(top.tags, at)
		top.sawElse = p.keyword == "else"
	case p.keyword == "end"+top.keyword:
		b.open = b.open[:len(b.open)-1]
		b.close(top.keyword, append(top.tags, at))
	case isBranch || strings.HasPrefix(p.keyword, "end"):
		b.reject("belongs to no open block", at)
	}
}

func (b *balancer) close(keyword string, tags []position) {
	first, last := tags[0], tags[len(tags)-1]
	captures := slices.Contains([]string{"set", "macro", "filter", "call"}, keyword)
	switch {
	case captures && first.source == last.source:
		b.pieces[first.source][first.index].captures = last.index - first.index + 1
	case captures:
		b.reject("must begin and end in one string", tags...)
	}
}

// reject turns tags into text, and reports the first.
func (b *balancer) reject(reason string, tags ...position) {
	for i, at := range tags {
		p := &b.pieces[at.source][at.index]
		p.kind = text
		if i == 0 {
			p.fault = "{% " + p.keyword + " %} " + reason
		}
	}
}

// capture makes one Part of a block that hands its body to a variable, macro
// or filter. Those must see the text as the user wrote it, not as the document
// quotes it, so the text becomes string constants.
func capture(pieces []piece) Part {
	var tag strings.Builder
	for _, p := range pieces {
		switch p.kind {
		case text:
			tag.WriteString("{{ " + strconv.QuoteToASCII(p.source) + " }}")
		case expression, statement:
			tag.WriteString(p.tag)
		case silent:
		}
	}
	if keyword := pieces[0].keyword; keyword == "set" || keyword == "macro" {
		return Part{Control, tag.String()}
	}
	return Part{Output, tag.String()}
}
