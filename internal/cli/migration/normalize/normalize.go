// Package normalize compares two payloads by their effect on a node, regardless of the provider that
// rendered them and of their formatting. It names the parts that differ and never shows their values.
package normalize

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/payload/cloudconfig"
	"github.com/bootstream/bootstream/internal/payload/ignition"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Payload is bootstrap data in normalized form.
type Payload struct {
	// format includes Ignition's version.
	format string
	tree   yamlnode.Map
	// document is the uncompressed payload.
	document []byte
}

// Read normalizes a data Secret's value. kubeconfigPath is the path of the spec's discovery
// kubeconfig, if it has one. An error's message completes "the data …".
func Read(data []byte, kubeconfigPath string) (Payload, error) {
	document, err := payload.Document(data)
	if err != nil {
		return Payload{}, errors.New("cannot be decompressed")
	}
	r := reader{kubeconfigPath: kubeconfigPath}
	switch {
	case ignition.Is(document):
		return r.normalizeIgnition(document)
	case cloudconfig.Is(document):
		return r.normalizeCloudConfig(document)
	}
	return Payload{}, errors.New("is neither a cloud-config nor an Ignition config")
}

// Differences names the parts in which published and rendered have different effects on a node.
func Differences(published, rendered Payload) []string {
	if published.format != rendered.format {
		return []string{fmt.Sprintf("the format (%s, then %s)", published.format, rendered.format)}
	}
	found := diffNodes(published.tree, rendered.tree, "")
	if len(found) > 0 && differOnlyInEncoding(published.document, rendered.document) {
		return nil
	}
	return found
}

// differOnlyInEncoding reports whether two releases of bootstream rendered the documents from the same inputs and token.
func differOnlyInEncoding(published, rendered []byte) bool {
	publishedJoin, publishedErr := payload.ReadJoin(published)
	renderedJoin, renderedErr := payload.ReadJoin(rendered)
	return publishedErr == nil && renderedErr == nil && publishedJoin.Token == renderedJoin.Token && payload.Equivalent(published, rendered)
}

func diffNodes(published, rendered yamlnode.Node, path string) []string {
	switch a := published.(type) {
	case yamlnode.Map:
		if b, isMap := rendered.(yamlnode.Map); isMap {
			return diffMaps(a, b, path)
		}
	case yamlnode.List:
		if b, isList := rendered.(yamlnode.List); isList && len(a) == len(b) {
			var found []string
			for i := range a {
				found = append(found, diffNodes(a[i], b[i], fmt.Sprintf("%s[%d]", path, i))...)
			}
			return found
		}
	default:
		if normalizeScalar(published) == normalizeScalar(rendered) {
			return nil
		}
	}
	return []string{path}
}

// diffMaps never names a plain key that only the published data has. If a value was not escaped
// correctly, such a key is a fragment of that value, which may be secret.
func diffMaps(published, rendered yamlnode.Map, path string) []string {
	remaining := make(map[string]yamlnode.Node, len(published))
	for _, field := range published {
		remaining[yamlnode.Text(field.Key)] = field.Value
	}
	var found []string
	for _, field := range rendered {
		key := yamlnode.Text(field.Key)
		found = append(found, diffNodes(remaining[key], field.Value, joinPath(path, field.Key))...)
		delete(remaining, key)
	}
	unnamed := false
	for _, field := range published {
		key := yamlnode.Text(field.Key)
		if _, extra := remaining[key]; extra && isIndex(field.Key) {
			found = append(found, joinPath(path, field.Key))
		} else if extra {
			unnamed = true
		}
	}
	if unnamed {
		found = append(found, joinPath(path, yamlnode.String("*")))
	}
	return found
}

// isIndex distinguishes a key that [indexByName] generated from a key that was parsed.
func isIndex(key yamlnode.Node) bool {
	_, index := key.(yamlnode.Script)
	return index
}

func joinPath(path string, key yamlnode.Node) string {
	switch {
	case isIndex(key):
		return path + "[" + yamlnode.Text(key) + "]"
	case path == "":
		return yamlnode.Text(key)
	}
	return path + "." + yamlnode.Text(key)
}

// decimal matches the numbers that mean the same with quotes and without.
var decimal = regexp.MustCompile(`^(0|[1-9][0-9]*)$`)

// normalizeScalar returns a comparable form of a node, which is nil for an absent one.
func normalizeScalar(node yamlnode.Node) yamlnode.Node {
	switch node := node.(type) {
	case yamlnode.Plain:
		if decimal.MatchString(string(node)) {
			return yamlnode.String(node)
		}
		return yamlnode.Plain(strings.ToLower(string(node)))
	case yamlnode.List, yamlnode.Map:
		return yamlnode.Script("a collection")
	}
	return node
}
