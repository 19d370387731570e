package jinja

import (
	"regexp"
	"strings"
)

type tokenKind int

const (
	invalid tokenKind = iota
	name
	number
	quoted
	operator
	closing
)

type token struct {
	kind tokenKind
	text string
}

// lexer reads the tokens inside one tag.
type lexer struct {
	source string
	closer string
	token  token
	// start and end are the offsets of token.
	start, end int
	// brackets counts the open ones: a tag cannot close inside them.
	brackets int
	// line is the tag so far, with its line breaks taken out.
	line []byte
}

const (
	space   = " \t\r\n\f\v"
	digits  = `\d+(?:_\d+)*`
	integer = `0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*`
)

var (
	integerSyntax = regexp.MustCompile(`(?i)^(?:` + integer + `)`)
	numberSyntax  = regexp.MustCompile(`(?i)^(?:` + digits + `(?:(?:\.` + digits + `)?e[-+]?` + digits + `|\.` + digits + `)|` + integer + `)`)
	// escapeSyntax is what Python accepts after a backslash, less \N{…}.
	escapeSyntax = regexp.MustCompile(`^(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U00(?:0[[:xdigit:]]|10)[[:xdigit:]]{4}|[^xuUN])`)
	// stringBreaks rewrites the line breaks in a string constant as escapes.
	stringBreaks = strings.NewReplacer(`\\`, `\\`, "\\\r\n", "", "\\\n", "", "\\\r", "", "\r\n", `\n`, "\n", `\n`, "\r", `\n`)
)

func (l *lexer) next() {
	rest := strings.TrimLeft(l.source[l.end:], space)
	l.start = len(l.source) - len(rest)
	if gap := l.source[l.end:l.start]; strings.Trim(gap, " ") == "" {
		l.line = append(l.line, gap...)
	} else {
		l.line = append(l.line, ' ')
	}
	kind, length := l.classify(rest)
	l.token, l.end = token{kind, rest[:length]}, l.start+length
	switch {
	case kind == closing:
		l.line = append(l.line, l.closer...)
	case kind == quoted && strings.ContainsAny(l.token.text, "\r\n"):
		l.line = append(l.line, stringBreaks.Replace(l.token.text)...)
	default:
		l.line = append(l.line, l.token.text...)
	}
}

func (l *lexer) classify(rest string) (tokenKind, int) {
	if len(rest) < len(l.closer) {
		return invalid, 0
	}
	switch c := rest[0]; {
	case l.brackets == 0 && strings.HasPrefix(rest, l.closer):
		return closing, 2
	case l.brackets == 0 && (c == '-' || c == '+' && l.closer == "%}") && strings.HasPrefix(rest[1:], l.closer):
		return closing, 3
	case isDigit(c) && l.source[l.start-1] == '.':
		return number, len(integerSyntax.FindString(rest))
	case isDigit(c):
		return number, len(numberSyntax.FindString(rest))
	case isLetter(c):
		return name, nameLength(rest)
	case c == '"' || c == '\'':
		return stringLength(rest)
	}
	return l.scanOperator(rest)
}

func (l *lexer) scanOperator(rest string) (tokenKind, int) {
	switch rest[:2] {
	case "//", "**", "==", "!=", ">=", "<=":
		return operator, 2
	}
	switch rest[0] {
	case '(', '[', '{':
		l.brackets++
	case ')', ']', '}':
		l.brackets--
	case '+', '-', '/', '*', '%', '~', '>', '<', '=', '.', ':', '|', ',':
	default:
		return invalid, 0
	}
	return operator, 1
}

func stringLength(s string) (tokenKind, int) {
	for i := 1; i < len(s); i++ {
		if s[i] == s[0] {
			return quoted, i + 1
		}
		if s[i] == '\\' {
			if i++; !escapeSyntax.MatchString(s[i:min(i+9, len(s))]) {
				break
			}
		}
	}
	return invalid, 0
}

func nameLength(s string) int {
	i := 0
	for i < len(s) && (isLetter(s[i]) || isDigit(s[i])) {
		i++
	}
	return i
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }
