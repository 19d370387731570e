package manifest

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a Kubernetes object of any kind, with its source position.
type Object struct {
	Fields
	schema.GroupVersionKind
	Namespace, Name string
	File            string
	// Line is where the object's document starts.
	Line int
	// itemNumber counts from 1 among the objects of a list. It is 0 for a document's only object.
	itemNumber int
}

func newObject(fields Fields, file string, line int) *Object {
	return &Object{
		Fields:           fields,
		GroupVersionKind: schema.FromAPIVersionAndKind(fields.Text("apiVersion"), fields.Text("kind")),
		Namespace:        fields.Text("metadata.namespace"),
		Name:             fields.Text("metadata.name"),
		File:             file,
		Line:             line,
	}
}

// String is Kind/name, or Kind/namespace/name. Every finding holds it, so a part too long to be valid is truncated.
func (o *Object) String() string {
	if o.Namespace == "" {
		return fmt.Sprintf("%.256s/%.256s", o.Kind, o.Name)
	}
	return fmt.Sprintf("%.256s/%.256s/%.256s", o.Kind, o.Namespace, o.Name)
}

// FormatPosition returns file:line, and the item number of an object in a list.
func (o *Object) FormatPosition() string {
	if o.itemNumber == 0 {
		return fmt.Sprintf("%s:%d", o.File, o.Line)
	}
	return fmt.Sprintf("%s:%d (item %d)", o.File, o.Line, o.itemNumber)
}

// Fields is a JSON object. Its methods take dotted paths, and give the zero
// value where a path is absent or holds something of another shape. Given
// several paths, as for a field that moved between API versions, they take
// the first that is set.
type Fields map[string]any

// Value returns the value at a path, of any type.
func (f Fields) Value(paths ...string) any {
	for _, path := range paths {
		var value any = map[string]any(f)
		for key := range strings.SplitSeq(path, ".") {
			parent, _ := value.(map[string]any)
			value = parent[key]
		}
		if value != nil {
			return value
		}
	}
	return nil
}

// Text returns a string, number or boolean as text.
func (f Fields) Text(paths ...string) string {
	value, _ := formatScalar(f.Value(paths...))
	return value
}

// Child returns an object.
func (f Fields) Child(paths ...string) Fields {
	child, _ := f.Value(paths...).(map[string]any)
	return child
}

// Items returns the objects in a list.
func (f Fields) Items(path string) []Fields {
	list, _ := f.Value(path).([]any)
	var items []Fields
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			items = append(items, fields)
		}
	}
	return items
}

// TextList returns the items of a list as text.
func (f Fields) TextList(path string) []string {
	list, _ := f.Value(path).([]any)
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i], _ = formatScalar(item)
	}
	return texts
}

// TextMap returns the values of an object as text.
func (f Fields) TextMap(paths ...string) map[string]string {
	child := f.Child(paths...)
	texts := make(map[string]string, len(child))
	for key, value := range child {
		texts[key], _ = formatScalar(value)
	}
	return texts
}

// CountValues returns the number of keys, scalars, lists and mappings in a JSON value.
func CountValues(value any) int {
	valueCount := 1
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			valueCount += CountValues(item)
		}
	case map[string]any:
		for _, member := range value {
			valueCount += 1 + CountValues(member)
		}
	}
	return valueCount
}

func formatScalar(value any) (formatScalar string, isScalar bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool, int, int64, uint64, float64, json.Number:
		return fmt.Sprint(value), true
	}
	return "", value == nil
}
