package payload_test

import (
	"bytes"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

// private marks content that must not appear in a message.
const private = "hunter2"

const fromData = "contentFrom: {secret: {name: data, key: k}}"

func clc(config string) string {
	return "{format: ignition, ignition: {containerLinuxConfig: {additionalConfig: '" + config + "'}}}"
}

func TestRenderAndValidateRejectInvalidSpecs(t *testing.T) {
	v3 := []string{"ignition-version", "3"}
	for spec, c := range map[string]struct {
		names       string
		annotations []string
	}{
		"files: [{path: /a}, {path: /a}]":                                                 {names: "spec.files[1].path"},
		"files: [{path: /a, content: hunter2, " + fromData + "}]":                         {names: "spec.files[0].contentFrom"},
		"files: [{path: /a, content: hunter2!, encoding: base64}]":                        {names: "spec.files[0]"},
		"files: [{path: /a, content: hunter2, encoding: gzip}]":                           {names: "spec.files[0]"},
		"files: [{path: /a, content: '{{ hunter2 }}', contentFormat: Template}]":          {names: "(line 1)"},
		"users: [{name: a, passwd: hunter2, passwdFrom: {secret: {name: data, key: k}}}]": {names: "spec.users[0].passwdFrom"},
		"diskSetup: {partitions: [{diskLayout: [{percentage: 60}, {percentage: 60}]}]}":   {names: "diskLayout"},
		"ignition: {containerLinuxConfig: {strict: true}}":                                {names: "spec.ignition"},
		"format: cloud-config": {"ignition-version", v3},
		"joinConfiguration: {nodeRegistration: {criSocket: 'npipe:////./pipe/containerd'}}": {"Windows", []string{"fail-fast", "true"}},

		"format: ignition":                                                                           {"3.1 or later", []string{"compression", "gzip"}},
		"{format: ignition}":                                                                         {"cloud-config-from", []string{"cloud-config-from", "secret/data/k"}},
		"{format: ignition, bootCommands: [hunter2]}":                                                {names: "spec.bootCommands"},
		"{format: ignition, users: [{name: a, inactive: true}]}":                                     {names: "spec.users[0].inactive"},
		"{format: ignition, users: [{name: ../a, sudo: ALL}]}":                                       {names: "spec.users[0].name"},
		"{format: ignition, files: [{path: a}]}":                                                     {names: "spec.files[0].path"},
		"{format: ignition, files: [{path: /a, permissions: rw}]}":                                   {names: "spec.files[0].permissions"},
		"{format: ignition, mounts: [[a]]}":                                                          {names: "spec.mounts[0]"},
		`{format: ignition, mounts: [[a, "/b\n[Service]"]]}`:                                         {names: "spec.mounts[0]"},
		`{format: ignition, ntp: {servers: ["a\nb"]}}`:                                               {names: "spec.ntp.servers[0]"},
		"{format: ignition, diskSetup: {partitions: [{device: /a, tableType: mbr}]}}":                {names: "tableType"},
		"{format: ignition, diskSetup: {partitions: [{device: /a, diskLayout: [{percentage: 5}]}]}}": {names: "diskLayout"},
		"{format: ignition, diskSetup: {filesystems: [{device: /a, filesystem: zfs}]}}":              {names: "filesystems[0]"},
		"{format: ignition, diskSetup: {filesystems: [{partition: auto, replaceFS: ntfs}]}}":         {names: "replaceFS"},

		clc("storage: {files: hunter2}"):                                     {names: "additionalConfig"},
		clc("systemd: {units: [{name: a.service, contents: \"[hunter2\"}]}"): {names: "additionalConfig"},
		clc("a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100)):     {names: "64 levels"},
		clc("storage: {files: [{path: /a, filesystem: oem}]}"):               {"no form in Ignition 3", v3},

		"{format: ignition, ignition: {containerLinuxConfig: {strict: true, additionalConfig: 'a: hunter2'}}}": {names: "unrecognized key"},
	} {
		t.Run(spec, func(t *testing.T) {
			in := buildInput(t, payload.WorkerJoin, spec, c.annotations...)
			rejections := payload.Validate(in.Spec, in.Options, field.NewPath("spec"))
			if len(rejections) == 0 {
				t.Fatal("Validate accepts it")
			}
			for _, message := range []string{expectProblem(t, in).Message, rejections.ToAggregate().Error()} {
				if !strings.Contains(message, c.names) || strings.Contains(message, private) {
					t.Errorf("got %q, expected it to name %q and quote no content", message, c.names)
				}
			}
		})
	}
}

func TestAProblemNamesItsCause(t *testing.T) {
	const file = "files: [{path: /a, " + fromData + "}]"
	modules := []string{"cloud-config-from", "secret/data/k"}
	data := func(value string) func(*payload.Input) {
		return func(in *payload.Input) { in.Sources[newSecretSource("data")] = map[string][]byte{"k": []byte(value)} }
	}
	aliases := []string{"a0: &a0 [x, x, x, x, x, x, x, x, x]"}
	for i := '1'; i <= '9'; i++ {
		aliases = append(aliases, "a"+string(i)+": &a"+string(i)+" ["+strings.Repeat("*a"+string(i-1)+",", 9)+"]")
	}
	for description, c := range map[string]struct {
		spec        string
		annotations []string
		change      func(*payload.Input)
		reason      payload.Reason
		names       string
	}{
		"no Secret":    {file, nil, nil, payload.MissingSource, "Secret data does not exist"},
		"no key":       {file, nil, func(in *payload.Input) { in.Sources[newSecretSource("data")] = nil }, payload.MissingSource, `no key "k"`},
		"no ConfigMap": {"", []string{"files-from", "[{path: /a, configMap: {name: c, key: k}}]"}, nil, payload.MissingSource, "ConfigMap c"},
		"no version":   {"", nil, func(in *payload.Input) { in.KubernetesVersion = "" }, payload.UnsupportedVersion, "no Kubernetes version"},
		"old version":  {"", nil, func(in *payload.Input) { in.KubernetesVersion = "v1.21.9" }, payload.UnsupportedVersion, "v1.22.0"},
		"no endpoint":  {"", nil, func(in *payload.Input) { in.Cluster.Endpoint = "" }, payload.MissingEndpoint, "Cluster demo"},
		"a CA that is no certificate": {"", nil, func(in *payload.Input) {
			in.Sources[newSecretSource("demo-ca")] = map[string][]byte{"tls.crt": []byte(private)}
		}, payload.MissingCertificate, "demo-ca"},
		"a worker with controlPlane": {"joinConfiguration: {controlPlane: {}}", nil, nil, payload.InvalidSpec, "controlPlane"},
		"over a Secret's size":       {file, nil, data(strings.Repeat("x", 1<<20)), payload.TooLarge, "/a (1048577 bytes)"},
		"over max-size":              {file, []string{"max-size", "16Ki"}, data(strings.Repeat("x", 16<<10)), payload.TooLarge, "over the 16384"},
		"a gzip bomb": {"files: [{path: /a, encoding: gzip, " + fromData + "}]", nil,
			data(strings.Repeat(string(plan.Gzip(make([]byte, 1<<20))), 100)), payload.TooLarge, "32 MiB"},
		"a module that clashes":    {"", modules, data("runcmd: [hunter2]"), payload.InvalidSpec, `"runcmd"`},
		"modules that are no YAML": {"", modules, data("a: b\nc: *hunter2\n"), payload.InvalidSpec, "not valid YAML"},
		"aliases that explode":     {"", modules, data(strings.Join(aliases, "\n")), payload.InvalidSpec, "100000 values"},
		"an alias of itself":       {"", modules, data("a: &a [*a]"), payload.InvalidSpec, "64 levels"},
	} {
		t.Run(description, func(t *testing.T) {
			in := buildInput(t, payload.WorkerJoin, c.spec, c.annotations...)
			if c.change != nil {
				c.change(&in)
			}
			if actual := expectProblem(t, in); actual.Reason != c.reason || !strings.Contains(actual.Message, c.names) || strings.Contains(actual.Message, private) {
				t.Errorf("got %s: %s", actual.Reason, actual.Message)
			}
		})
	}
}

func TestAMissingCertificateIsReportedOnlyWhenAllElseIsValid(t *testing.T) {
	for maxSize, expected := range map[string]payload.Reason{"16Ki": payload.MissingCertificate, "6Ki": payload.TooLarge} {
		in := buildInput(t, payload.Init, "", "max-size", maxSize)
		in.Sources = nil
		if actual := expectProblem(t, in); actual.Reason != expected {
			t.Errorf("with max-size %s, got %s: %s", maxSize, actual.Reason, actual.Message)
		}
	}
}

func TestOnlyAJoiningControlPlaneNeedsTheCAsKey(t *testing.T) {
	for _, role := range roles {
		in := buildInput(t, role, "")
		delete(in.Sources[newSecretSource("demo-ca")], "tls.key")
		rendered, err := payload.Render(in)
		if (err != nil) != (role == payload.ControlPlaneJoin) || bytes.Contains(rendered.Data, []byte("pki/ca.key")) {
			t.Errorf("%s: got %v", role, err)
		}
	}
}
