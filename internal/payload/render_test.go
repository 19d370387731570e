package payload_test

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/payload"
)

func TestDocumentContent(t *testing.T) {
	const fileDiscovery = "joinConfiguration: {discovery: {file: {kubeConfigPath: /d.conf, kubeConfig: {user: {exec: {command: login}}}}}}"
	const external = "clusterConfiguration: {etcd: {external: {endpoints: [e], caFile: /e/ca, certFile: /e/crt, keyFile: /e/key}}}"
	for description, c := range map[string]struct {
		role            payload.Role
		spec            string
		annotations     []string
		present, absent string
	}{
		"the uninitialized taint for a worker, and no certificate": {payload.WorkerJoin, "", nil, "node.cluster.x-k8s.io/uninitialized", "BEGIN"},
		"controlPlane for a control plane, and no taint":           {payload.ControlPlaneJoin, "", nil, "controlPlane:", "uninitialized"},
		"the Cluster's endpoint for an init, and no token":         {payload.Init, "", nil, "controlPlaneEndpoint: " + endpoint, token},
		"a user's own token":                    {payload.WorkerJoin, "joinConfiguration: {discovery: {bootstrapToken: {token: userss.0123456789abcdef}}}", nil, "token: userss.", token},
		"a kubeconfig for file discovery":       {payload.WorkerJoin, fileDiscovery, nil, "server: https://" + endpoint, token},
		"external etcd's client key":            {payload.Init, external, nil, "path: /e/key", "pki/etcd"},
		"a password without its line break":     {payload.WorkerJoin, "users: [{name: a, passwdFrom: {secret: {name: data, key: k}}}]", nil, "passwd: hunter2\n", ""},
		"no sudo rule for sudo: false":          {payload.WorkerJoin, "users: [{name: a, sudo: 'false'}]", nil, "sudo: false\n", ""},
		"a file from a ConfigMap":               {payload.WorkerJoin, "", []string{"files-from", "{path: /a, permissions: 0600, configMap: {name: c, key: k}}"}, "\"0600\"\n    content: |\n      mapped\n", ""},
		"the control plane's version":           {payload.WorkerJoin, "files: [{path: /a, contentFormat: Template, content: '{{.controlPlane.version}}'}]", nil, " v1.35.0\n", "{{"},
		"no Jinja header if Jinja is off":       {payload.WorkerJoin, "preKubeadmCommands: ['a {{ b }}']", []string{"jinja", "false"}, "- a {{ b }}\n", "## template"},
		"a chmod for bits that Ignition leaves": {payload.WorkerJoin, "{format: ignition, files: [{path: /a, permissions: '4755'}]}", nil, "chmod%204755", ""},
	} {
		t.Run(description, func(t *testing.T) {
			in := buildInput(t, c.role, c.spec, c.annotations...)
			in.Cluster.ControlPlaneVersion = "1.35"
			in.Sources[newSecretSource("data")] = map[string][]byte{"k": []byte(private + "\n")}
			in.Sources[newSecretSource("demo-apiserver-etcd-client")] = in.Sources[newSecretSource("demo-ca")]
			in.Sources[payload.Source{Kind: payload.ConfigMap, Name: "c"}] = map[string][]byte{"k": []byte("mapped")}
			spec := in.Spec.DeepCopy()
			data := render(t, in)
			if !strings.Contains(string(data), c.present) || c.absent != "" && strings.Contains(string(data), c.absent) {
				t.Errorf("expected %q and not %q in\n%s", c.present, c.absent, data)
			}
			if !reflect.DeepEqual(spec, in.Spec) || !bytes.Equal(data, render(t, in)) {
				t.Error("rendering changed the spec, or gave other bytes the second time")
			}
		})
	}
}

func TestKubeadmsAPIFollowsTheKubernetesVersion(t *testing.T) {
	for version, expected := range map[string]string{"v1.22.0": "v1beta3", "1.30.9": "v1beta3", "v1.31.0-rc.1": "v1beta4"} {
		in := buildInput(t, payload.Init, "")
		in.KubernetesVersion = version
		if actual := bytes.Count(render(t, in), []byte("apiVersion: kubeadm.k8s.io/"+expected)); actual != 2 {
			t.Errorf("%s gave %d documents of %s", version, actual, expected)
		}
	}
}

func TestReferencesAreSortedAndUnique(t *testing.T) {
	in := buildInput(t, payload.WorkerJoin, "{files: [{path: /a, "+fromData+"}, {path: /b}], users: [{name: a, passwdFrom: {secret: {name: data, key: p}}}]}",
		"files-from", "[{path: /c, configMap: {name: z, key: k}}]", "cloud-config-from", "secret/apt/k")
	expected := []payload.Source{{Kind: payload.ConfigMap, Name: "z"}, newSecretSource("apt"), newSecretSource("data"), newSecretSource("demo-ca")}
	if actual := payload.References(in.Role, in.Spec, in.Options, "demo"); !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}
