package yamlnode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on a parsed document, counted with its aliases expanded.
const (
	MaxDepth = 64
	MaxNodes = 100_000
	MaxText  = 4 << 20
)

// Parse reads one YAML or JSON document. Unquoted numbers and booleans stay as
// they were written, so that they mean to the next reader what they would have
// meant. An empty document is an empty Map. Errors never quote the input.
func Parse(data []byte) (Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var result Node = Map{}
	for found := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return result, nil
		} else if err != nil {
			return nil, fmt.Errorf("is not valid YAML%s", AtLine(err.Error()))
		}
		root := document.Content[0]
		if root.Tag == "!!null" {
			continue
		}
		if found {
			return nil, errors.New("holds more than one YAML document")
		}
		var err error
		if result, err = new(converter).convert(root, 0); err != nil {
			return nil, err
		}
		found = true
	}
}

var lineNumber = regexp.MustCompile(`\bline \d+`)

// AtLine reduces a YAML library's message, which may quote content, to " (line N)" or "".
func AtLine(message string) string {
	if line := lineNumber.FindString(message); line != "" {
		return " (" + line + ")"
	}
	return ""
}

type converter struct{ nodes, text int }

func (c *converter) convert(node *yaml.Node, depth int) (Node, error) {
	c.nodes++
	c.text += len(node.Value)
	switch {
	case depth > MaxDepth:
		return nil, fmt.Errorf("is nested more than %d levels deep", MaxDepth)
	case c.nodes > MaxNodes || c.text > MaxText:
		return nil, fmt.Errorf("expands to more than %d values or %d MiB", MaxNodes, MaxText>>20)
	case node.Kind == yaml.AliasNode:
		return c.convert(node.Alias, depth)
	case node.Kind == yaml.MappingNode:
		return c.convertMapping(node, depth)
	case node.Kind == yaml.ScalarNode:
		return ParseScalar(node)
	}
	list := make(List, len(node.Content))
	for i, item := range node.Content {
		var err error
		if list[i], err = c.convert(item, depth+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (c *converter) convertMapping(node *yaml.Node, depth int) (Node, error) {
	fields := make(Map, 0, len(node.Content)/2)
	seen := make(map[string]bool, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		key, err := c.convert(node.Content[i], depth+1)
		if err != nil {
			return nil, err
		}
		switch line := node.Content[i].Line; {
		case Text(key) == "" && node.Content[i].Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("has a key that is not a scalar (line %d); a value that begins with {{ needs quotes", line)
		case seen[Text(key)]:
			return nil, fmt.Errorf("repeats a key (line %d)", line)
		}
		seen[Text(key)] = true
		value, err := c.convert(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		fields = append(fields, Field{key, value})
	}
	return fields, nil
}

var tagPayload = regexp.MustCompile(`^[\w+/=.:-]+$`)

// ParseScalar converts a scalar of the YAML library to a String or a Plain.
func ParseScalar(node *yaml.Node) (Node, error) {
	switch tagged := node.Style&yaml.TaggedStyle != 0; {
	case tagged && node.Tag != "!!str":
		value := strings.Join(strings.Fields(node.Value), "")
		switch node.Tag {
		case "!!binary", "!!int", "!!float", "!!bool":
			if tagPayload.MatchString(value) {
				return Plain(node.Tag + ` "` + value + `"`), nil
			}
		}
		return nil, fmt.Errorf("has a YAML tag that is not supported (line %d)", node.Line)
	case node.Style == 0 && node.Value == "":
		return Plain("null"), nil
	case strings.HasSuffix(node.Value, ":") || node.Value == "-":
		// Text within brackets, but a key or an item if it were written bare in a block.
	case node.Style == 0 && IsTyped(node.Value) && !strings.ContainsAny(node.Value, "{\n"):
		return Plain(node.Value), nil
	}
	return String(node.Value), nil
}
