package payload_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/cli/migration/normalize"
	"github.com/bootstream/bootstream/internal/payload"
)

// goldenCase is an input whose payload, as commit 0f65daf rendered it, is in testdata/0f65daf. Never regenerate those files.
type goldenCase struct {
	spec        string
	annotations []string
	// sameBytes is true if the current encoder must give the same document.
	sameBytes bool
}

const (
	goldenJinja = `
files:
- {path: /a, content: "{% for i in [1, 2] -%}\n {{ i | string }} {# note #}\n{% endfor %}"}
- {path: /b, content: "{% if a %}\nb\n{% endif %}\n\n"}
- {path: /c, content: "${#a} {{ v1[\"region\"] }}\r\n{% raw %}{{ v1[\"region\"] }}{% endraw %}\n"}
- {path: /d, content: "{{ keys | indent(8) }}\n{% set x %}a\n{% endset %}{{ x }}"}
preKubeadmCommands: ["{% if a %}", "echo {{ v1.local_hostname | lower }}", "{% endif %}"]
joinConfiguration: {nodeRegistration: {name: '{{ ds.meta_data.local_hostname.split(".")[0] }}'}}`
	goldenPlaceholder = `{format: ignition, files: [{path: /a, content: "a:\n  b: \"$${METAL_HOSTNAME}\"\n  c: [\"<\", \">\", \"&\"]\n"}]}`
)

var goldenCases = map[string]goldenCase{
	"plain":   {`{preKubeadmCommands: ["a\nb\n\n", "no"], users: [{name: a}], files: [{path: /a, content: "a \r\n"}]}`, nil, true},
	"lookups": {`{preKubeadmCommands: ["echo {{ v1.local_hostname }}"], joinConfiguration: {nodeRegistration: {name: '{{ ds.meta_data["local_hostname"] }}'}}}`, nil, true},

	"jinja":              {goldenJinja, nil, false},
	"jinja-gzip":         {goldenJinja, []string{"compression", "gzip"}, false},
	"jinja-fail-fast":    {goldenJinja, []string{"fail-fast", "true"}, false},
	"jinja-disabled":     {goldenJinja, []string{"jinja", "false"}, true},
	"jinja-in-discovery": {`joinConfiguration: {discovery: {bootstrapToken: {apiServerEndpoint: "{{ a[\"b\"] }}\e"}}}`, nil, false},
	"jinja-in-kubeconfig": {`joinConfiguration: {discovery: {file: {kubeConfigPath: /d, kubeConfig:
      {cluster: {certificateAuthorityData: YQ==}, user: {exec: {command: "{{ a | lower }}"}}}}}}`, nil, false},
	"false-delimiters":   {`files: [{path: /a, content: "${#a[@]}\n{{.Name}}\n"}]`, nil, false},
	"leading-whitespace": {`files: [{path: /a, content: "  a\nb\n"}]`, []string{"jinja", "false"}, false},
	"fail-fast":          {`{preKubeadmCommands: ["a\n", b], postKubeadmCommands: [c]}`, []string{"fail-fast", "true"}, false},
	"fail-fast-function": {`preKubeadmCommands: ["echo before kubeadm join"]`, []string{"fail-fast", "true"}, false},

	"ignition":                    {`{format: ignition, files: [{path: /a, content: "<<<<<<<<<<<<<<<<<<<<"}]}`, nil, true},
	"ignition-fail-fast":          {`{format: ignition, preKubeadmCommands: [a]}`, []string{"fail-fast", "true"}, true},
	"ignition-placeholder":        {goldenPlaceholder, nil, false},
	"ignition-3-placeholder":      {goldenPlaceholder, []string{"ignition-version", "3"}, false},
	"ignition-3-placeholder-gzip": {goldenPlaceholder, []string{"ignition-version", "3", "compression", "gzip"}, false},
}

func (c goldenCase) buildInput(t *testing.T) payload.Input {
	t.Helper()
	in := buildInput(t, payload.WorkerJoin, c.spec, c.annotations...)
	if discovery := &in.Spec.JoinConfiguration.Discovery; !discovery.File.IsDefined() {
		discovery.BootstrapToken.CACertHashes = []string{"sha256:" + strings.Repeat("0", 64)}
	}
	return in
}

func forEachGoldenPayload(t *testing.T, check func(t *testing.T, c goldenCase, golden []byte)) {
	t.Helper()
	for name, c := range goldenCases {
		t.Run(name, func(t *testing.T) {
			golden, err := os.ReadFile(filepath.Join("testdata", "0f65daf", name+".golden"))
			if err != nil {
				t.Fatal(err)
			}
			check(t, c, golden)
		})
	}
}

func TestAnEarlierReleasesPayloadIsEquivalentToThePresentOne(t *testing.T) {
	forEachGoldenPayload(t, func(t *testing.T, c goldenCase, golden []byte) {
		in := c.buildInput(t)
		rendered := render(t, in)
		if bytes.Equal(golden, rendered) != c.sameBytes {
			t.Errorf("expected sameBytes=%v, got\n%s", c.sameBytes, rendered)
		}
		if _, err := payload.ReadJoin(golden); err == nil {
			before, beforeErr := normalize.Read(golden, "/d")
			after, afterErr := normalize.Read(rendered, "/d")
			if differences := normalize.Differences(before, after); beforeErr != nil || afterErr != nil || len(differences) > 0 {
				t.Errorf("diff reports %q, %v, %v", differences, beforeErr, afterErr)
			}
		}
		in.Token = "123456.1234567890123456"
		if rendered := render(t, in); !payload.Equivalent(golden, rendered) {
			t.Errorf("not equivalent:\n%s\n%s", golden, rendered)
		}
	})
}

func TestEveryEditOfAnEarlierReleasesInputIsADifference(t *testing.T) {
	edits := map[string]func(*payload.Input){
		"fail-fast":   func(in *payload.Input) { in.Options.FailFast = !in.Options.FailFast },
		"compression": func(in *payload.Input) { in.Options.Gzip = !in.Options.Gzip },
		"jinja":       func(in *payload.Input) { in.Options.NoJinja = !in.Options.NoJinja },
		"command":     func(in *payload.Input) { in.Spec.PreKubeadmCommands = append(in.Spec.PreKubeadmCommands, "") },
		"verbosity":   func(in *payload.Input) { in.Spec.Verbosity = new(int32(5)) },
		"endpoint":    func(in *payload.Input) { in.Cluster.Endpoint = "10.0.0.2:6443" },
		"version":     func(in *payload.Input) { in.KubernetesVersion = "v1.30.0" },
		"order":       func(in *payload.Input) { slices.Reverse(in.Spec.PreKubeadmCommands) },
		"tlsToken":    func(in *payload.Input) { in.Spec.JoinConfiguration.Discovery.TLSBootstrapToken = token },
		"tag": func(in *payload.Input) {
			registration := &in.Spec.JoinConfiguration.NodeRegistration
			registration.Name = strings.Replace(registration.Name, "local_", "", 1)
		},
		"blank line": func(in *payload.Input) {
			for i, file := range in.Spec.Files {
				in.Spec.Files[i].Content = strings.Replace(file.Content, "{% endif %}\n\n", "{% endif %}\n", 1)
			}
		},
	}
	forEachGoldenPayload(t, func(t *testing.T, c goldenCase, golden []byte) {
		unedited := render(t, c.buildInput(t))
		for name, edit := range edits {
			in := c.buildInput(t)
			edit(&in)
			edited, err := payload.Render(in)
			if err != nil || bytes.Equal(edited.Data, unedited) {
				continue // The edit does not apply to this input.
			}
			if payload.Equivalent(golden, edited.Data) || payload.Equivalent(unedited, edited.Data) {
				t.Errorf("the edit %q is not a difference", name)
			}
		}
	})
}

func TestTheTokenOfEitherEncodingCanBeReadReplacedAndScrubbed(t *testing.T) {
	const newToken = "zzzzzz.0123456789abcdef"
	forEachGoldenPayload(t, func(t *testing.T, c goldenCase, golden []byte) {
		in := c.buildInput(t)
		if discovery := in.Spec.JoinConfiguration.Discovery; discovery.File.IsDefined() || discovery.BootstrapToken.APIServerEndpoint != "" {
			return
		}
		for _, data := range [][]byte{golden, render(t, in)} {
			replaced, err := payload.ReplaceToken(data, token, newToken)
			if join, _ := payload.ReadJoin(replaced); err != nil || join.Token != newToken || join.Endpoint != endpoint {
				t.Fatalf("got %+v, %v", join, err)
			}
			before, _ := payload.Checksum(data, token)
			if after, _ := payload.Checksum(replaced, newToken); before != after || !payload.Equivalent(replaced, render(t, in)) {
				t.Error("replacing the token changed the checksum or the equivalence")
			}
			scrubbed, err := payload.Scrub(data, in.Spec, in.Options)
			if err != nil {
				t.Fatal(err)
			}
			document, _ := payload.Document(scrubbed)
			if join, err := payload.ReadJoin(scrubbed); err != nil || join.Endpoint != endpoint || bytes.Contains(document, []byte(token)) {
				t.Errorf("got %+v, %v from\n%s", join, err, document)
			}
		}
	})
}
