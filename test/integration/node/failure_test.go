package node

import (
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// outcome prints what the commands of runOfflineJoin, and the payload, have left behind.
const outcome = "cat /var/log/steps; cd /run/cluster-api; cat bootstrap-success.complete bootstrap-failure 2>/dev/null || true"

// runOfflineJoin has real kubeadm succeed without a cluster, by skipping every phase.
func runOfflineJoin(pre, post string) bootstrapv1.KubeadmConfigSpec {
	return bootstrapv1.KubeadmConfigSpec{
		PreKubeadmCommands:  []string{"echo pre-0 >>/var/log/steps", pre, "echo pre-2 >>/var/log/steps"},
		PostKubeadmCommands: []string{post, "echo post-1 >>/var/log/steps"},
		JoinConfiguration: bootstrapv1.JoinConfiguration{
			NodeRegistration: bootstrapv1.NodeRegistrationOptions{CRISocket: "unix:///run/containerd/containerd.sock"},
			Timeouts:         bootstrapv1.Timeouts{DiscoverySeconds: new(int32(1))},
			SkipPhases: []string{
				"preflight", "control-plane-prepare", "kubelet-start", "etcd-join", "kubelet-wait-bootstrap", "control-plane-join", "wait-control-plane",
			},
		},
	}
}

func TestFailFastStopsABootstrap(t *testing.T) {
	t.Parallel()
	requireNamespaces(t)
	s := harness.Shared(t).Sandbox(t)
	s.StartBootstream()
	cluster := s.Cluster(harness.ClusterOptions{Initialized: true})
	const fails = "sh -c 'exit 7'"
	badJoin := runOfflineJoin("true", "true")
	badJoin.JoinConfiguration.SkipPhases = []string{"preflight"} // So it looks for a cluster, on a machine with no network.

	for name, test := range map[string]struct {
		failFast string
		spec     bootstrapv1.KubeadmConfigSpec
		expected string
	}{
		"without it a failure goes unnoticed": {"false", runOfflineJoin(fails, fails), "pre-0\npre-2\npost-1\nsuccess"},
		"nothing fails":                       {"true", runOfflineJoin("true", "true"), "pre-0\npre-2\npost-1\nsuccess"},
		"a command before kubeadm fails":      {"true", runOfflineJoin(fails, "true"), "pre-0\nstep=preKubeadmCommands[1]\nexit_code=7"},
		"kubeadm fails":                       {"true", badJoin, "pre-0\npre-2\nstep=kubeadm\nexit_code=1"},
		"a command after it fails":            {"true", runOfflineJoin("true", fails), "pre-0\npre-2\nstep=postKubeadmCommands[0]\nexit_code=7"},
	} {
		node := cluster.Worker(harness.NodeOptions{Spec: test.spec, Annotations: map[string]string{annotation.FailFast: test.failFast}})
		data := node.WaitReady().Data["value"]
		t.Run(name, func(t *testing.T) {
			m := startMachine(t, "worker")
			log, _ := m.try(data, "cloud-init.sh")
			if m.expect(outcome, test.expected); t.Failed() {
				t.Log(log)
			}
		})
	}
}
