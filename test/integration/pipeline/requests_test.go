package pipeline_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// countRequests counts bootstream's requests to both servers since the last call.
func countRequests(t *testing.T, s *harness.Sandbox) map[string]int {
	t.Helper()
	counts := s.ManagementUser.Requests(t).Counts()
	for request, count := range s.WorkloadUser.Requests(t).Counts() {
		counts["workload: "+request] = count
	}
	return counts
}

// expectRequests checks the exact requests that act causes. On a machine so
// loaded that a reconcile takes seconds the writer rightly adds reads, so act may
// be tried again.
func expectRequests(t *testing.T, s *harness.Sandbox, expected map[string]int, act func()) {
	t.Helper()
	var diff string
	for range 3 {
		waitUntilIdle(t, s)
		act()
		time.Sleep(quietPeriod)
		if diff = cmp.Diff(expected, countRequests(t, s), cmpopts.EquateEmpty()); diff == "" {
			return
		}
	}
	t.Errorf("requests (-want +got):\n%s", diff)
}

func TestANewWorkerCostsThreeWritesAndAPoolFour(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	// The first reads the cluster's CA and kubeconfig, for all that follow.
	cluster.Worker().WaitReady()

	three := map[string]int{"workload: create secrets": 1, "create secrets": 1, "patch kubeadmconfigs/status": 1}
	expectRequests(t, s, three, func() {
		worker := cluster.Worker()
		worker.WaitReady()
		worker.SetDataSecretName(worker.Config.Name)
		worker.Join()
	})
	three["patch machinepools"] = 1
	expectRequests(t, s, three, func() { cluster.Pool().WaitReady() })
}

func TestAMachineThatNamesAnotherSecretKeepsIt(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{NoInfrastructure: true})
	expectRequests(t, s, map[string]int{"patch kubeadmconfigs/status": 1}, func() {
		n := cluster.ControlPlane(harness.NodeOptions{EditMachine: func(m *clusterv1.Machine) { m.Spec.Bootstrap.DataSecretName = new("mine") }})
		if n.WaitReady() != nil || n.Config.Status.DataSecretName != "mine" {
			t.Errorf("the status names Secret %q", n.Config.Status.DataSecretName)
		}
	})
}

func TestARestartWritesNothing(t *testing.T) {
	s := newSandbox(t)
	bootstream := s.StartBootstream()
	cluster, young := s.Cluster(initialized), s.Cluster(harness.ClusterOptions{})
	joined, waiting, broken := cluster.Worker(), young.Worker(), cluster.Worker(withFileFrom("absent", "text"))
	for _, n := range []*harness.Node{joined, cluster.Worker(), cluster.Pool(), young.ControlPlane()} {
		n.WaitReady()
	}
	joined.Join()
	for _, n := range []*harness.Node{waiting, broken, young.ControlPlane()} {
		n.WaitCondition("Ready", "False", "")
	}
	waitUntilIdle(t, s)

	bootstream.Restart().WaitReady()
	time.Sleep(2 * quietPeriod)
	if writes := append(s.ManagementUser.Requests(t), s.WorkloadUser.Requests(t)...).Writes(); len(writes) > 0 {
		t.Errorf("it wrote: %v", writes)
	}
}
