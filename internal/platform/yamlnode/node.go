// Package yamlnode is an ordered YAML tree, and a bounded parser for YAML that users supply.
package yamlnode

import "strconv"

// Node is a String, Script, Lines, Plain, List, Map or Stream.
type Node interface{ node() }

// String is read back as a string, whatever it looks like. It must be UTF-8.
type String string

// Script is a String that is a file's content. Unless it is empty, it ends in a line break even if its
// last Jinja tag trims one.
type Script string

// Lines is one string: its items, joined by line breaks. Their Jinja is parsed
// as that of a List, so whitespace control does not remove those line breaks.
type Lines []string

// Plain is written as it is: a number, a boolean or null.
type Plain string

// List is a sequence.
type List []Node

// Map is a mapping that keeps its order.
type Map []Field

// Field is an entry of a Map. Key is a String or a Plain.
type Field struct{ Key, Value Node }

// Stream is a YAML file of its own, laid out as Kubernetes tools lay theirs
// out. Inside another document it is a string.
type Stream []Map

func (String) node() {}
func (Script) node() {}
func (Lines) node()  {}
func (Plain) node()  {}
func (List) node()   {}
func (Map) node()    {}
func (Stream) node() {}

// Bool returns the Node of a boolean.
func Bool(value bool) Node { return Plain(strconv.FormatBool(value)) }

// Strings returns the List of values.
func Strings(values []string) List {
	list := make(List, len(values))
	for i, value := range values {
		list[i] = String(value)
	}
	return list
}

// Text returns the text of a scalar, and "" for any other Node.
func Text(node Node) string {
	switch node := node.(type) {
	case String:
		return string(node)
	case Script:
		return string(node)
	case Plain:
		return string(node)
	}
	return ""
}

// Get returns the value of key, or nil.
func (m Map) Get(key string) Node {
	for _, field := range m {
		if Text(field.Key) == key {
			return field.Value
		}
	}
	return nil
}

// Add appends a field.
func (m *Map) Add(key string, value Node) { *m = append(*m, Field{String(key), value}) }

// Replace sets the value of key, if m has it.
func (m Map) Replace(key string, value Node) {
	for i := range m {
		if Text(m[i].Key) == key {
			m[i].Value = value
		}
	}
}

// AddString appends a field unless value is empty.
func (m *Map) AddString(key, value string) {
	if value != "" {
		m.Add(key, String(value))
	}
}

// AddBool appends a field unless value is nil.
func (m *Map) AddBool(key string, value *bool) {
	if value != nil {
		m.Add(key, Bool(*value))
	}
}

// AddList appends a field unless value is empty.
func (m *Map) AddList(key string, value List) {
	if len(value) > 0 {
		m.Add(key, value)
	}
}
