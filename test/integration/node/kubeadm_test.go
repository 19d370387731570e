package node

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestKubeadmAcceptsItsConfiguration(t *testing.T) {
	t.Parallel()
	requireNamespaces(t)
	s := harness.Shared(t).Sandbox(t)
	s.StartBootstream()

	for _, release := range []struct{ kubeadm, version, api string }{
		{"kubeadm-v1beta3", "v1.30.3", "kubeadm.k8s.io/v1beta3"},
		{"kubeadm", harness.KubernetesVersion, "kubeadm.k8s.io/v1beta4"},
	} {
		options := harness.NodeOptions{Version: release.version, Spec: readSpec(t, "every-section")}
		grown := s.Cluster(harness.ClusterOptions{Initialized: true})
		var payloads [][]byte
		for _, node := range []*harness.Node{s.Cluster(harness.ClusterOptions{}).ControlPlane(options), grown.ControlPlane(options), grown.Worker(options)} {
			payloads = append(payloads, node.WaitReady().Data["value"])
		}
		paths := []string{"/run/kubeadm/kubeadm.yaml", "/run/kubeadm/kubeadm-join-config.yaml", "/run/kubeadm/kubeadm-join-config.yaml"}

		// On a machine, because kubeadm looks at routes and sockets while it fills in defaults.
		harness.Tool(t, release.kubeadm)
		m := startMachine(t, "validator")
		connect(m)
		validate := "cat >/run/config.yaml; " + release.kubeadm + " config validate --config /run/config.yaml"
		for i, seen := range harness.CloudInit(t, payloads...) {
			file := seen.File(paths[i])
			if file == nil || !strings.Contains(string(file.Content), "apiVersion: "+release.api) {
				t.Fatalf("%s has no %s at %s: %s", release.version, release.api, paths[i], seen.Error)
			}
			if output, err := m.try(file.Content, validate); err != nil {
				t.Errorf("kubeadm %s refuses payload %d: %s", release.version, i, output)
			}
			if _, err := m.try(append(file.Content, "\nmisspelt: true\n"...), validate); err == nil {
				t.Errorf("kubeadm %s accepts an unknown field too, so this shows nothing", release.version)
			}
		}
	}
}
