package manifest

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
)

// errNotJSON means that the text has to be parsed as YAML.
var errNotJSON = errors.New("the text is not a stream of JSON values")

// parseJSON returns the objects in a stream of JSON values. YAML parsers reject
// such a stream, and some of JSON's escapes.
func parseJSON(file string, text []byte, budget *valueBudget) ([]*Object, error) {
	// AllowInvalidUTF8 accepts the escape of an unpaired surrogate, as kubectl does.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	parser := jsonParser{decoder: decoder, budget: budget}
	lines := lineCounter{text: text, line: 1}
	var objects []*Object
	for {
		remainder := bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n")
		if len(remainder) == 0 {
			return objects, nil
		}
		line := lines.advanceTo(len(text) - len(remainder))
		value, err := parser.parseValue()
		if _, isSyntaxError := errors.AsType[*jsontext.SyntacticError](err); isSyntaxError || errors.Is(err, io.EOF) {
			return nil, errNotJSON
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", lines.advanceTo(int(decoder.InputOffset())), err)
		}
		objects = appendDocument(objects, value, file, line)
	}
}

// jsonParser builds values token by token, so that it stops as soon as the budget is exceeded.
type jsonParser struct {
	decoder *jsontext.Decoder
	budget  *valueBudget
}

func (p *jsonParser) parseValue() (any, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if err := p.budget.consume(1); err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindBeginObject:
		return p.parseMembers()
	case jsontext.KindBeginArray:
		return p.parseItems()
	case jsontext.KindString:
		return token.String(), nil
	case jsontext.KindNumber:
		return json.Number(token.String()), nil
	case jsontext.KindTrue, jsontext.KindFalse:
		return token.Bool(), nil
	default:
		return nil, nil //nolint:nilnil // JSON's null.
	}
}

func (p *jsonParser) parseItems() ([]any, error) {
	items := []any{}
	for p.decoder.PeekKind() != jsontext.KindEndArray {
		item, err := p.parseValue()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.decoder.ReadToken()
	return items, err
}

func (p *jsonParser) parseMembers() (map[string]any, error) {
	fields := map[string]any{}
	for p.decoder.PeekKind() != jsontext.KindEndObject {
		key, err := p.parseValue()
		if err != nil {
			return nil, err
		}
		name, _ := key.(string) // The decoder rejects any other key.
		if _, isSet := fields[name]; isSet {
			return nil, fmt.Errorf("%q is set twice: remove one", name)
		}
		if fields[name], err = p.parseValue(); err != nil {
			return nil, err
		}
	}
	_, err := p.decoder.ReadToken()
	return fields, err
}

// lineCounter converts increasing byte offsets to line numbers.
type lineCounter struct {
	text         []byte
	offset, line int
}

func (c *lineCounter) advanceTo(offset int) (line int) {
	c.line += bytes.Count(c.text[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.line
}
