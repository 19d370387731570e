package cli

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestRenderingWhatKubectlPrintsGivesThePublishedData(t *testing.T) {
	t.Parallel()
	s := harness.Shared(t).Sandbox(t)
	s.StartBootstream()
	s.Create(&corev1.Secret{Name: "source", Data: map[string][]byte{"key": {0xff, 0}}})
	spec := bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{
		{Path: "/a", ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: "source", Key: "key"}}},
		{Path: "/b", Content: "{{ .controlPlane.version }}", ContentFormat: "Template"},
	}}
	joining := *spec.DeepCopy()
	joining.JoinConfiguration.SkipPhases = []string{"preflight"}
	young := s.Cluster(harness.ClusterOptions{ControlPlaneVersion: "v1.34.9"})
	grown := s.Cluster(harness.ClusterOptions{ControlPlaneVersion: "v1.34.8", Initialized: true})
	published := map[string]string{}
	for _, node := range []*harness.Node{
		young.ControlPlane(harness.NodeOptions{Spec: spec}),
		grown.ControlPlane(harness.NodeOptions{Spec: joining}),
		grown.Worker(harness.NodeOptions{Spec: spec, Version: "v1.30.3"}),
		grown.Pool(harness.NodeOptions{Spec: spec}),
	} {
		published["KubeadmConfig/"+s.Namespace+"/"+node.Config.Name] = withoutToken(string(node.WaitReady().Data["value"]))
	}

	list, err := exec.CommandContext(t.Context(), harness.Tool(t, "kubectl"), "--kubeconfig", s.ManagementUser.KubeconfigFile(t),
		"--cache-dir", t.TempDir(), "--namespace", s.Namespace, "get", "-o", "yaml",
		"clusters,kubeadmcontrolplanes,machines,machinepools,kubeadmconfigs,secrets").Output()
	harness.Must(t, err)
	rendered := map[string]string{}
	for _, result := range harness.Decode[[]offline.Result](t, bootstream(t, string(list), "render", "-o", "json").Expect(t, 0)) {
		if strings.HasPrefix(result.Object, "KubeadmConfig/") {
			rendered[result.Object] = withoutToken(result.Value)
		}
	}
	if diff := cmp.Diff(published, rendered); diff != "" {
		t.Errorf("published and rendered data differ:\n%s", diff)
	}
}

func withoutToken(data string) string {
	if token := harness.TokenIn([]byte(data)); token != "" {
		return strings.ReplaceAll(data, token, "<token>")
	}
	return data
}
