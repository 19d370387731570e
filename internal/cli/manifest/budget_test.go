package manifest

import (
	"io"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func countNodes(node *yaml.Node) int {
	nodeCount := 1
	for _, child := range node.Content {
		nodeCount += countNodes(child)
	}
	return nodeCount
}

// The memory limit holds only if no text gives the parser more nodes than budgetReader counts.
func FuzzNodeBoundIsAnUpperBound(f *testing.F) {
	for _, entry := range []string{"1", "a: b", `"a":1`, "a: ", "? ", "? a", "[]", "{}", "{a}", "[a: b]", "&a:b", `"a: "`, "!t ", "{a: {b}}"} {
		f.Add("[" + strings.Repeat(entry+",", 20) + "]")
		f.Add("{" + strings.Repeat(entry+",", 20) + "}")
		f.Add(strings.Repeat("- "+entry+"\n", 20))
	}
	for _, line := range []string{"-\n", "-\u0085", "- - -\r", "a:\n", "?\n", "? a\n: b\n", "a:\n- b\n", "- a:\n", "- ? \n"} {
		f.Add(strings.Repeat(line, 20))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var root yaml.Node
		if yaml.Unmarshal([]byte(text), &root) != nil || strings.ContainsRune(text, 0) {
			return
		}
		reader := &budgetReader{budget: newValueBudget(0), text: []byte(text)}
		if _, err := io.Copy(io.Discard, reader); err != nil {
			t.Fatal(err)
		}
		// The document node and the root value have no indicator.
		if nodeCount := countNodes(&root) - 2; nodeCount > reader.nodeBound {
			t.Errorf("%q has %d nodes, over the bound of %d", text, nodeCount, reader.nodeBound)
		}
	})
}
