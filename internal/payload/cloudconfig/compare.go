package cloudconfig

import (
	"bytes"
	"reflect"
	"strings"

	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Equivalent reports whether two cloud-configs encode the same plan, apart from
// the discovery token. Either may be in the encoding of an earlier release.
func Equivalent(first, second []byte) bool {
	if !Is(first) || !Is(second) || bytes.HasPrefix(first, []byte(jinjaHeader)) != bytes.HasPrefix(second, []byte(jinjaHeader)) {
		return false
	}
	firstModules, firstOK := normalize(first)
	secondModules, secondOK := normalize(second)
	return firstOK && secondOK && reflect.DeepEqual(firstModules, secondModules)
}

// normalize returns the modules of data in a form that depends on neither the encoding nor the discovery token.
func normalize(data []byte) (modules yamlnode.Map, ok bool) {
	text := string(data)
	if strings.HasPrefix(text, jinjaHeader) {
		text = yamldoc.ReplaceTags(text)
	}
	documents, err := yamldoc.ParseEncoded(text)
	if err != nil || len(documents) != 1 {
		return nil, false
	}
	modules, _ = documents[0].(yamlnode.Map)
	files, _ := modules.Get("write_files").(yamlnode.List)
	// The last two files are kubeadm's configuration and the placeholder. Any discovery kubeconfig precedes them.
	if len(files) < 2 {
		return nil, false
	}
	config, ok := parseContent(files[len(files)-2], "---\n")
	if !ok {
		return nil, false
	}
	discovery, _ := config.Get("discovery").(yamlnode.Map)
	byToken, _ := discovery.Get("bootstrapToken").(yamlnode.Map)
	byToken.Replace("token", yamlnode.String(plan.Scrubbed))
	if discovery.Get("file") != nil && len(files) > 2 {
		parseContent(files[len(files)-3], "---\nclusters:\n")
	}
	commands, _ := modules.Get("runcmd").(yamlnode.List)
	lines := make([]string, len(commands))
	for i, command := range commands {
		lines[i] = yamlnode.Text(command)
	}
	if script, isFailFast := plan.NormalizeFailFast(lines); isFailFast {
		modules.Replace("runcmd", yamlnode.String(script))
	}
	return modules, true
}

// parseContent replaces the content of a generated YAML file, known by its prefix, with its documents. It returns the first.
func parseContent(file yamlnode.Node, prefix string) (first yamlnode.Map, ok bool) {
	fields, _ := file.(yamlnode.Map)
	content := yamlnode.Text(fields.Get("content"))
	if !strings.HasPrefix(content, prefix) {
		return nil, false
	}
	documents, err := yamldoc.ParseEncoded(content)
	if err != nil || len(documents) == 0 {
		return nil, false
	}
	fields.Replace("content", documents)
	first, ok = documents[0].(yamlnode.Map)
	return first, ok
}
