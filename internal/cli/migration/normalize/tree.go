package normalize

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

const (
	null      = yamlnode.Plain("null")
	falseNode = yamlnode.Plain("false")
)

// kubeadmPaths are where either provider puts kubeadm's configuration.
var kubeadmPaths = []string{"/run/kubeadm/kubeadm.yaml", "/run/kubeadm/kubeadm-join-config.yaml", "/etc/kubeadm.yml"}

type reader struct{ kubeconfigPath string }

var documentStart = regexp.MustCompile(`(?m)^---$`)

// normalizeContent parses the YAML files that a provider generates, because their formatting depends
// on the provider. Any other file is compared byte for byte.
func (r reader) normalizeContent(path, text string) yamlnode.Node {
	if path != r.kubeconfigPath && !slices.Contains(kubeadmPaths, path) {
		return yamlnode.String(text)
	}
	var documents yamlnode.Map
	for _, part := range documentStart.Split(text, -1) {
		node, err := yamlnode.Parse([]byte(part))
		document, isMap := node.(yamlnode.Map)
		if err != nil || !isMap {
			return yamlnode.String(text)
		}
		if len(document) > 0 {
			documents.Add(yamlnode.Text(document.Get("kind")), pruneDefaults(document, null))
		}
	}
	return documents
}

// pruneDefaults drops the fields that are empty or have one of the default values.
func pruneDefaults(node yamlnode.Node, defaults ...yamlnode.Plain) yamlnode.Node {
	switch node := node.(type) {
	case yamlnode.List:
		items := make(yamlnode.List, len(node))
		for i, item := range node {
			items[i] = pruneDefaults(item, defaults...)
		}
		return items
	case yamlnode.Map:
		var fields yamlnode.Map
		for _, field := range node {
			if field.Value = pruneDefaults(field.Value, defaults...); !isDefault(field, defaults) {
				fields = append(fields, field)
			}
		}
		return fields
	}
	return node
}

func isDefault(field yamlnode.Field, defaults []yamlnode.Plain) bool {
	switch value := field.Value.(type) {
	case yamlnode.Plain:
		return slices.Contains(defaults, value)
	case yamlnode.Map:
		// Keep an empty controlPlane: its presence makes the join a control plane join.
		return len(value) == 0 && yamlnode.Text(field.Key) != "controlPlane"
	case yamlnode.List:
		// To kubeadm, `taints: []` means none, and absence means its default taint.
		return len(value) == 0 && yamlnode.Text(field.Key) != "taints"
	}
	return false
}

// indexByName converts a list to a map keyed by item name, so that an added item gives one difference.
func indexByName(list yamlnode.Node, nameKey string, reduce func(name string, item yamlnode.Map) yamlnode.Map) yamlnode.Map {
	items, _ := list.(yamlnode.List)
	var byName yamlnode.Map
	repeats := map[string]int{}
	for _, item := range items {
		fields, _ := item.(yamlnode.Map)
		name := yamlnode.Text(fields.Get(nameKey))
		key := name
		if repeats[name] > 0 {
			key = fmt.Sprintf("%s #%d", name, repeats[name]+1)
		}
		byName = append(byName, yamlnode.Field{Key: yamlnode.Script(key), Value: reduce(name, fields)})
		repeats[name]++
	}
	return byName
}

// setField returns fields with key set to value, or without key if value is nil.
func setField(fields yamlnode.Map, key string, value yamlnode.Node) yamlnode.Map {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f yamlnode.Field) bool { return yamlnode.Text(f.Key) == key })
	if value != nil {
		fields.Add(key, value)
	}
	return fields
}

// hashNode returns a digest of a node whose keys must not be reported, because they may come from a Secret.
func hashNode(node yamlnode.Node) yamlnode.Node {
	return yamlnode.String(record.Digest(yamldoc.Append(nil, yamlnode.Map{{Key: yamlnode.String("value"), Value: node}}, false)))
}
