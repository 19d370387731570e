package jinja

import (
	"slices"
	"strings"
)

// maxDepth bounds nesting. It is slightly below the depth at which Python's stack overflows.
const maxDepth = 40

// Jinja rejects a template that names a filter or test it does not have, and
// cloud-init adds none.
var (
	filterNames = strings.Fields(`abs attr batch capitalize center count d default dictsort e escape
		filesizeformat first float forceescape format groupby indent int items join last length list lower map
		max min pprint random reject rejectattr replace reverse round safe select selectattr slice sort string
		striptags sum title tojson trim truncate unique upper urlencode urlize wordcount wordwrap xmlattr`)
	testNames = strings.Fields(`boolean callable defined divisibleby eq equalto escaped even false filter float
		ge greaterthan gt in integer iterable le lessthan lower lt mapping ne none number odd sameas sequence
		string test true undefined upper`)
	binaryOperators = strings.Fields(`+ - * / // % ** ~ == != < <= > >= in`)
)

// parser recognises Jinja's grammar. Each method consumes one construct and
// reports whether it was well formed. Precedence does not matter for that.
type parser struct {
	lexer
	depth int
}

func (p *parser) at(word string) bool { return p.token.text == word }

func (p *parser) accept(word string) bool { return p.skipIf(p.at(word)) }

func (p *parser) acceptAny(words []string) bool {
	return p.skipIf(slices.Contains(words, p.token.text))
}

func (p *parser) consume(kind tokenKind) bool { return p.skipIf(p.token.kind == kind) }

func (p *parser) skipIf(condition bool) bool {
	if condition {
		p.next()
	}
	return condition
}

func (p *parser) parseNested(parse func() bool) bool {
	p.depth++
	valid := p.depth <= maxDepth && parse()
	p.depth--
	return valid
}

// parseTuple accepts one or more items with commas between them.
func (p *parser) parseTuple(item func() bool) bool {
	for item() {
		if !p.accept(",") || p.token.kind == closing {
			return true
		}
	}
	return false
}

// parseList accepts any number of items with commas between them, and then end.
func (p *parser) parseList(end string, item func() bool) bool {
	for !p.accept(end) {
		if !item() || !p.accept(",") && !p.at(end) {
			return false
		}
	}
	return true
}

func (p *parser) parseExpression() bool {
	return p.parseNested(func() bool {
		valid := p.parseOperation()
		for valid && p.accept("if") {
			valid = p.parseOperation() && (!p.accept("else") || p.parseExpression())
		}
		return valid
	})
}

// parseOperation is an expression without an inline if.
func (p *parser) parseOperation() bool {
	for negatable := true; ; {
		if negatable && p.accept("not") {
			continue
		}
		if !p.parseOperand() {
			return false
		}
		negatable = p.accept("and") || p.accept("or")
		switch {
		case negatable || p.acceptAny(binaryOperators):
		case !p.accept("not"):
			return true
		case !p.accept("in"):
			return false
		}
	}
}

func (p *parser) parseOperand() bool {
	for p.at("-") || p.at("+") {
		p.next()
	}
	valid := p.parsePrimary() && p.parsePostfix() && p.parseFilters()
	for valid && p.accept("is") {
		valid = p.parseTest() && p.parseFilters()
	}
	return valid
}

func (p *parser) parsePrimary() bool {
	switch {
	case p.token.kind == quoted:
		for p.token.kind == quoted {
			p.next()
		}
		return true
	case p.accept("("):
		return p.parseList(")", p.parseExpression)
	case p.accept("["):
		return p.parseList("]", p.parseExpression)
	case p.accept("{"):
		return p.parseList("}", func() bool { return p.parseExpression() && p.accept(":") && p.parseExpression() })
	}
	return p.consume(name) || p.consume(number)
}

func (p *parser) parsePostfix() bool {
	for valid := true; valid; {
		switch {
		case p.at("."):
			valid = p.parseAttribute()
		case p.accept("["):
			valid = p.parseList("]", p.parseSubscript)
		case p.accept("("):
			valid = p.parseArguments()
		default:
			return true
		}
	}
	return false
}

// parseAttribute rejects `json .Config`. Jinja's grammar allows the space, but only
// a chain of method calls is written that way; the rest is Go.
func (p *parser) parseAttribute() bool {
	detached := strings.IndexByte(space, p.source[p.start-1]) >= 0
	p.next()
	return (p.consume(name) || p.consume(number)) && (!detached || p.at("("))
}

func (p *parser) parseSubscript() bool {
	if !p.at(":") && !p.parseExpression() {
		return false
	}
	for range 2 {
		if p.accept(":") && !p.at(":") && !p.at("]") && !p.at(",") && !p.parseExpression() {
			return false
		}
	}
	return true
}

func (p *parser) parseArguments() bool {
	sawKeyword := false
	return p.parseList(")", func() bool {
		if p.accept("*") || p.accept("**") {
			return p.parseExpression()
		}
		rest := strings.TrimLeft(p.source[p.end:], space)
		if p.token.kind == name && strings.HasPrefix(rest, "=") && !strings.HasPrefix(rest, "==") {
			sawKeyword = true
			return p.parseParameter()
		}
		return !sawKeyword && p.parseExpression()
	})
}

func (p *parser) parseFilters() bool {
	for p.accept("|") {
		if !p.parseFilter() {
			return false
		}
	}
	return true
}

func (p *parser) parseFilter() bool {
	return p.acceptAny(filterNames) && (!p.accept("(") || p.parseArguments())
}

func (p *parser) parseTest() bool {
	p.accept("not")
	if !p.acceptAny(testNames) {
		return false
	}
	if p.accept("(") {
		return p.parseArguments()
	}
	word := p.token.kind == name && !p.at("else") && !p.at("or") && !p.at("and")
	if word || p.token.kind == quoted || p.token.kind == number || p.at("[") || p.at("{") {
		return p.parsePrimary() && p.parsePostfix()
	}
	return true
}
