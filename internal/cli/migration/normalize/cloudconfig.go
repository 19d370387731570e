package normalize

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// specModules are the cloud-init modules that a spec can generate.
var specModules = []string{"write_files", "bootcmd", "runcmd", "ntp", "users", "disk_setup", "fs_setup", "mounts"}

// normalizeCloudConfig follows cloud-init's two stages: it expands Jinja over the whole text, then parses YAML.
func (r reader) normalizeCloudConfig(data []byte) (Payload, error) {
	expanded := data
	if bytes.HasPrefix(data, []byte("## template: jinja")) {
		var err error
		if expanded, err = replaceJinjaTags(string(data)); err != nil {
			return Payload{}, err
		}
	}
	document, err := yamlnode.Parse(expanded)
	if err != nil {
		return Payload{}, err
	}
	modules, isMap := pruneDefaults(document, null).(yamlnode.Map)
	if !isMap {
		return Payload{}, errors.New("is not a mapping of cloud-init modules")
	}
	for i, module := range modules {
		if !slices.Contains(specModules, yamlnode.Text(module.Key)) {
			modules[i].Value = hashNode(module.Value)
		}
	}
	return Payload{"cloud-config", setField(modules, "write_files", indexByName(modules.Get("write_files"), "path", r.normalizeCloudConfigFile)), data}, nil
}

// replaceJinjaTags replaces each tag with a placeholder. No instance data is available, but equal tags
// give equal output on any one node.
func replaceJinjaTags(document string) ([]byte, error) {
	template := yamldoc.ParseTemplate(document)
	if len(template.Faults) > 0 {
		fault := template.Faults[0]
		return nil, fmt.Errorf("is not valid Jinja (line %d: %s), which cloud-init runs over all of it", fault.Line, fault.Reason)
	}
	if line := jinja.FindInvalidDelimiter(document); line > 0 {
		return nil, fmt.Errorf("has text that cloud-init takes for Jinja (line %d), and so fails on or drops", line)
	}
	var text bytes.Buffer
	for _, part := range template.Parts {
		if part.Kind == jinja.Literal {
			text.WriteString(part.Text)
			continue
		}
		tag := strings.Join(strings.Fields(yamldoc.UsersTag(part.Text)), " ")
		text.WriteString("jinja" + record.Digest([]byte(tag)))
	}
	return text.Bytes(), nil
}

func (r reader) normalizeCloudConfigFile(path string, file yamlnode.Map) yamlnode.Map {
	if file.Get("append") == falseNode {
		file = setField(file, "append", nil)
	}
	if path == plan.StatusDir+"/placeholder" {
		// The placeholder file exists only to create its directory.
		return setField(file, "content", nil)
	}
	text, encoding := yamlnode.Text(file.Get("content")), bootstrapv1.Encoding(yamlnode.Text(file.Get("encoding")))
	if decoded, err := decodeContent(text, encoding); err == nil {
		text = decoded
		file = setField(file, "encoding", nil)
	}
	return setField(file, "content", r.normalizeContent(path, text))
}

func decodeContent(content string, encoding bootstrapv1.Encoding) (string, error) {
	data, err := plan.File{Content: content, Encoding: encoding}.Bytes()
	if err != nil || encoding == "" || encoding == bootstrapv1.Base64 {
		return string(data), err
	}
	if encoding != bootstrapv1.GzipBase64 {
		return "", errors.New("raw gzip does not survive YAML")
	}
	var text strings.Builder
	_, err = plan.Gunzip(&text, data, payload.MaxExpandedSize)
	return text.String(), err
}
