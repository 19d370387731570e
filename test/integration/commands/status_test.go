package commands_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/status"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestStatusSaysWhoWaitsForWhatWhileBootstreamIsDown(t *testing.T) {
	s, terminal := newSandbox(t)
	bootstream := s.StartBootstream()
	rising := s.Cluster(harness.ClusterOptions{Name: "rising"})
	rising.ControlPlane(named("first")).WaitReady()
	rising.ControlPlane(named("second")).WaitCondition("Blocked", metav1.ConditionTrue, "WaitingForInitLock")

	up := s.Cluster(harness.ClusterOptions{Name: "up", Initialized: true})
	booting, joined := up.Worker(named("booting")), up.Worker(named("joined"))
	pool := up.Pool(harness.NodeOptions{Name: "pool", Labels: map[string]string{"tier": "gpu"}})
	broken := up.Worker(harness.NodeOptions{Name: "broken", Spec: bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{fileFrom("/a", "absent", "key")}}})
	broken.WaitCondition("Blocked", metav1.ConditionTrue, "MissingSource")
	token := harness.TokenIn(booting.WaitReady().Data["value"])
	for _, node := range []*harness.Node{joined, pool} {
		node.WaitReady()
		node.Join()
	}
	bootstream.Stop()
	up.Worker(named("unseen"))

	out := terminal.Output("status")
	assertContains(t, out,
		`Cluster \S+/rising: 1 waiting, 1 ready`, `Machine first-owner has held the init lock for \d+`,
		`second +Machine second-owner +- +Waiting +\d\S+ +- +Waiting for Machine first-owner, which holds the init lock`,
		`first +Machine first-owner +Init +Ready`,
		`Cluster \S+/up: 1 failed, 1 new, 2 ready, 1 joined`,
		`broken .* Failed .* MissingSource: .*Secret absent does not exist`,
		`unseen .* New .* no bootstream that serves it is running`,
		`booting .* WorkerJoin +Ready .* `+token[:6]+` expires in 1\dm +Waiting for the infrastructure provider`,
		`pool +MachinePool pool-owner .* rotates in \d\S+, expires in \d+m`)
	assertNotContains(t, out, "joined-owner", token[7:], "\x1b")

	assertContains(t, terminal.Output("status", "-o", "wide"), `joined +Machine joined-owner +WorkerJoin +Joined`)
	assertContains(t, terminal.Output("status", "-A", "-l", "tier=gpu", "-o", "yaml"), `name: pool\n`, `rotates:`)
	assertContains(t, terminal.Output("status", "machine/joined-owner"), `up: 1 joined`, `joined-owner`)
	assertContains(t, terminal.Output("status", "broken"), `up: 1 failed\n`, `MissingSource`)
	mustFail(t, terminal, "status pool/booting", "found no KubeadmConfig")
	mustFail(t, terminal, "status -l a=b=c", "--selector")

	viewer := s.Management.NewUser(t, "viewer-"+s.Namespace)
	viewer.Grant(t, s.Namespace, rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{"*"}, Resources: []string{"kubeadmconfigs", "machines"}})
	assertContains(t, s.As(t, viewer).Output("status", "broken"), "may not list ConfigMaps", "may not list Secrets", "MissingSource")
}

func TestStatusShowsEachConfigOnceHoweverItsClusterIsLabelled(t *testing.T) {
	s, terminal := newSandbox(t)
	expected := []string{"unlabelled", "empty"}
	labels := []map[string]string{nil, {clusterv1.ClusterNameLabel: ""}}
	// More clusters than there are lists.
	for i := range 40 {
		expected, labels = append(expected, fmt.Sprint("config-", i)), append(labels, map[string]string{clusterv1.ClusterNameLabel: fmt.Sprint("cluster-", i)})
	}
	for i, name := range expected {
		s.Create(&bootstrapv1.KubeadmConfig{Name: name, Labels: labels[i]})
	}

	var (
		found  status.Status
		actual []string
	)
	harness.Must(t, json.Unmarshal([]byte(terminal.Output("status", "-o", "json")), &found))
	for _, cluster := range found.Clusters {
		for _, config := range cluster.Configs {
			actual = append(actual, config.Name)
		}
	}
	slices.Sort(actual)
	if slices.Sort(expected); !slices.Equal(actual, expected) {
		t.Errorf("status shows %v, expected %v", actual, expected)
	}
	assertContains(t, terminal.Output("status", "-l", clusterv1.ClusterNameLabel+"=cluster-7"), `^Cluster \S+/cluster-7: 1 new\n.*\nconfig-7 .*\n$`)
}

func TestStatusTellsWhenAPoolRotatesAndThatATokenHasExpired(t *testing.T) {
	s, terminal := newSandbox(t)
	cluster := s.Cluster(initialized)
	pool, worker := cluster.Pool(named("pool")), cluster.Worker(named("worker"))
	pool.Join()
	bootstream := s.StartBootstream("--bootstrap-token-ttl=6s")
	pool.WaitReady()
	worker.WaitReady()

	var found status.Status
	harness.Must(t, json.Unmarshal([]byte(terminal.Output("status", "pool", "-o", "json")), &found))
	announced := found.Clusters[0].Configs[0].Token
	waitForRotation(t, pool)
	// The overlap is two TTLs, and the slack two seconds.
	if now := time.Now(); now.Before(announced.Rotates) || announced.Expires.Sub(announced.Rotates) != 14*time.Second {
		t.Errorf("the token was rotated by %s, and status had said %+v", now, announced)
	}

	bootstream.Kill()
	time.Sleep(6 * time.Second) // The token's life. Waiting by the command would start a hundred processes.
	waitFor(t, terminal, "status worker", `expired \S+ ago +The token has lapsed`)
}

func TestStatusPromisesNoRenewalDuringAPause(t *testing.T) {
	s, terminal := newSandbox(t)
	reported, unreported := s.Cluster(initialized), s.Cluster(initialized)
	rotating, extending := reported.Pool(named("rotating")), unreported.Pool(named("extending"))
	rotating.Join()
	nodes := []*harness.Node{rotating, extending, unreported.Worker(named("worker"))}
	bootstream := s.StartBootstream()
	for _, node := range nodes {
		node.WaitReady()
	}
	reported.SetPaused(true)
	rotating.WaitCondition(clusterv1.PausedCondition, metav1.ConditionTrue, "")
	bootstream.Stop()
	unreported.SetPaused(true)

	out := terminal.Output("status")
	for _, node := range nodes {
		assertContains(t, out, node.Config.Name+` .* Paused .*The token expires at \d{4}-\S+ because it is not renewed during the pause`)
	}
	assertNotContains(t, out+terminal.Output("status", "-o", "json"), "rotates", "extends")
	unreported.SetPaused(false)
	assertContains(t, terminal.Output("status", "extending"), `Ready .* extends in`)
}

func TestStatusWatchPrintsEachChange(t *testing.T) {
	s, terminal := newSandbox(t)
	s.StartBootstream()
	cluster := s.Cluster(harness.ClusterOptions{})
	worker := cluster.Worker()

	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	harness.Must(t, err)
	defer file.Close()
	watch := terminal.Command("status", "--watch")
	watch.Stdout, watch.Stderr = file, file
	harness.Must(t, watch.Start())
	t.Cleanup(func() { _ = watch.Process.Kill() })
	shows := func(patterns ...string) {
		t.Helper()
		harness.WaitUntil(t, "the watch", func() error {
			out, err := os.ReadFile(file.Name())
			harness.Must(t, err)
			return missing(string(out), patterns...)
		})
	}

	shows("1 waiting")
	cluster.Initialize()
	shows("1 waiting", "1 ready")
	worker.Join()
	shows("1 waiting", "1 ready", "1 joined")
	harness.Must(t, watch.Process.Signal(os.Interrupt))
	harness.Must(t, watch.Wait())
}

func TestTheShellCompletesNamesAndFlags(t *testing.T) {
	s, terminal := newSandbox(t)
	s.Cluster(initialized).Pool(named("gpu"))
	complete := func(command string, args ...string) string {
		cmd := terminal.Command(command, args...)
		cmd.Args = slices.Insert(cmd.Args, 1, "__complete")
		out, err := cmd.Output()
		harness.Must(t, err)
		return string(out)
	}
	assertContains(t, complete("history", "g"), `^gpu\ngpu-owner\n:4`)
	assertContains(t, complete("status", "-o", ""), `^json\nwide\nyaml\n`)
	assertContains(t, complete("replay", "--context", ""), `^test\n`)
	assertContains(t, complete("status", "-n", s.Namespace[:8]), s.Namespace)
}
