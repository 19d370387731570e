package parity

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/go-systemd/v22/unit"
	ignition "github.com/flatcar/ignition/config/v2_3"
	"github.com/flatcar/ignition/config/v2_3/types"
	"github.com/vincent-petithory/dataurl"
	"go.yaml.in/yaml/v3"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// node is what a payload means to the machine that boots from it.
type node struct {
	// Files holds the writes to each path, in order.
	Files map[string][]write
	// Kubeadm holds the parsed documents of kubeadm's configuration file.
	Kubeadm []map[string]any

	// Modules are a cloud-config's keys other than write_files: commands, users, disks, mounts, NTP.
	Modules  map[string]any
	Warnings []string

	// Ignition is an Ignition config without its files and its units' text: users, disks, links, drop-ins.
	Ignition *types.Config
	// Units holds the settings of each unit, as systemd reads them.
	Units map[string][]unit.UnitOption
}

type write struct {
	Owner   string
	Mode    int
	Append  bool
	Content string
	// Rest holds what only Ignition can say of a file, such as a remote source.
	Rest types.File
}

var kubeadmFiles = []string{"/run/kubeadm/kubeadm.yaml", "/run/kubeadm/kubeadm-join-config.yaml", "/etc/kubeadm.yml"}

func interpret(t *testing.T, payloads [][]byte) []node {
	t.Helper()
	nodes := make([]node, len(payloads))
	for i, seen := range harness.CloudInit(t, payloads...) {
		if seen.Error == "" {
			nodes[i] = fromCloudConfig(seen)
		} else if config, report, err := ignition.Parse(payloads[i]); err == nil {
			nodes[i] = fromIgnition(t, config)
		} else {
			t.Fatalf("cloud-init says %q %q, and Ignition %q %q, of:\n%s", seen.Error, seen.Warnings, err, report, payloads[i])
		}
		nodes[i].parseKubeadm(t)
	}
	return nodes
}

func fromCloudConfig(seen harness.CloudConfig) node {
	n := node{Files: map[string][]write{}, Modules: seen.Modules, Warnings: seen.Warnings}
	delete(n.Modules, "write_files")
	for _, file := range seen.Files {
		n.Files[file.Path] = append(n.Files[file.Path], write{
			Owner: file.Owner, Mode: int(file.Mode), Append: file.Append, Content: string(file.Content),
		})
	}
	return n
}

func fromIgnition(t *testing.T, config types.Config) node {
	t.Helper()
	n := node{Files: map[string][]write{}, Units: map[string][]unit.UnitOption{}, Ignition: &config}
	for _, file := range config.Storage.Files {
		w := write{Rest: file}
		if strings.HasPrefix(file.Contents.Source, "data:") {
			content, err := dataurl.DecodeString(file.Contents.Source)
			harness.Must(t, err)
			w.Content, w.Rest.Contents.Source = string(content.Data), ""
		}
		if file.Path == "/etc/kubeadm.sh" {
			w.Content = strings.TrimRight(w.Content, "\n") // Blank lines at a script's end mean nothing.
		}
		n.Files[file.Path] = append(n.Files[file.Path], w)
	}
	config.Storage.Files = nil
	slices.SortStableFunc(config.Systemd.Units, func(a, b types.Unit) int { return cmp.Compare(a.Name, b.Name) })
	for i, u := range config.Systemd.Units {
		options, err := unit.DeserializeOptions(strings.NewReader(u.Contents))
		harness.Must(t, err)
		for _, option := range options {
			if option.Name != "Options" || option.Value != "" { // A mount has no options by default.
				n.Units[u.Name] = append(n.Units[u.Name], *option)
			}
		}
		config.Systemd.Units[i].Contents = ""
	}
	return n
}

// parseKubeadm moves the content of kubeadm's configuration file to Kubeadm.
func (n *node) parseKubeadm(t *testing.T) {
	t.Helper()
	for _, path := range kubeadmFiles {
		for i, w := range n.Files[path] {
			for documents := yaml.NewDecoder(strings.NewReader(w.Content)); ; {
				var document map[string]any
				err := documents.Decode(&document)
				if errors.Is(err, io.EOF) {
					break
				}
				harness.Must(t, err)
				n.Kubeadm = append(n.Kubeadm, document)
			}
			n.Files[path][i].Content = ""
		}
	}
	if len(n.Kubeadm) == 0 {
		t.Fatalf("a payload has no kubeadm configuration")
	}
}
