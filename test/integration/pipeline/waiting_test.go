package pipeline_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestEachWaitCostsNothingAndEndsWithItsCause(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{NoInfrastructure: true, NoEndpoint: true, NoCertificates: true, NoKubeconfig: true})
	options := withFileFrom("extra", "text")
	options.Spec.Users = []bootstrapv1.User{{Name: "ops", PasswdFrom: bootstrapv1.PasswdSource{Secret: bootstrapv1.SecretPasswdSource{Name: "ops", Key: "hash"}}}}
	worker := cluster.Worker(options)

	// The order in which inputs are checked is not a promise, so each is taken away in turn.
	ends := map[conditions.Reason]func(){
		conditions.WaitingForInfrastructure: cluster.ProvisionInfrastructure,
		conditions.WaitingForControlPlane:   cluster.Initialize,
		conditions.WaitingForEndpoint:       func() { cluster.SetEndpoint(harness.Endpoint) },
		conditions.MissingCertificate:       cluster.CreateCertificates,
		"MissingSource":                     func() { s.Create(newSecret("extra", "text", "hello"), newSecret("ops", "hash", "a-hash")) },
		conditions.InvalidKubeconfig:        func() { s.Create(newSecret(cluster.Name+"-kubeconfig", "value", string(s.WorkloadUser.Kubeconfig(t)))) },
	}
	for len(ends) > 0 {
		var reason conditions.Reason
		waitUntil(t, "the next wait", func() bool {
			reason = conditions.GetBlocker(&worker.Refresh().Status).Reason
			return ends[reason] != nil
		})
		// If nothing polls, only the event can end the wait.
		waitUntilIdle(t, s)
		ends[reason]()
		delete(ends, reason)
	}
	harness.MustContain(t, getData(worker.WaitReady()), "hello", "a-hash")
}

// waitUntilIdle waits for an interval in which bootstream makes no request at all.
func waitUntilIdle(t *testing.T, s *harness.Sandbox) {
	t.Helper()
	waitUntil(t, "the requests to stop", func() bool {
		countRequests(t, s)
		time.Sleep(quietPeriod)
		return len(countRequests(t, s)) == 0
	})
}

func TestAChangeThatCannotMatterPublishesNothing(t *testing.T) {
	s := newSandbox(t)
	tap := startWithEventRecorder(t, s)
	cluster := s.Cluster(initialized)
	worker, pool := cluster.Worker(), cluster.Pool()
	worker.WaitReady()
	pool.WaitReady()
	waitUntilIdle(t, s)

	before := len(tap.messages("bootstream."))
	for _, object := range []client.Object{cluster.Cluster, worker.Config, worker.Owner(), pool.Config, pool.Owner()} {
		s.Update(object, func() { object.SetFinalizers([]string{"example.com/irrelevant"}) })
	}
	s.Create(newSecret("unrelated"))
	assertConsistently(t, quietPeriod, "no event", func() bool { return len(tap.messages("bootstream.")) == before })

	s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo relevant").Spec })
	waitUntil(t, "an event", func() bool { return len(tap.messages("bootstream.")) > before })
}

func TestAPausedClusterOrConfigIsLeftAlone(t *testing.T) {
	s := startSandbox(t)
	pausedCluster := s.Cluster(harness.ClusterOptions{Initialized: true, Edit: func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) }})
	inPausedCluster := pausedCluster.Worker()
	pausedItself := s.Cluster(initialized).Worker(harness.NodeOptions{Annotations: map[string]string{clusterv1.PausedAnnotation: ""}})

	for n, resume := range map[*harness.Node]func(bool){inPausedCluster: pausedCluster.SetPaused, pausedItself: pausedItself.SetPaused} {
		n.WaitCondition(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason)
		assertConsistently(t, quietPeriod, "no Secret and no token", func() bool { return n.Secret() == nil && len(listTokens(t, s, n)) == 0 })
		resume(false)
		n.WaitReady()
		n.WaitCondition(clusterv1.PausedCondition, metav1.ConditionFalse, clusterv1.NotPausedReason)
	}
}

func TestAConfigIsReportedUnownedOnlyAfterFiveSeconds(t *testing.T) {
	s := startSandbox(t)
	worker := s.Cluster(initialized).Owner(harness.Worker)
	machine := worker.Config.OwnerReferences
	// As a MachineSet leaves it for a moment.
	worker.Config.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: "set", UID: "1"}}
	created := time.Now()
	s.Create(worker.Config)

	waitBlocked(t, worker, conditions.WaitingForOwner, "bootstrap.configRef")
	if after := time.Since(created); after < 5*time.Second {
		t.Errorf("it was reported after %s", after)
	}
	s.Update(worker.Config, func() { worker.Config.OwnerReferences = machine })
	worker.WaitReady()
}
