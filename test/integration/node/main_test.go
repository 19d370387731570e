// Package node boots machines from the Secrets that bootstream writes. cloud-init,
// kubeadm, etcd and the control plane are real; systemd and the kubelet are stand-ins.
package node

import (
	"os"
	"path/filepath"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const successFile = "/run/cluster-api/bootstrap-success.complete"

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "kubelet" {
		runKubelet()
	}
	if len(os.Args) == 3 && os.Args[1] == "relay" {
		runRelay(os.Args[2])
	}
	harness.Main(m)
}

func readSpec(t *testing.T, name string) bootstrapv1.KubeadmConfigSpec {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	harness.Must(t, err)
	var spec bootstrapv1.KubeadmConfigSpec
	harness.Must(t, yaml.UnmarshalStrict(data, &spec))
	return spec
}
