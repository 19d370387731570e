package yamlnode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FromObject returns the Map of a struct's JSON form, with its keys sorted.
func FromObject(object any) (Map, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var fields map[string]any
	if err := decoder.Decode(&fields); err != nil {
		return nil, err
	}
	return convertObject(fields), nil
}

func convertObject(fields map[string]any) Map {
	result := make(Map, 0, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		result.Add(key, convertValue(fields[key]))
	}
	return result
}

func convertValue(value any) Node {
	switch value := value.(type) {
	case string:
		return String(value)
	case bool:
		return Bool(value)
	case json.Number:
		return Plain(value)
	case map[string]any:
		return convertObject(value)
	case []any:
		list := make(List, len(value))
		for i, item := range value {
			list[i] = convertValue(item)
		}
		return list
	}
	return Plain("null")
}

// Decode fills a struct of strings and booleans from node, by its JSON tags.
// An unquoted 0644 is the string "0644". Errors name fields but no values.
func Decode(node Node, into any) error {
	data, err := json.Marshal(convertNode(node))
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Field == "" {
		return errors.New("must be a mapping")
	} else if is {
		return fmt.Errorf("%s has the wrong type", mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:])
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func convertNode(node Node) any {
	switch node := node.(type) {
	case Map:
		fields := make(map[string]any, len(node))
		for _, field := range node {
			fields[Text(field.Key)] = convertNode(field.Value)
		}
		return fields
	case List:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = convertNode(item)
		}
		return items
	case Plain:
		if node == "true" || node == "false" || node == "null" {
			return json.RawMessage(node)
		}
	}
	return Text(node)
}
