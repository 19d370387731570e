package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	// maxDepth is several times that of the deepest CRD.
	maxDepth = 256
	// Aliases may grow a file to expansionFactor times its size, plus expansionAllowance.
	expansionFactor    = 8
	expansionAllowance = 8 << 20
	// nodeCost is the cost of a node in addition to its text, so that empty nodes also count towards the limit.
	nodeCost = 8
	// anchorCost is in values. The parser retains every anchored node until the end of the file.
	anchorCost = 2
)

// Kubernetes reads YAML 1.1, in which these words are booleans unless quoted.
var booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// parseYAML returns the objects in a stream of YAML documents.
func parseYAML(file string, text []byte, budget *valueBudget) ([]*Object, error) {
	if hasTagDirective(text) {
		return nil, errors.New("a %TAG directive is not supported: remove it")
	}
	reader := &budgetReader{budget: budget, text: text}
	decoder := yaml.NewDecoder(reader)
	e := expander{values: budget, maxSize: expansionFactor*len(text) + expansionAllowance, anchors: map[*yaml.Node]anchor{}}
	var objects []*Object
	for {
		var root yaml.Node
		switch err := decoder.Decode(&root); {
		case reader.err != nil:
			return nil, reader.err
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, addSyntaxHint(err, text)
		}
		reader.finishDocument()
		for _, node := range root.Content {
			value, err := e.convertNode(node, 0)
			if err != nil {
				return nil, err
			}
			objects = appendDocument(objects, value, file, node.Line)
		}
	}
}

// hasTagDirective detects a line that starts with %TAG. The parser copies the
// directive's prefix into every node that uses it, which no limit on values bounds.
func hasTagDirective(text []byte) bool {
	return bytes.HasPrefix(text, []byte("%TAG")) || slices.ContainsFunc([]string{"\n", "\r", "\u0085", "\u2028", "\u2029", "\ufeff"}, func(lineStart string) bool {
		return bytes.Contains(text, []byte(lineStart+"%TAG"))
	})
}

// syntaxHints describe common typos that are hard to see and that the parser's error does not identify.
var syntaxHints = []struct{ text, name string }{
	{"\n```", "is a Markdown fence"},
	{":\u00a0", "has a no-break space after a colon"},
	{"\n\u00a0", "is indented with a no-break space"},
	{"\n\t", "is indented with a tab"},
}

func addSyntaxHint(err error, text []byte) error {
	text = append([]byte("\n"), text...)
	for _, hint := range syntaxHints {
		if at := bytes.Index(text, []byte(hint.text)); at >= 0 {
			return fmt.Errorf("%w (line %d %s)", err, bytes.Count(text[:at+1], []byte("\n")), hint.name)
		}
	}
	return err
}

// expander turns YAML nodes into JSON values within one budget for the file.
// The library's own guard counts nodes per document, and so lets through many
// aliases of one long string, and many documents that each stay under it.
// It removes each node from the tree as it goes, so that the tree and the values
// are never both in memory in full.
type expander struct {
	values *valueBudget
	// size is the expanded size so far, in bytes.
	size, maxSize int
	// maxDepthReached is the greatest depth reached within the current anchor.
	maxDepthReached int
	anchors         map[*yaml.Node]anchor
}

// anchor is a converted node, which all of its aliases share, and the cost of each alias.
type anchor struct {
	value                    any
	valueCount, size, height int
}

// consumeBudget counts values that are nested to depth, and fails if any limit is exceeded.
func (e *expander) consumeBudget(node *yaml.Node, valueCount, size, depth int) error {
	e.size += size
	e.maxDepthReached = max(e.maxDepthReached, depth)
	if e.size > e.maxSize {
		return fmt.Errorf("line %d: aliases expand the file to more than %d times its size plus %d MiB",
			node.Line, expansionFactor, expansionAllowance>>20)
	}
	if depth > maxDepth {
		return fmt.Errorf("line %d: nested more than %d levels deep", node.Line, maxDepth)
	}
	if err := e.values.consume(valueCount); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

func (e *expander) convertNode(node *yaml.Node, depth int) (any, error) {
	switch {
	case node.Kind == yaml.AliasNode:
		target, isComplete := e.anchors[node.Alias]
		if !isComplete {
			return nil, fmt.Errorf("line %d: the alias is inside its own anchor", node.Line)
		}
		return target.value, e.consumeBudget(node, target.valueCount, target.size, depth+target.height)
	case node.Anchor != "":
		return e.convertAnchor(node, depth)
	default:
		return e.convertContent(node, depth)
	}
}

func (e *expander) convertAnchor(node *yaml.Node, depth int) (any, error) {
	usedBefore, sizeBefore, deepestBefore := e.values.used, e.size, e.maxDepthReached
	e.maxDepthReached = depth
	value, err := e.convertContent(node, depth)
	if err != nil {
		return nil, err
	}
	e.anchors[node] = anchor{value: value, valueCount: e.values.used - usedBefore, size: e.size - sizeBefore, height: e.maxDepthReached - depth}
	e.maxDepthReached = max(e.maxDepthReached, deepestBefore)
	return value, e.consumeBudget(node, anchorCost, 0, depth)
}

func (e *expander) convertContent(node *yaml.Node, depth int) (any, error) {
	if err := e.consumeBudget(node, 1, nodeCost+len(node.Value), depth); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.MappingNode:
		return e.convertMapping(node, depth)
	case yaml.SequenceNode:
		return e.convertSequence(node, depth)
	default:
		return convertScalar(node)
	}
}

// convertChild converts the child at index, and removes it from parent.
func (e *expander) convertChild(parent *yaml.Node, index, parentDepth int) (any, error) {
	child := parent.Content[index]
	parent.Content[index] = nil
	return e.convertNode(child, parentDepth+1)
}

func (e *expander) convertSequence(node *yaml.Node, depth int) ([]any, error) {
	items := make([]any, len(node.Content))
	for i := range items {
		var err error
		if items[i], err = e.convertChild(node, i, depth); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (e *expander) convertMapping(node *yaml.Node, depth int) (map[string]any, error) {
	fields := map[string]any{}
	var merged []any
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, err := e.convertChild(node, i, depth)
		if err != nil {
			return nil, err
		}
		value, err := e.convertChild(node, i+1, depth)
		if err != nil {
			return nil, err
		}
		name, isScalar := formatScalar(key)
		_, isSet := fields[name]
		switch {
		case keyNode.Tag == "!!merge":
			merged = append(merged, value)
		case !isScalar:
			return nil, fmt.Errorf("line %d: a key must be text: quote a value that starts with {{", keyNode.Line)
		case isSet:
			return nil, fmt.Errorf("line %d: %q is set twice: remove one, or put --- between two objects", keyNode.Line, name)
		default:
			fields[name] = value
		}
	}
	if !mergeMappings(fields, merged) {
		return nil, fmt.Errorf("line %d: << takes a mapping or a list of mappings", node.Line)
	}
	return fields, nil
}

// mergeMappings adds the keys that fields lacks from each source, and reports whether all were mappings.
func mergeMappings(fields map[string]any, source any) bool {
	switch source := source.(type) {
	case []any:
		for _, item := range source {
			if !mergeMappings(fields, item) {
				return false
			}
		}
	case map[string]any:
		for key, value := range source {
			if _, isSet := fields[key]; !isSet {
				fields[key] = value
			}
		}
	default:
		return false
	}
	return true
}

func convertScalar(node *yaml.Node) (any, error) {
	if value, isBoolean := booleans[node.Value]; isBoolean && node.Style == 0 {
		return value, nil
	}
	if node.Tag == "!!str" || node.Tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, fmt.Errorf("line %d: the value is not a valid %s", node.Line, node.Tag)
	}
	return value, nil
}
