package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/cli/check"
	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	example = "examples/cluster.yaml"
	config  = "---\napiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KubeadmConfig\n"
)

func TestOnePayloadIsPrintedExactlyAndSeveralAreLabelled(t *testing.T) {
	t.Parallel()
	results := harness.Decode[[]offline.Result](t, bootstream(t, "", "render", example, "-o", "json").Expect(t, 0))
	if len(results) != 2 {
		t.Fatalf("got %d payloads", len(results))
	}
	for name, expected := range map[string]string{
		"example-control-plane":                 string(results[0].Binary),
		"KubeadmConfigTemplate/example-workers": results[1].Value,
	} {
		if actual := bootstream(t, "", "render", example, "--name", name).Expect(t, 0); actual.Stdout != expected || actual.Stderr != "" {
			t.Errorf("%s: got %q and %q, expected %q alone", name, actual.Stdout, actual.Stderr, expected)
		}
	}
	bootstream(t, "", "render", example).Expect(t, 0, results[1].Value,
		"--- # KubeadmControlPlane/example-control-plane for Cluster/example: Init, v1.34.3",
		"--- # KubeadmConfigTemplate/example-workers for MachineDeployment/example-workers: WorkerJoin, v1.34.3")
}

func TestExitStatus(t *testing.T) {
	t.Parallel()
	const sound, faulty = config + "metadata: {name: sound}\n", config + "metadata: {name: faulty}\nspec: {files: 1}\n"
	for name, test := range map[string]struct {
		stdin, args string
		status      int
		expected    []string
	}{
		"the example is clean":            {"", "check " + example, 0, []string{"3 payloads, 0 errors, 0 warnings"}},
		"a warning passes":                {"kind: Secret", "check", 0, []string{"0 errors, 1 warning"}},
		"check fails on empty input":      {"", "check", 1, []string{"error: stdin: contains no Kubernetes object"}},
		"check fails on one empty input":  {"# none\n---\n", "check - " + example, 1, []string{"stdin: contains no", "3 payloads"}},
		"render fails on one empty input": {"", "render - " + example, 1, []string{"stdin: contains no"}},
		"check fails on a duplicate":      {sound + sound + "spec: {format: ignition}", "check", 1, []string{"KubeadmConfig/sound", "stdin:2 and stdin:6"}},
		"render fails on a duplicate":     {sound + sound + "spec: {format: ignition}", "render", 1, []string{"stdin:2 and stdin:6"}},
		"a file named twice counts once":  {"", "check " + example + " ./" + example, 0, []string{"3 payloads, 0 errors"}},
		"an error fails":                  {sound + faulty, "check -", 1, []string{"error: stdin:6: KubeadmConfig/faulty: spec.files: must be a list"}},
		"check goes on past a lost file":  {"", "check absent.yaml " + example, 1, []string{"absent.yaml: no such file", "3 payloads"}},
		"render goes on past a fault":     {sound + faulty, "render", 1, []string{"--- # KubeadmConfig/sound", "error: stdin: KubeadmConfig/faulty"}},
		"there is nothing to render":      {"kind: Secret", "render", 1, []string{"the input has no KubeadmConfig"}},
		"a kind is mistyped":              {sound + "---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: cluster}", "render", 1, []string{"did you mean Cluster?"}},
		"nothing has the name":            {sound, "render --name other", 1, []string{`named "other"`}},
		"a role is misspelt":              {sound, "render --role master", 1, []string{"--role must be"}},
		"flags fill in the rest": {
			sound, "render --role init --kubernetes-version v1.30.3 --cluster-name blue --endpoint a.test:1", 0,
			[]string{"kubeadm.k8s.io/v1beta3", "clusterName: blue", "controlPlaneEndpoint: a.test:1"},
		},
		"an outranked flag is pointed out": {"", "render --cluster-name blue " + example, 0, []string{"--cluster-name does not apply"}},
	} {
		t.Run(name, func(t *testing.T) {
			bootstream(t, test.stdin, strings.Fields(test.args)...).Expect(t, test.status, test.expected...)
		})
	}
}

func TestProvidersTemplatesRenderAndPass(t *testing.T) {
	t.Parallel()
	for _, file := range sharedFiles(t, "templates", "*.yaml") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			clean := bootstream(t, "", "render", "-o", "json", file).Expect(t, 0)
			results := harness.Decode[[]offline.Result](t, clean)
			for _, result := range results {
				if result.Owner == "" || !strings.Contains(result.Value, "kubeadm") {
					t.Errorf("%s has the owner %q and %d bytes", result.Object, result.Owner, len(result.Value))
				}
			}
			report := harness.Decode[check.Report](t, bootstream(t, "", "check", "-o", "json", file).Expect(t, 0))
			if len(results) < 2 || len(report.Payloads) != len(results)+1 {
				t.Errorf("render gave %d payloads, and check %d", len(results), len(report.Payloads))
			}

			data, err := os.ReadFile(file)
			harness.Must(t, err)
			saved := "\ufeff" + strings.ReplaceAll("# Saved on Windows\n---\n"+string(data)+"\n---\n", "\n", "\r\n")
			if bootstream(t, saved, "render", "-o", "json").Stdout != strings.ReplaceAll(clean.Stdout, file, "stdin") {
				t.Error("with a byte order mark and CRLF the payloads differ")
			}
		})
	}
}

func TestCheckFindsNoErrorInTheCorpus(t *testing.T) {
	t.Parallel()
	// Providers reuse each other's names, so each is a set of its own.
	filesByProvider := map[string][]string{}
	for _, file := range sharedFiles(t, "corpus", "*", "*.yaml") {
		filesByProvider[filepath.Dir(file)] = append(filesByProvider[filepath.Dir(file)], file)
	}
	for provider, files := range filesByProvider {
		report := harness.Decode[check.Report](t, bootstream(t, "", append([]string{"check", "-o", "json"}, files...)...).Expect(t, 0))
		if len(report.Payloads) != len(files) {
			t.Errorf("%s: %d files gave %d payloads", provider, len(files), len(report.Payloads))
		}
	}
}
