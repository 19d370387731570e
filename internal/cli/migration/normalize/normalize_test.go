package normalize

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/payload/cloudconfig"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

const head = "## template: jinja\n#cloud-config\n"

func compare(t *testing.T, published, rendered string) []string {
	t.Helper()
	var payloads [2]Payload
	for i, data := range []string{published, rendered} {
		var err error
		if payloads[i], err = Read([]byte(data), ""); err != nil {
			t.Fatalf("the data %v:\n%s", err, data)
		}
	}
	return Differences(payloads[0], payloads[1])
}

func buildKubeadmFile(config string) string {
	return head + "write_files: [{path: /run/kubeadm/kubeadm.yaml, content: '{kind: K, " + config + " }'}]"
}

func TestDifferencesAreSemantic(t *testing.T) {
	const config = "write_files[/run/kubeadm/kubeadm.yaml].content.K"
	for name, test := range map[string]struct {
		published, rendered string
		expected            []string
	}{
		"layout is none":      {head + "runcmd: ['a']\nntp: {servers: }", head + "runcmd:\n- a", nil},
		"compression is none": {head + "runcmd: [a]", string(plan.Gzip([]byte(head + "runcmd: [a]"))), nil},
		"encoding is none":    {head + "write_files: [{path: /a, encoding: base64, content: YQ==}]", head + "write_files: [{path: /a, content: a}]", nil},
		"order of commands":   {head + "runcmd: [a, b]", head + "runcmd: [b, a]", []string{"runcmd[0]", "runcmd[1]"}},
		"another tag":         {head + `runcmd: ["{{ v1.region }}"]`, head + `runcmd: ["{{ v1.zone }}"]`, []string{"runcmd[0]"}},
		"a tag left as text":  {head + `runcmd: ["{{ v1.zone }}"]`, "#cloud-config\n" + `runcmd: ["{{ v1.zone }}"]`, []string{"runcmd[0]"}},
		"a file gone":         {head + "write_files: [{path: /a}, {path: /b}]", head + "write_files: [{path: /b}]", []string{"write_files[/a]"}},
		"empty taints":        {buildKubeadmFile("taints: []"), buildKubeadmFile("extraArgs: []"), []string{config + ".*"}},
		"a control plane":     {buildKubeadmFile("a: b"), buildKubeadmFile("a: b, controlPlane: {localAPIEndpoint: {} }"), []string{config + ".controlPlane"}},
		"a merged module, whose keys may be secret": {head + "apt: {hidden: a}", head + "apt: {hidden: b}", []string{"apt"}},
		"a key that only looks like an index":       {head + "ntp: {a: b, '[hidden]': c}", head + "ntp: {a: b}", []string{"ntp.*"}},
		"the format":                                {head, `{"ignition":{"version":"2.3.0"}}`, []string{"the format (cloud-config, then Ignition 2.3.0)"}},
	} {
		t.Run(name, func(t *testing.T) {
			if actual := compare(t, test.published, test.rendered); !slices.Equal(actual, test.expected) {
				t.Errorf("got %q, expected %q", actual, test.expected)
			}
		})
	}
}

func TestRenderedDataIsReadableAndEditsAreDetected(t *testing.T) {
	pieces := []string{"a", " ", "\n", "'", `"`, `\`, ": ", " #", "\r", "${#a}", "{{.A}}", "{{ v1.region }}", `{{ ds["a"] | upper }}`, "{% if a %}b{% endif %}", "{% raw %}{{{% endraw %}"}
	random := rand.New(rand.NewPCG(1, 2))
	encode := func(text string) string {
		return string(cloudconfig.New(&plan.Node{Files: []plan.File{{Path: "/a", Content: text + "\n"}}, PreCommands: []string{text}}).Encode(true))
	}
	for range 500 {
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if actual := compare(t, encode(text.String()), encode(text.String()+"x")); !slices.Equal(actual, []string{"runcmd[0]", "write_files[/a].content"}) {
			t.Fatalf("adding to %q made the differences %q", text.String(), actual)
		}
	}
}
