package check

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// visitor is given a JSON value, its path, and its shape: the path from where
// the walk began, with [] for each index.
type visitor func(value any, path *field.Path, shape string)

// maxShape is longer than any shape that a check looks for. Stopping there
// keeps long keys and deep nesting from making a walk quadratic.
const maxShape = 512

// walk visits value and its descendants in a deterministic order.
func walk(value any, path *field.Path, shape string, visit visitor) {
	if len(shape) > maxShape {
		return
	}
	visit(value, path, shape)
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			walk(item, path.Index(i), shape+"[]", visit)
		}
	case map[string]any:
		if shape != "" {
			shape += "."
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(value[key], path.Child(key), shape+key, visit)
		}
	}
}
