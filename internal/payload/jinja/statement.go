package jinja

import (
	"slices"
	"strings"
)

var (
	blockKeywords = []string{"if", "for", "set", "with", "filter", "macro", "call", "autoescape", "raw"}
	otherKeywords = []string{"elif", "else", "do", "print", "include", "import", "from", "extends", "block"}
	constants     = []string{"true", "false", "none", "True", "False", "None"}
)

func isKeyword(word string) bool {
	return slices.Contains(blockKeywords, strings.TrimPrefix(word, "end")) || slices.Contains(otherKeywords, word)
}

// parseTag reads the expression or statement at source[start:]. end is where
// the tag ends or, if it is not valid, where the search for tags goes on.
func parseTag(source string, start int) (tag piece, end int, valid bool) {
	p := parser{source: source, closer: "}}", end: start + 2}
	p.line = append(p.line, source[start:p.end]...)
	if p.end < len(source) && getControlSign(source[p.end]) != 0 {
		tag.left = source[p.end]
		p.end++
	}
	if source[start+1] == '{' {
		p.next()
		tag.kind = expression
		valid = p.parseTuple(p.parseExpression)
	} else {
		p.closer = "%}"
		p.next()
		tag.kind = statement
		tag.keyword = p.token.text
		valid = p.consume(name) && p.parseStatement(&tag)
		if valid && (tag.opens || tag.keyword == "elif" || tag.keyword == "else") {
			p.accept(":") // Jinja allows Python's colon.
		}
	}
	if !valid || p.token.kind != closing {
		return tag, p.start, false
	}
	tag.tag = string(p.line)
	tag.right = getControlSign(p.token.text[0])
	return tag, p.end, true
}

// parseStatement accepts what follows the keyword. Statements that load another
// template are not accepted: on a node there is none.
func (p *parser) parseStatement(tag *piece) bool {
	tag.opens = slices.Contains(blockKeywords, tag.keyword)
	switch tag.keyword {
	case "if", "elif":
		return p.parseTuple(p.parseOperation)
	case "do", "print":
		return p.parseTuple(p.parseExpression)
	case "autoescape":
		return p.parseExpression()
	case "for":
		return p.parseLoop()
	case "set":
		return p.parseAssignment(tag)
	case "with":
		return p.token.kind == closing || p.parseTuple(func() bool { return p.parseTarget() && p.accept("=") && p.parseExpression() })
	case "filter":
		return p.parseFilter() && p.parseFilters()
	case "macro":
		return p.consume(name) && p.accept("(") && p.parseList(")", p.parseParameter)
	case "call":
		return p.parseCall()
	case "else", "endif", "endfor", "endset", "endwith", "endfilter", "endmacro", "endcall", "endautoescape":
		return true
	}
	return false
}

func (p *parser) parseCall() bool {
	return (!p.accept("(") || p.parseList(")", p.parseParameter)) && p.consume(name) && p.at("(") && p.parsePostfix()
}

func (p *parser) parseLoop() bool {
	valid := p.parseTuple(p.parseTarget) && p.accept("in") && p.parseTuple(p.parseOperation) && (!p.accept("if") || p.parseExpression())
	p.accept("recursive")
	return valid
}

func (p *parser) parseAssignment(tag *piece) bool {
	// Only a lone name may have an attribute.
	if p.token.kind == name && strings.HasPrefix(p.source[p.end:], ".") {
		if !p.parseVariable() || !p.accept(".") || !p.consume(name) {
			return false
		}
	} else if !p.parseTuple(p.parseTarget) {
		return false
	}
	if tag.opens = !p.accept("="); tag.opens {
		return p.parseFilters()
	}
	return p.parseTuple(p.parseExpression)
}

func (p *parser) parseTarget() bool {
	if p.accept("(") {
		return p.parseNested(func() bool { return p.parseList(")", p.parseTarget) })
	}
	return p.parseVariable()
}

func (p *parser) parseVariable() bool {
	return !slices.Contains(constants, p.token.text) && p.consume(name)
}

func (p *parser) parseParameter() bool {
	return p.parseVariable() && (!p.accept("=") || p.parseExpression())
}
