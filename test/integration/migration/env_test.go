package migration_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/hack/release"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// testEnv is a management cluster with no bootstrap provider, and an operator's shell.
type testEnv struct {
	*harness.Sandbox
	t       *testing.T
	dir     string
	environ []string
	network *network
	pods    map[string]*pod
}

func newTestEnv(t *testing.T) *testEnv {
	t.Helper()
	s := &testEnv{t: t, dir: t.TempDir(), network: newNetwork(t), pods: map[string]*pod{}}
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true, Management: func(e *envtest.Environment) {
		e.CRDs = slices.DeleteFunc(e.CRDs, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
			return !slices.Contains([]string{"Cluster", "Machine", "MachineSet", "MachinePool"}, crd.Spec.Names.Kind)
		})
		e.CRDs = append(e.CRDs, certManagerCRD("Certificate"), certManagerCRD("Issuer"))
		e.ControlPlane.APIServer.Configure().Set("egress-selector-config-file", s.network.configFile)
	}})
	s.Sandbox = env.Sandbox(t)
	env.Management.StartControllerManager(t, "namespace", "garbagecollector")
	harness.Must(t, release.CopyManifests(t.Context(), harness.Root(t), filepath.Join(s.dir, "deploy", "k8s")))

	bin := t.TempDir()
	for name, path := range map[string]string{"kubectl": harness.Tool(t, "kubectl"), "clusterctl": harness.Tool(t, "clusterctl"), "bootstream": harness.Binary(t)} {
		harness.Must(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	s.environ = []string{
		"PATH=" + bin, "HOME=" + s.dir, "KUBECONFIG=" + env.Management.Admin.KubeconfigFile(t),
		"CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GORACE=atexit_sleep_ms=0",
	}
	s.publishUpstream()
	return s
}

// publishUpstream builds upstream's release from its source, where clusterctl finds it without a network.
func (s *testEnv) publishUpstream() {
	source := harness.ClusterAPIDir(s.t)
	components, err := release.Kustomize(filepath.Join(source, "bootstrap", "kubeadm", "config", "default"))
	harness.Must(s.t, err)
	metadata, err := os.ReadFile(filepath.Join(source, "metadata.yaml"))
	harness.Must(s.t, err)
	dir := filepath.Join(s.dir, "bootstrap-kubeadm", filepath.Base(source)[len("cluster-api@"):])
	writeFile(s.t, filepath.Join(dir, "bootstrap-components.yaml"), string(components))
	writeFile(s.t, filepath.Join(dir, "metadata.yaml"), string(metadata))
	writeFile(s.t, filepath.Join(s.dir, ".config", "cluster-api", "clusterctl.yaml"),
		fmt.Sprintf("providers: [{name: kubeadm, type: BootstrapProvider, url: %q}]\n", filepath.Join(dir, "bootstrap-components.yaml")))
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
}

// certManagerCRD lets the manifests be applied. [site.quietPeriod] does cert-manager's work.
func certManagerCRD(kind string) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		Name: plural + ".cert-manager.io",
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "cert-manager.io", Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

func (s *testEnv) shell(line string) harness.Outcome {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), "sh", "-c", line)
	command.Dir, command.Env = s.dir, s.environ
	defer func(start time.Time) { s.t.Logf("%v: %s", time.Since(start).Round(time.Millisecond), line) }(time.Now())
	return harness.Execute(s.t, command)
}

// documentedSteps returns the lines of each sh block in a section of docs/migration.md.
func documentedSteps(t *testing.T, heading string) [][]string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "migration.md"))
	harness.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var steps [][]string
	for _, rest := range strings.Split(section, "```sh\n")[1:] {
		block, _, _ := strings.Cut(rest, "\n```")
		steps = append(steps, strings.Split(block, "\n"))
	}
	if len(steps) != 4 {
		t.Fatalf("%q has %d steps, and this test knows four", heading, len(steps))
	}
	return steps
}
