package payload_test

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// cloudConfigCases holds, for each file in testdata, part of what the node must
// get: modules by name, and the content of files by path.
var cloudConfigCases = map[string]string{
	"bash-length":         `{/etc/example: "#!/bin/bash\ndisks=(/dev/vd?)\necho \"${#disks[@]} disks\"\n", runcmd: [echo node-1]}`,
	"crlf-content":        `/etc/example: "a\r\nb\r\n"`,
	"empty-taints":        `kubeadm: {nodeRegistration: {taints: []}}`,
	"encodings":           `{/etc/a: "tern\n", /etc/b: "tern\n", /etc/c: "tern\n"}`,
	"escape-byte":         `/etc/example: "\e[1mhello\e[0m\n"`,
	"explicit-false":      `{ntp: {enabled: false}, users: [{inactive: false}], write_files: [{append: false}]}`,
	"first-line-indented": `/etc/example: "   Lab node\nkeep out\n"`,
	"gecos-hash":          `users: [{gecos: "Rack #4"}]`,
	"go-template":         `runcmd: [~, "crictl info -o go-template --template '{{.status}}'"]`,
	"indented-append":     `{/etc/example: "  a: 1\n  b: 2\n", write_files: [{append: true}]}`,
	"jinja-in-file":       `/etc/example: "id=node-1\n{{ kept }} here\n"`,
	"jinja-with-quotes":   `runcmd: ["echo node-1 > /etc/hostname"]`,
	"no-final-newline":    `/etc/example: "10.0.0.5 registry\n"`,
	"numeric-label":       `{fs_setup: [{label: "0123"}], mounts: [[LABEL=0123, /srv/data, ext4, defaults, "0", "2"]]}`,
	"passwd-star":         `users: [{passwd: "*"}]`,
	"quoted-commands":     `runcmd: ["printf '%s\\n' \"it's: fine\" > /var/tmp/note", "if true; then\n  echo two\nfi"]`,
	"ssh-key-comment":     `users: [{ssh_authorized_keys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGV4YW1wbGUga2V5IGZvciB0ZXN0IGNvcnB1cyBvbmx5 laptop: ops"]}]`,
	"sudo-colon":          `users: [{sudo: "ALL=(ALL) NOPASSWD: ALL"}]`,
	"user-named-no":       `users: [{name: "no"}]`,
}

// ignitionCases is the same for Ignition, in spec 3's terms, with units by name.
// The word absent stands for a field that must not be there.
var ignitionCases = map[string]string{
	"append":               `{/etc/example: "(what was there)10.0.0.5 registry\n"}`,
	"base64-owner":         `{/etc/example: "tern\n", storage: {files: [{user: {name: core}, group: {name: core}, mode: 420}]}}`,
	"first-line-indented":  `/etc/example: "  hi\nthere\n"`,
	"groups-without-space": `passwd: {users: [{groups: [wheel, docker]}]}`,
	"hyphen-mount":         `{'srv-build\x2dcache.mount': {What: /dev/vdc, Where: /srv/build-cache}, storage: {filesystems: [{wipeFilesystem: absent}]}}`,
	"label-mount":          `srv-data.mount: {What: /dev/vdc, Where: /srv/data}`,
	"no-partition":         `storage: {disks: [{partitions: absent, wipeTable: absent}]}`,
	"ntp-off":              `{ntpd.service: absent, /etc/ntp.conf: absent}`,
	"whole-disk-partition": `storage: {disks: [{partitions: [{number: 1, sizeMiB: absent}, absent]}]}`,
}

func TestCloudConfigCasesGiveTheResultThatTheirFirstLineStates(t *testing.T) {
	t.Parallel()
	samples := harness.Samples(t, "testdata/cloud-config/*.yaml")
	var payloads [][]byte
	for _, sample := range samples {
		in := worker(t, sample.Config.Spec, nil)
		if strings.HasSuffix(sample.Name, "-control-plane") {
			in.Role = payload.ControlPlaneJoin
		}
		payloads = append(payloads, render(t, in, annotation.Options{}))
	}
	assertEqual(t, "cases", len(samples), len(cloudConfigCases))
	for i, config := range harness.CloudInit(t, payloads...) {
		name := samples[i].Config.Name
		if config.Error != "" {
			t.Fatalf("%s: %s", name, config.Error)
		}
		node := config.Modules
		for _, file := range config.Files {
			node[file.Path] = string(file.Content)
		}
		node["kubeadm"] = parse[any](t, node[joinConfigPath].(string))
		assertContains(t, name, node, parse[map[string]any](t, cloudConfigCases[name]))
	}
}

func TestIgnitionCasesGiveTheResultThatTheirFirstLineStates(t *testing.T) {
	t.Parallel()
	samples := harness.Samples(t, "testdata/ignition/*.yaml")
	assertEqual(t, "cases", len(samples), len(ignitionCases))
	for _, sample := range samples {
		for _, version := range ignitionVersions {
			data := render(t, worker(t, sample.Config.Spec, nil), annotation.Options{IgnitionVersion: version})
			assertContains(t, sample.Name+" "+version, runIgnition(t, data), parse[map[string]any](t, ignitionCases[sample.Config.Name]))
		}
	}
}

// assertContains checks that actual contains expected. A null in expected matches anything.
func assertContains(t *testing.T, where string, actual, expected any) {
	t.Helper()
	switch expected := expected.(type) {
	case nil:
	case map[string]any:
		for key, value := range expected {
			assertContains(t, where+" "+key, at(actual, key), value)
		}
	case []any:
		if len(expected) == 0 {
			assertEqual(t, where, actual, expected)
		}
		for i, value := range expected {
			assertContains(t, where, at(actual, i), value)
		}
	default:
		if expected != "absent" || actual != nil {
			assertEqual(t, where, actual, expected)
		}
	}
}
