package payload_test

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/flatcar/ignition/config/v2_3"
	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "gopkg.in/yaml.v3"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// providerTransform is what an infrastructure provider does to a payload before the
// node reads it. docs/providers.md names the source file that each one follows.
type providerTransform struct {
	name                          string
	apply                         func(t *testing.T, data []byte) []byte
	acceptsGzip, acceptsIgnition3 bool
}

var (
	unmodified = providerTransform{name: "unmodified", apply: func(_ *testing.T, data []byte) []byte { return data }, acceptsGzip: true, acceptsIgnition3: true}
	kubeVirt   = providerTransform{name: "KubeVirt reencode", apply: reencodeWithUser}
	cloudStack = providerTransform{name: "CloudStack replace", apply: replaceHostname}
	nutanix    = providerTransform{name: "Nutanix no-jinja", apply: dropJinjaHeader}
	harvester  = providerTransform{name: "Harvester no-jinja", apply: reencodeAsMap}
	ironCore   = providerTransform{name: "IronCore percent-encoded", apply: replaceMetalHostname, acceptsIgnition3: true}
	proxmox    = providerTransform{name: "Proxmox 2.3 parser", apply: reencodeAsIgnition23}

	// jinjaTreatments leave the node to run Jinja, and noJinjaTreatments do not.
	jinjaTreatments    = []providerTransform{unmodified, kubeVirt, cloudStack}
	noJinjaTreatments  = []providerTransform{nutanix, harvester}
	ignitionTreatments = []providerTransform{unmodified, ironCore, proxmox}
)

func forEachTransform(t *testing.T, treatments []providerTransform, check func(*testing.T, providerTransform)) {
	t.Helper()
	for _, providerTransform := range treatments {
		t.Run(providerTransform.name, func(t *testing.T) { check(t, providerTransform) })
	}
}

const (
	hostnameTag  = "{{ ds.meta_data.hostname }}"
	kubeVirtUser = "capk"
	dockerFlag   = "--ignore-preflight-errors=Swap"
)

// reencodeWithUser parses data into nodes of the YAML library that KubeVirt's provider uses, sets its user and encodes the result.
func reencodeWithUser(t *testing.T, data []byte) []byte {
	t.Helper()
	var document, added yamlv3.Node
	if err := yamlv3.Unmarshal(data, &document); err != nil {
		t.Fatalf("%v in\n%s", err, data)
	}
	harness.Must(t, yamlv3.Unmarshal([]byte("users:\n- name: "+kubeVirtUser+"\n  groups: users, admin\n"), &added))
	modules, addedModule := document.Content[0], added.Content[0].Content
	if key := slices.IndexFunc(modules.Content, func(n *yamlv3.Node) bool { return n.Value == "users" }); key < 0 {
		modules.Content = append(modules.Content, addedModule...)
	} else {
		users := modules.Content[key+1]
		users.Content = slices.DeleteFunc(users.Content, func(user *yamlv3.Node) bool { return user.Content[1].Value == kubeVirtUser })
		users.Content = append(users.Content, addedModule[1].Content...)
	}
	encoded, err := yamlv3.Marshal(&document)
	harness.Must(t, err)
	return encoded
}

func replaceHostname(_ *testing.T, data []byte) []byte {
	return bytes.ReplaceAll(data, []byte(hostnameTag), []byte(harness.NodeHostname))
}

func dropJinjaHeader(t *testing.T, data []byte) []byte {
	return replaceHostname(t, bytes.TrimPrefix(data, []byte("## template: jinja\n")))
}

// reencodeAsMap drops every comment, the Jinja header included.
func reencodeAsMap(t *testing.T, data []byte) []byte {
	t.Helper()
	var modules map[string]any
	harness.Must(t, yamlv2.Unmarshal(data, &modules))
	encoded, err := yamlv2.Marshal(modules)
	harness.Must(t, err)
	return append([]byte("#cloud-config\n"), encoded...)
}

func replaceMetalHostname(_ *testing.T, data []byte) []byte {
	return bytes.ReplaceAll(data, []byte("%24%24%7BMETAL_HOSTNAME%7D"), []byte(harness.NodeHostname))
}

func reencodeAsIgnition23(t *testing.T, data []byte) []byte {
	t.Helper()
	config, _, err := v2_3.Parse(data)
	harness.Must(t, err)
	encoded, err := json.Marshal(config)
	harness.Must(t, err)
	return encoded
}

// dockerNode is what the Docker provider writes to a container, and the commands that it runs there, each with sh -c.
type dockerNode struct {
	files    map[string]string
	commands []string
}

var (
	topLevelKey   = regexp.MustCompile(`^[a-zA-Z_]*:`)
	kubeadmPhrase = regexp.MustCompile(`kubeadm (init|join)`)
)

// interpretLikeDocker is the shell-per-entry treatment. It splits data at each top-level key and parses each section alone.
func interpretLikeDocker(data []byte) (dockerNode, error) {
	node := dockerNode{files: map[string]string{}}
	if err := yaml.Unmarshal(data, &map[string]any{}); err != nil {
		return node, err
	}
	sections, key := map[string][]string{}, ""
	scanner := bufio.NewScanner(bytes.NewReader(data))
	for scanner.Scan() {
		if topLevelKey.MatchString(scanner.Text()) {
			key = scanner.Text()
		}
		sections[key] = append(sections[key], scanner.Text())
	}
	if err := scanner.Err(); err != nil {
		return node, err
	}
	var modules struct {
		Files []struct {
			Path, Encoding, Content string
			Append                  bool
		} `json:"write_files"`
		Commands []string `json:"runcmd"`
	}
	for key, lines := range sections {
		if key != "" && key != "write_files:" && key != "runcmd:" {
			return node, fmt.Errorf("unsupported module %s", key)
		}
		if err := yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &modules); err != nil {
			return node, err
		}
	}
	for _, file := range modules.Files {
		if file.Encoding != "" {
			decoded, err := base64.StdEncoding.DecodeString(file.Content)
			if err != nil {
				return node, err
			}
			file.Content = string(decoded)
		}
		if file.Append {
			file.Content = node.files[file.Path] + file.Content
		}
		node.files[file.Path] = file.Content
	}
	for _, command := range modules.Commands {
		if match := kubeadmPhrase.FindString(command); match != "" {
			command = strings.Replace(command, match, "true && "+match+" "+dockerFlag, 1)
		}
		node.commands = append(node.commands, command)
	}
	return node, nil
}
