package payload_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/vincent-petithory/dataurl"

	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/payload/ignition"
	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

func scrub(t *testing.T, data []byte, in payload.Input) []byte {
	t.Helper()
	scrubbed, err := payload.Scrub(data, in.Spec, in.Options)
	if err != nil {
		t.Fatal(err)
	}
	return scrubbed
}

// decodePayload undoes compression and URL escapes, and checks that the document parses.
func decodePayload(t *testing.T, data []byte) string {
	t.Helper()
	if inner, wrapped := ignition.Compressed(data); wrapped {
		data = inner
	}
	var expanded bytes.Buffer
	if _, err := plan.Gunzip(&expanded, data, 1<<20); err == nil {
		data = expanded.Bytes()
	}
	if _, err := yamlnode.Parse(data); err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), dataurl.EscapeString(" "), " ")
}

func TestScrubLeavesNoSecretAndKeepsTheRest(t *testing.T) {
	const spec = `
files: [{path: /inline, content: kept}, {path: /sourced, ` + fromData + `}, {path: /appended, append: true, ` + fromData + `}]
users: [{name: a, passwd: hunter2}]
preKubeadmCommands: [echo command ` + token + `]
`
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			in := buildInput(t, payload.ControlPlaneJoin, spec+form.spec, form.annotations...)
			in.Sources[newSecretSource("data")] = map[string][]byte{"k": []byte(private), "modules": []byte("apt: {proxy: hunter2}")}
			if form.spec == "" {
				in.Options.CloudConfigFrom = buildInput(t, in.Role, "", "cloud-config-from", "secret/data/modules").Options.CloudConfigFrom
			}
			data := render(t, in)
			// The spec has changed since the render, and no longer shows that this file came from a Secret.
			in.Spec.Files[1] = in.Spec.Files[0]
			in.Spec.Files[1].Path = "/sourced"
			scrubbed := scrub(t, data, in)

			text := decodePayload(t, scrubbed)
			for _, leak := range []string{private, token, "PRIVATE KEY", ";base64,", base64.StdEncoding.EncodeToString([]byte(private))} {
				if strings.Contains(text, leak) {
					t.Errorf("%q is left in\n%s", leak, text)
				}
			}
			if !strings.Contains(text, "kept") || !strings.Contains(text, "echo command") {
				t.Errorf("inline content is gone from\n%s", text)
			}
			if join, err := payload.ReadJoin(scrubbed); err != nil || join.Role != in.Role || join.Token != "" || join.Endpoint != endpoint {
				t.Errorf("got %+v, %v", join, err)
			}
			if !bytes.Equal(scrub(t, scrubbed, in), scrubbed) {
				t.Error("scrubbing again changed the data")
			}
		})
	}
}

func TestDataThatIsNotYAMLIsReadAndScrubbed(t *testing.T) {
	// The layout is the kubeadm bootstrap provider's, with the sudo rule that it fails to quote.
	data := []byte(`## template: jinja
#cloud-config

write_files:
-   path: /a
    content: |
      hunter2
      -   path: /run/kubeadm/kubeadm.yaml
-   path: /run/kubeadm/kubeadm-join-config.yaml
    owner: root:root
    content: |
      ---
      discovery:
        bootstrapToken:
          token: ` + token + `
      kind: JoinConfiguration
      
users:
  - sudo: ALL=(ALL) NOPASSWD: ALL
`)
	if join, err := payload.ReadJoin(data); err != nil || join.Role != payload.WorkerJoin || join.Token != token {
		t.Errorf("got %+v, %v", join, err)
	}
	text := decodePayload(t, scrub(t, data, buildInput(t, payload.WorkerJoin, "")))
	if strings.Contains(text, private) || strings.Contains(text, token) || !strings.Contains(text, "JoinConfiguration") {
		t.Errorf("got\n%s", text)
	}
}

func FuzzPublishedData(f *testing.F) {
	for _, form := range forms {
		f.Add(render(f, buildInput(f, payload.WorkerJoin, form.spec, form.annotations...)))
	}
	in := buildInput(f, payload.WorkerJoin, "")
	f.Fuzz(func(t *testing.T, data []byte) {
		if join, err := payload.ReadJoin(scrub(t, data, in)); err == nil && join.Token == token {
			t.Error("the token survived")
		}
	})
}
