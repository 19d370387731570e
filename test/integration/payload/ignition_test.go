package payload_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/flatcar/ignition/config/v2_3"
	"github.com/vincent-petithory/dataurl"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

var ignitionVersions = []string{"", "3.0.0", "3.4.0", "3.5.0"}

// runIgnition has Ignition's parser accept a config. It returns the config, with
// each file's content under its path and each unit's settings under its name.
func runIgnition(t *testing.T, data []byte) map[string]any {
	t.Helper()
	node := parseJSON(t, data)
	if at(node, "ignition", "version") == "2.3.0" {
		if _, report, err := v2_3.Parse(data); err != nil {
			t.Fatalf("%v: %s", err, report)
		}
	} else if _, report, err := v3_5.ParseCompatibleVersion(data); err != nil || strings.Contains(strings.ToLower(report.String()), "unused key") {
		t.Fatalf("%v: %s", err, report)
	}
	if inner := at(node, "ignition", "config", "replace"); inner != nil {
		return runIgnition(t, []byte(fetch(t, inner)))
	}
	files, _ := at(node, "storage", "files").([]any)
	for _, file := range files {
		path := at(file, "path").(string)
		node[path] = write(t, node[path], file)
	}
	units, _ := at(node, "systemd", "units").([]any)
	for _, entry := range units {
		text, _ := at(entry, "contents").(string)
		options, err := unit.DeserializeOptions(strings.NewReader(text))
		harness.Must(t, err)
		settings := entry.(map[string]any)
		for _, option := range options {
			settings[option.Name] = option.Value
		}
		node[settings["name"].(string)] = settings
	}
	return node
}

func write(t *testing.T, before, file any) string {
	t.Helper()
	text, written := before.(string)
	if !written {
		text = "(what was there)"
	}
	if at(file, "append") == true {
		return text + fetch(t, at(file, "contents"))
	}
	if at(file, "contents") != nil {
		text = fetch(t, at(file, "contents"))
	}
	appendices, _ := at(file, "append").([]any)
	for _, appendix := range appendices {
		text += fetch(t, appendix)
	}
	return text
}

func fetch(t *testing.T, resource any) string {
	t.Helper()
	source := at(resource, "source").(string)
	if !strings.HasPrefix(source, "data:") {
		return source
	}
	url, err := dataurl.DecodeString(source)
	harness.Must(t, err)
	if at(resource, "compression") != "gzip" {
		return string(url.Data)
	}
	reader, err := gzip.NewReader(bytes.NewReader(url.Data))
	harness.Must(t, err)
	data, err := io.ReadAll(reader)
	harness.Must(t, err)
	return string(data)
}

func TestIgnitionHonoursEachField(t *testing.T) {
	t.Parallel()
	for sentence, c := range map[string]struct{ spec, expected string }{
		"a gzip file is readable": {
			`files: [{path: /a, encoding: gzip+base64, content: H4sIAAAAAAACAytJLcrjAgAqpVaKBQAAAA==}]`, `/a: "tern\n"`},
		"permissions are octal without a leading zero, and an owner may be numbers": {
			`files: [{path: /a, permissions: "755", owner: "1000:50"}]`, `{/a: "", storage: {files: [{mode: 493, user: {id: 1000}, group: {id: 50}}]}}`},
		"sudo works for a name with a dot": {
			`users: [{name: a.b, sudo: "ALL=(ALL) NOPASSWD: ALL"}]`, `/etc/sudoers.d/a%2eb: "a.b ALL=(ALL) NOPASSWD: ALL\n"`},
		"a locked password cannot be used": {
			`users: [{name: a, passwd: $6$x, lockPassword: true}]`, `{passwd: {users: [{passwordHash: "!$6$x"}]}, /etc/ssh/sshd_config: absent}`},
		"servers alone turn NTP on": {`ntp: {servers: [a]}`, `ntpd.service: {enabled: true}`},
		"a mount may be a line of fstab": {
			`mounts: [[UUID=1-2, /srv/100%/, xfs, noatime, "0", "2"]]`,
			`'srv-100\x25.mount': {What: /dev/disk/by-uuid/1-2, Where: /srv/100%%, Type: xfs, Options: noatime, Requires: 'systemd-fsck@dev-disk-by\x2duuid-1\x2d2.service'}`},
		"a mount's further fields may all be options": {
			`mounts: [[my data, /srv, noatime, ro]]`, `srv.mount: {What: '/dev/disk/by-label/my\x20data', Type: absent, Options: "noatime,ro"}`},
		"swap gets a swap unit": {`mounts: [[vdb, none, swap, sw, "0", "0"]]`, `dev-vdb.swap: {What: /dev/vdb}`},
		"a layout of one whole partition keeps its type": {
			`diskSetup: {partitions: [{device: /dev/vdb, overwrite: true, diskLayout: [{percentage: 100, partitionType: LVM}]}]}`,
			`storage: {disks: [{wipeTable: true, partitions: [{number: 1, typeGuid: E6D6D379-F507-44C2-A23C-238F2A3DF928}]}]}`},
		"additionalConfig replaces and extends files": {
			`{files: [{path: /a, content: x}, {path: /b, content: x}], ignition: {containerLinuxConfig: {additionalConfig:
			  "storage: {files: [{path: /a, contents: {inline: z}}, {path: /b, append: true, contents: {inline: z}}]}"}}}`, `{/a: z, /b: "x\nz"}`},
	} {
		spec := parse[bootstrapv1.KubeadmConfigSpec](t, strings.ReplaceAll(c.spec, "\t", " "))
		spec.Format = bootstrapv1.Ignition
		for _, version := range ignitionVersions {
			data := render(t, worker(t, spec, nil), annotation.Options{IgnitionVersion: version, Gzip: version == "3.5.0"})
			assertContains(t, sentence+", "+version+":", runIgnition(t, data), parse[map[string]any](t, c.expected))
		}
	}
}

func TestAdditionalConfigIsTranslatedToIgnition3(t *testing.T) {
	t.Parallel()
	spec := bootstrapv1.KubeadmConfigSpec{Format: bootstrapv1.Ignition, Users: []bootstrapv1.User{{Name: "core", Groups: "wheel"}}}
	spec.Ignition.ContainerLinuxConfig.AdditionalConfig = `
passwd: {users: [{name: core, groups: [docker, wheel]}]}
systemd: {units: [{name: kubeadm.service, dropins: [{name: a.conf, contents: "[Unit]\nAfter=b.service"}]}]}
networkd: {units: [{name: eth0.network, contents: "[Match]\nName=eth0"}]}
storage:
  disks: [{device: /dev/vdb, partitions: [{label: a, size: 1GiB}]}]
  links: [{path: /l, target: /t}]
  directories: [{path: /d, mode: 0700}]`
	assertContains(t, "config", runIgnition(t, render(t, worker(t, spec, nil), annotation.Options{IgnitionVersion: "3.4.0"})), parse[map[string]any](t, `
passwd: {users: [{name: core, groups: [wheel, docker]}, absent]}
kubeadm.service: {enabled: true, ExecStart: /bin/bash /etc/kubeadm.sh, dropins: [{name: a.conf}]}
/etc/systemd/network/eth0.network: "[Match]\nName=eth0"
storage:
  files: [{overwrite: true}]
  disks: [{partitions: [{label: a, sizeMiB: 1024}]}]
  links: [{path: /l, target: /t}]
  directories: [{path: /d, mode: 448}]`))
}

func TestEveryIgnitionConfigOfTheCorpusIsValidInEveryVersionAndOnceScrubbed(t *testing.T) {
	t.Parallel()
	for _, sample := range harness.Corpus(t) {
		if sample.Config.Spec.Format != bootstrapv1.Ignition {
			continue
		}
		in := worker(t, sample.Config.Spec, nil)
		in.Role = payload.ControlPlaneJoin
		for _, standIn := range harness.NewPlaceholderSecrets(sample) {
			in.Sources[payload.Source{Kind: payload.Secret, Name: standIn.Name}] = standIn.Data
		}
		for _, version := range ignitionVersions {
			options := annotation.Options{IgnitionVersion: version}
			data := render(t, in, options)
			runIgnition(t, data)
			scrubbed, err := payload.Scrub(data, in.Spec, options)
			harness.Must(t, err)
			assertEqual(t, sample.Name+"'s CA key", runIgnition(t, scrubbed)["/etc/kubernetes/pki/ca.key"], payload.Scrubbed)
		}
	}
}

func TestIgnition3KeepsTheSystemsSSHConfigAndAnAppendedFilesOwner(t *testing.T) {
	t.Parallel()
	spec := parse[bootstrapv1.KubeadmConfigSpec](t, `{format: ignition, users: [{name: a, lockPassword: false}], files: [{path: /a, owner: core, content: x}],
    ignition: {containerLinuxConfig: {additionalConfig: "storage: {files: [{path: /a, append: true, contents: {inline: z}}]}"}}}`)
	data := render(t, worker(t, spec, nil), annotation.Options{IgnitionVersion: "3.4.0"})
	assertContains(t, "3.4:", runIgnition(t, data), parse[map[string]any](t,
		`{/etc/ssh/sshd_config: absent, /etc/ssh/sshd_config.d/20-bootstream.conf: "Match User a\n  PasswordAuthentication yes\n"}`))
	if !bytes.Contains(data, []byte(`"user":{"name":"core"}`)) {
		t.Errorf("the file lost its owner: %s", data)
	}
}
