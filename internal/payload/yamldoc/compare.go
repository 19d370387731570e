package yamldoc

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// ReplaceTags returns an encoded document as plain YAML, with a word in place
// of each Jinja tag. Equal tags give equal words.
func ReplaceTags(document string) string {
	var text strings.Builder
	for _, part := range ParseTemplate(document).Parts {
		switch part.Kind {
		case jinja.Literal:
			text.WriteString(part.Text)
		case jinja.Control:
			fmt.Fprintf(&text, "statement%x", sha256.Sum256([]byte(UsersTag(part.Text))))
		case jinja.Identifier, jinja.Output:
			fmt.Fprintf(&text, "expression%x", sha256.Sum224([]byte(UsersTag(part.Text))))
		}
	}
	return text.String()
}

// ParseEncoded reads the documents in this package's output, or in that of
// ReplaceTags. The result does not depend on the style of any scalar. Unlike
// Parse it has no size limit, so it rejects aliases, which the encoder never writes.
func ParseEncoded(text string) (yamlnode.List, error) {
	var documents yamlnode.List
	lines := strings.Split(text, "\n")
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("is not valid YAML%s", yamlnode.AtLine(err.Error()))
		}
		node, err := convertEncoded(document.Content[0], lines)
		if err != nil {
			return nil, err
		}
		documents = append(documents, node)
	}
}

// finalStatements matches the end of a block scalar whose last line has only statements.
var finalStatements = regexp.MustCompile(`\n(?:statement[0-9a-f]{64})+\n$`)

func convertEncoded(node *yaml.Node, lines []string) (yamlnode.Node, error) {
	children := make(yamlnode.List, len(node.Content))
	for i, child := range node.Content {
		var err error
		if children[i], err = convertEncoded(child, lines); err != nil {
			return nil, err
		}
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return nil, fmt.Errorf("has an alias (line %d)", node.Line)
	case node.Kind == yaml.SequenceNode:
		return children, nil
	case node.Kind == yaml.MappingNode:
		fields := make(yamlnode.Map, len(children)/2)
		for i := range fields {
			fields[i] = yamlnode.Field{Key: children[2*i], Value: children[2*i+1]}
		}
		return fields, nil
	case node.Style == yaml.LiteralStyle && node.Line <= len(lines) && !strings.HasSuffix(lines[node.Line-1], "+") && finalStatements.MatchString(node.Value):
		// Earlier releases wrote this. The line is empty once Jinja has run, so clip chomping removes it.
		return yamlnode.String(strings.TrimSuffix(node.Value, "\n")), nil
	}
	return yamlnode.ParseScalar(node)
}
