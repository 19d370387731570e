package commands_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestHistoryShowsAMachinesLifecycleAfterItIsDeleted(t *testing.T) {
	s, terminal := newSandbox(t)
	bootstream := runLocally(t, s, terminal)
	cluster := s.Cluster(harness.ClusterOptions{Name: "prod", NoInfrastructure: true, NoCertificates: true})
	first, worker := cluster.ControlPlane(named("first.example")), cluster.Worker(named("worker"))
	first.WaitCondition("Blocked", metav1.ConditionTrue, "WaitingForClusterInfrastructure")
	cluster.ProvisionInfrastructure()
	first.WaitReady()
	worker.WaitCondition("Blocked", metav1.ConditionTrue, "WaitingForControlPlane")
	cluster.Initialize()
	token := harness.TokenIn(worker.WaitReady().Data["value"])
	first.Join()
	waitFor(t, terminal, "history first.example", "Joined")
	s.Delete(first.Machine, first.Config)

	out := waitFor(t, terminal, "history first.example-owner", "Deleted", "Deleted")
	assertContains(t, out,
		`KubeadmConfig \S+/first.example of Machine first.example-owner in Cluster prod`,
		`Observed +KubeadmConfig first.example, created`,
		`Waiting +Waiting for the infrastructure of Cluster prod`,
		`LockTaken +Took the init lock`, `changed Cluster infrastructure provisioned: false -> true`,
		`\dm?s +<?\d+m?s +Applied .*reated the Secret with Init data`,
		`Joined +The node of Machine first.example-owner joined`)
	// Where keys take over a second to generate, that is spread over several reconciles.
	assertContains(t, out, `LockTaken .*[gG]enerated certificates`, `Machine first.example-owner was deleted`)
	assertNotContains(t, out, "Gap", "\x1b")
	assertContains(t, terminal.Output("history", "-l", "cluster.x-k8s.io/cluster-name=prod"),
		`KubeadmConfig \S+/worker`, `Waiting for the control plane`, `Applied +Created token `+token[:6]+`, created the Secret with WorkerJoin data`)
	assertContains(t, terminal.Output("history", "machine/worker-owner", "-A", "-o", "yaml"), `type: Applied`)
	mustFail(t, terminal, "history machinepool/worker", "the event log, which reaches back to .*, holds nothing of machinepool/worker")
	mustFail(t, terminal, "history *", "is not the name of")
	mustFail(t, terminal, "history worker -n *", "is not the name of a namespace")

	// A killed run leaves its socket behind, and its successor notes no milestone twice.
	worker.Join()
	waitFor(t, terminal, "history worker", "Joined")
	bootstream.Kill()
	// The command goes on to look for a deployed watcher, which another test may have set up.
	mustFail(t, terminal, "history worker", "found no bootstream|no watcher in namespace|holds nothing")
	bootstream.Restart().WaitReady()
	worker.SetPaused(true)
	waitFor(t, terminal, "history worker", "Joined", "Gap +The watcher restarted", "Paused", "changed paused: false -> true")
	if joins := listEvents(t, terminal, "worker", history.Joined); len(joins) != 1 {
		t.Errorf("the node joined %d times", len(joins))
	}
}

func TestRotationsDoNotPushChangesOutAndWhatIsLostShowsAsAGap(t *testing.T) {
	s, terminal := newSandbox(t)
	pool := s.Cluster(initialized).Pool(named("pool"))
	pool.Join()
	runLocally(t, s, terminal, "--bootstrap-token-ttl=2s", "--history-passes=2")
	pool.WaitReady()
	for range 3 {
		waitForRotation(t, pool)
	}
	waitFor(t, terminal, "history pool",
		`Applied +Created token`, `Gap +The log lacks \d+ pass`, `TokenRotated .*reated token \w{6}.* \(2 times since`)

	// Without the key, nothing that it encrypted can be read.
	key := &corev1.Secret{Namespace: s.Namespace, Name: keyring.SecretName}
	s.Update(key, func() { key.Data = keyring.NewSecret(s.Namespace).Data })
	waitFor(t, terminal, "history pool", `Gap +\d+ messages of the log cannot be read: encrypted under an installation key that is gone`, `TokenRotated`)
}
