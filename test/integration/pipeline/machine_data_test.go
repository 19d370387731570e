package pipeline_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestAMachinesDataNeverChanges(t *testing.T) {
	s := startSandbox(t)
	source := newSecret("extra", "text", "first")
	s.Create(source)
	worker := s.Cluster(initialized).Worker(withFileFrom("extra", "text"))
	published := worker.WaitReady()

	s.Update(source, func() { source.Data["text"] = []byte("second") })
	s.Update(worker.Machine, func() { worker.Machine.Spec.Version = "v1.35.0" })
	s.Update(worker.Config, func() {
		worker.Config.Spec.PreKubeadmCommands = []string{"echo edited"}
		worker.Config.Annotations = map[string]string{annotation.Prefix + "typo": "true"}
	})
	harness.MustContain(t, worker.WaitCondition(conditions.DegradedCondition, metav1.ConditionTrue, string(conditions.InvalidAnnotation)).Message, "typo")
	assertConsistently(t, quietPeriod, "the Secret to stay as it is", func() bool { return worker.Secret().ResourceVersion == published.ResourceVersion })
	worker.WaitReady()
}

func TestAMachinesDeletedSecretIsRestoredOnlyWithTheSameBytes(t *testing.T) {
	s := newSandbox(t)
	bootstream := s.StartBootstream()
	source := newSecret("extra", "text", "first")
	s.Create(source)
	cluster := s.Cluster(harness.ClusterOptions{})
	first := cluster.ControlPlane(withFileFrom("extra", "text"))
	first.WaitReady()
	cluster.Initialize()
	nodes := map[*harness.Node]string{first: getData(first.Secret())}
	worker := cluster.Worker(withFileFrom("extra", "text"))
	nodes[worker] = getData(worker.WaitReady())

	// The watcher sees none of this, so it has only the status to go by.
	bootstream.Kill()
	s.Update(source, func() { source.Data["text"] = []byte("second") })
	for n := range nodes {
		s.Delete(n.Secret())
	}
	bootstream.Restart().WaitReady()
	for n := range nodes {
		waitBlocked(t, n, conditions.DataLost, n.Config.Name, n.Machine.Name)
		if n.Secret() != nil {
			t.Errorf("%s was given other data", n.Config.Name)
		}
	}

	s.Update(source, func() { source.Data["text"] = []byte("first") })
	for n, published := range nodes {
		if getData(n.WaitReady()) != published {
			t.Errorf("%s was given other data", n.Config.Name)
		}
	}
	mustAuthenticate(t, s, getToken(worker.Secret()))
}

func TestAJoinedMachinesDeletedSecretStaysDeleted(t *testing.T) {
	s := startSandbox(t)
	worker := s.Cluster(initialized).Worker()
	published := worker.WaitReady()
	worker.Join()
	waitUntilIdle(t, s)
	s.Delete(published)
	assertConsistently(t, quietPeriod, "no Secret, and a Ready config", func() bool { return worker.Secret() == nil && harness.IsReady(worker.Refresh()) })
}

func TestTheTokenOfAMachineWhoseSecretIsLostStaysValid(t *testing.T) {
	s := startWithShortTTL(t)
	worker := s.Cluster(initialized).Worker()
	published := worker.WaitReady()
	waitFreshToken(t, worker)
	s.Update(worker.Config, func() { worker.Config.Spec = withCommand("echo edited").Spec })
	waitUntil(t, "the edit to be seen", func() bool { return worker.Refresh().Status.ObservedGeneration == 2 })
	s.Delete(published)
	waitBlocked(t, worker, conditions.DataLost)
	assertConsistently(t, ttl*3/2, "the token to exist", func() bool { return s.Workload.TokenSecret(t, getToken(published)) != nil })
	mustAuthenticate(t, s, getToken(published))
}

func TestATokenThatWasDeletedWithItsSecretUnseenDoesNotComeBack(t *testing.T) {
	s := newSandbox(t)
	bootstream := s.StartBootstream(shortTTL)
	worker := s.Cluster(initialized).Worker()
	published := worker.WaitReady()
	time.Sleep(ttl) // Only the Secret knows an expiry later than the first.
	waitFreshToken(t, worker)

	bootstream.Kill()
	revoke(t, s, getToken(published))
	s.Delete(published)
	bootstream.Restart().WaitReady()
	waitBlocked(t, worker, conditions.DataLost, "may have been revoked", worker.Machine.Name)
	if worker.Secret() != nil || len(listTokens(t, s, worker)) > 0 {
		t.Error("the Secret or its token is back")
	}
}

func TestAMachineThatHasANodeButNeverHadDataGetsIt(t *testing.T) {
	s := startSandbox(t)
	worker := s.Cluster(initialized).Owner(harness.Worker)
	worker.Join()
	waitUntilIdle(t, s)
	s.Create(worker.Config)
	harness.MustContain(t, getData(worker.WaitReady()), "kubeadm join")
}
