// Package manifest reads Kubernetes objects from handwritten or generated files: streams of YAML or
// JSON documents, and lists.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the maximum size of one file, in bytes.
const MaxSize = 32 << 20

// Read returns the objects in r, in order, with lists flattened. Documents
// that are not objects, such as a chart's values, are skipped.
func Read(file string, r io.Reader) ([]*Object, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	return parseObjects(file, text, newValueBudget(len(text)))
}

// readText returns the content of r as UTF-8, without byte order marks.
func readText(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB: split it into several files", MaxSize>>20)
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", 1+bytes.Count(text, []byte("\n")))
	}
	// Concatenated files each have their own mark.
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), nil
}

// parseObjects charges budget only for a file that parses, since nothing of any other is retained.
func parseObjects(file string, text []byte, budget *valueBudget) ([]*Object, error) {
	attempt := *budget
	objects, err := parseJSON(file, text, &attempt)
	if errors.Is(err, errNotJSON) {
		attempt = *budget
		objects, err = parseYAML(file, text, &attempt)
	}
	if err == nil {
		*budget = attempt
	}
	return objects, err
}

// appendDocument appends the objects in one document, which starts at line.
func appendDocument(objects []*Object, document any, file string, line int) []*Object {
	firstIndex := len(objects)
	objects = appendObjects(objects, document, file, line)
	if added := objects[firstIndex:]; len(added) > 1 {
		for index, object := range added {
			object.itemNumber = index + 1
		}
	}
	return objects
}

func appendObjects(objects []*Object, value any, file string, line int) []*Object {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			objects = appendObjects(objects, item, file, line)
		}
	case map[string]any:
		fields := Fields(value)
		if kind, isList := strings.CutSuffix(fields.Text("kind"), "List"); isList {
			setItemKinds(fields, kind)
			return appendObjects(objects, fields["items"], file, line)
		}
		// Only lists have items in the core group. A mistyped or missing kind must not hide them from check.
		if items, hasItems := fields["items"].([]any); hasItems && !strings.Contains(fields.Text("apiVersion"), "/") {
			return appendObjects(objects, items, file, line)
		}
		if fields.Text("kind", "apiVersion") != "" {
			objects = append(objects, newObject(fields, file, line))
		}
	}
	return objects
}

// setItemKinds sets the kind on the items of a typed list, because the API server omits it.
func setItemKinds(list Fields, kind string) {
	for _, item := range list.Items("items") {
		if item["kind"] == nil {
			item["kind"], item["apiVersion"] = kind, list["apiVersion"]
		}
	}
}
