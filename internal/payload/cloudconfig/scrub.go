package cloudconfig

import (
	"slices"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload/kubeadm"
	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Scrub returns data without its secrets, and without the Jinja header, because no node boots from the
// result. inline is the plan of the spec's own fields, and distinguishes bootstream's modules from
// merged ones.
func Scrub(data []byte, inline *plan.Node, public plan.Public) []byte {
	document, _ := yamlnode.Parse(data)
	modules, parsed := document.(yamlnode.Map)
	if !parsed {
		modules = extractKubeadmConfig(data)
	}
	ownModules := New(inline).modules
	var scrubbed Document
	for _, module := range modules {
		switch name := yamlnode.Text(module.Key); {
		case name == "write_files":
			entries, _ := module.Value.(yamlnode.List)
			scrubbed.modules.Add(name, encodeList(entries, func(entry yamlnode.Node) yamlnode.Node { return scrubFile(entry, public) }))
		case name == "runcmd" || ownModules.Get(name) != nil:
			scrubbed.modules.Add(name, maskNode(module.Value))
		}
	}
	return scrubbed.Encode(false)
}

// extractKubeadmConfig keeps only kubeadm's configuration, which can be found without parsing.
func extractKubeadmConfig(data []byte) yamlnode.Map {
	entries := yamlnode.List{}
	if config, err := KubeadmConfig(data); err == nil {
		summary, _ := kubeadm.Read(config)
		entries = append(entries, encodeFile(plan.File{Path: getConfigPath(plan.Kubeadm{Init: summary.Init})}, yamlnode.String(config)))
	}
	var modules yamlnode.Map
	modules.Add("write_files", entries)
	return modules
}

func scrubFile(entry yamlnode.Node, public plan.Public) yamlnode.Node {
	fields, _ := entry.(yamlnode.Map)
	text := func(key string) string { return yamlnode.Text(fields.Get(key)) }
	f := plan.File{
		Path: text("path"), Owner: text("owner"), Permissions: text("permissions"),
		Encoding: bootstrapv1.Encoding(text("encoding")), Content: text("content"),
	}
	if text("append") == "true" {
		f.Append = new(true)
	}
	switch _, err := kubeadm.Read(f.Content); {
	case err == nil && slices.Contains([]string{initConfigPath, joinConfigPath}, f.Path):
		f.Content = kubeadm.Scrub(f.Content)
	case f.Path == placeholderPath:
		f.Content = placeholderText
	case f.Encoding == "" && public(f):
		f.Content = plan.Mask(f.Content)
	default:
		f.Encoding = ""
		f.Content = plan.Scrubbed
	}
	return encodeFile(f, yamlnode.String(f.Content))
}

func maskNode(node yamlnode.Node) yamlnode.Node {
	switch node := node.(type) {
	case yamlnode.String:
		return yamlnode.String(plan.Mask(string(node)))
	case yamlnode.List:
		return encodeList(node, maskNode)
	case yamlnode.Map:
		masked := slices.Clone(node)
		for i, field := range masked {
			if key := yamlnode.Text(field.Key); strings.Contains(key, "passw") && key != "lock_passwd" {
				masked[i].Value = yamlnode.String(plan.Scrubbed)
			} else {
				masked[i].Value = maskNode(field.Value)
			}
		}
		return masked
	}
	return node
}
