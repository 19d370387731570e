package ignition

import (
	"cmp"
	"encoding/json"

	v2 "github.com/flatcar/ignition/config/v2_3/types"

	"github.com/bootstream/bootstream/internal/payload/kubeadm"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

// object is decoded JSON, for the work that is the same in every spec version.
type object = map[string]any

// walk visits every object in value, children first.
func walk(value any, visit func(object)) {
	switch value := value.(type) {
	case object:
		for _, child := range value {
			walk(child, visit)
		}
		visit(value)
	case []any:
		for _, child := range value {
			walk(child, visit)
		}
	}
}

// Scrub returns a config without its secrets. If data is no config, the result
// is an empty one of spec version, or of 2.3.
func Scrub(data []byte, version string, public plan.Public) []byte {
	var config object
	if json.Unmarshal(data, &config) != nil || config["ignition"] == nil {
		config = object{"ignition": object{"version": cmp.Or(version, v2.MaxVersion.String())}}
	}
	walk(config, func(fields object) {
		if _, has := fields["passwordHash"]; has {
			fields["passwordHash"] = plan.Scrubbed
		}
		if unit, isText := fields["contents"].(string); isText {
			fields["contents"] = plan.Mask(unit)
		}
		// A file holds its contents, and in spec 3 its appendices, as objects with a source.
		if path, isFile := fields["path"].(string); isFile {
			walk(fields, func(resource object) { scrubResource(resource, path, public) })
		}
	})
	// Configs that are merged in can hold anything.
	walk(config["ignition"], func(resource object) { scrubResource(resource, "", public) })
	return marshal(config)
}

func scrubResource(resource object, path string, public plan.Public) {
	source, has := resource["source"].(string)
	if !has {
		return
	}
	text, _ := decodeInlineText(source)
	switch _, err := kubeadm.Read(text); {
	case path == configPath && err == nil:
		text = kubeadm.Scrub(text)
	case path == scriptPath && isScript(text), public(plan.File{Path: path, Content: text}):
		text = plan.Mask(text)
	default:
		text = plan.Scrubbed
	}
	clear(resource)
	resource["source"] = encodeTextURL(text)
}
