package pipeline_test

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestEveryServiceAcceptsEveryFlagOfUpstream(t *testing.T) {
	t.Parallel()
	usage, _ := exec.CommandContext(t.Context(), harness.Tool(t, "kubeadm-bootstrap-manager"), "--help").CombinedOutput()
	flags := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)( \w+)?`).FindAllStringSubmatch(string(usage), -1)
	if len(flags) < 30 {
		t.Fatalf("found only %d flags in:\n%s", len(flags), usage)
	}
	values := map[string]string{"": "true", " duration": "1s", " mapStringBool": "MachinePool=true", " pattern": "a=1"}
	var args []string
	for _, flag := range flags {
		args = append(args, flag[1]+"="+cmp.Or(values[flag[2]], "1"))
	}
	for _, service := range []string{"run", "watcher", "renderer", "secret-writer", "webhook"} {
		if output, err := exec.CommandContext(t.Context(), harness.Binary(t), append(append([]string{service}, args...), "--help")...).CombinedOutput(); err != nil {
			t.Errorf("%s: %s", service, output)
		}
	}
}

func TestRunWorksWithTheArgumentsOfUpstreamsDeployment(t *testing.T) {
	s := newSandbox(t)
	diagnostics := harness.FreeAddress(t)
	s.StartBootstream("--leader-elect", "--diagnostics-address="+diagnostics, "--insecure-diagnostics=false", "--bootstrap-token-ttl=15m",
		"--feature-gates=MachinePool=true,KubeadmBootstrapFormatIgnition=false,PriorityQueue=true,ReconcilerRateLimiting=true")
	s.Cluster(initialized).Worker().WaitReady()

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	harness.WaitUntil(t, "diagnostics that refuse a stranger", func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+diagnostics+"/metrics", nil)
		harness.Must(t, err)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return errorUnless(response.StatusCode == http.StatusUnauthorized)
	})
}

func TestOnlyConfigsInScopeAreServed(t *testing.T) {
	s := startSandbox(t, "--watch-filter=canary")
	canary := harness.NodeOptions{Labels: map[string]string{clusterv1.WatchLabel: "canary"}}
	cluster := s.Cluster(initialized)
	unlabelled, elsewhere := cluster.Worker(), harness.Shared(t).Sandbox(t).Cluster(initialized).Worker(canary)
	cluster.Worker(canary).WaitReady()
	assertConsistently(t, quietPeriod, "the others to be left alone", func() bool {
		return len(unlabelled.Refresh().Status.Conditions)+len(elsewhere.Refresh().Status.Conditions) == 0
	})
}

func TestTheStateDirectoryIsEncryptedAndDisposableAndTheBrokerHasNoPort(t *testing.T) {
	s := newSandbox(t)
	stateDir := t.TempDir()
	bootstream := s.StartBootstream("--state-dir="+stateDir, "-v=10")
	s.Create(newSecret("extra", "text", "marker-in-a-secret"))
	options := withFileFrom("extra", "text")
	options.Spec.PreKubeadmCommands = []string{"echo marker-in-the-spec"}
	pool := s.Cluster(initialized).Pool(options)
	published := pool.WaitReady()
	if ports := listeningPorts(t, bootstream.PID()); ports != 1 {
		t.Errorf("it listens on %d ports, expected the health port alone", ports)
	}
	bootstream.Stop()

	stored := []byte(bootstream.Log())
	harness.Must(t, filepath.WalkDir(stateDir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		stored = append(stored, content...)
		return err
	}))
	if !bytes.Contains(stored, []byte("bootstream.log.observed.change.KubeadmConfig")) {
		t.Fatal("the event log is not in the state directory")
	}
	if bytes.Contains(stored, []byte("marker-in")) || bytes.Contains(stored, []byte(getToken(published)[7:])) {
		t.Error("the state directory or the log has readable content")
	}

	harness.Must(t, os.RemoveAll(stateDir))
	bootstream.Restart().WaitReady()
	s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo later").Spec })
	if getToken(waitData(t, pool, "echo later")) != getToken(published) {
		t.Error("more than history was lost")
	}
}

func listeningPorts(t *testing.T, pid int) (ports int) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "ss", "--listening", "--tcp", "--processes").Output()
	if err != nil {
		harness.Skip(t, "ss, from iproute2, does not run: %v", err)
	}
	return strings.Count(string(output), fmt.Sprintf("pid=%d,", pid))
}

func TestSIGTERMLetsWorkInFlightFinish(t *testing.T) {
	s := newSandbox(t)
	proxy := s.WorkloadUser.Proxy(t)
	s.WorkloadUser = proxy.User
	bootstream := s.StartBootstream()
	// The signal arrives while the first of the three writes is on its way.
	terminate := sync.OnceFunc(func() { bootstream.Signal(syscall.SIGTERM) })
	proxy.Inject(func(harness.Request) harness.Fault {
		terminate()
		return harness.Fault{Delay: quietPeriod}
	})
	worker := s.Cluster(initialized).Worker()
	if err := bootstream.Wait(); err != nil || !harness.IsReady(worker.Refresh()) {
		t.Errorf("it exited with %v, and left the status at %+v", err, worker.Config.Status)
	}
}

func TestAnotherWatcherTakesOverFromALeaderThatDies(t *testing.T) {
	s := newSandbox(t)
	nats := harness.StartNATS(t, 1)
	election := []string{"--leader-elect", "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s", "--leader-elect-retry-period=500ms"}
	leader := s.StartServices(nats, election...).Watcher
	cluster := s.Cluster(initialized)
	cluster.Worker().WaitReady()
	standby := s.Launch("watcher", append(election, "--nats-url="+nats.URL)...).WaitReady()

	var leases coordinationv1.LeaseList
	harness.Must(t, s.Client.List(t.Context(), &leases, client.InNamespace(s.Namespace)))
	if len(leases.Items) != 1 {
		t.Errorf("there are %d Leases", len(leases.Items))
	}
	leader.Kill()
	cluster.Worker().WaitReady()
	harness.MustContain(t, standby.Log(), "Watching")
}

func TestDataIsPublishedAndTokensAreKeptValidWithoutJetStream(t *testing.T) {
	s := newSandbox(t)
	nats := harness.StartNATS(t, 1)
	services := s.StartServices(nats, shortTTL)
	cluster := s.Cluster(initialized)
	before := cluster.Worker()
	before.WaitReady()

	nats.StopJetStream()
	cluster.Worker().WaitReady()
	waitFreshToken(t, before)
	if services.Watcher.Ready() == nil {
		t.Error("the watcher's readiness does not show it")
	}

	services.Watcher.Kill()
	watcher := services.Watcher.Restart()
	cluster.Worker().WaitReady()

	nats.Stop()
	nats.Start()
	watcher.WaitReady()
}

func TestWorkGoesOnAfterTheBrokerLosesEverything(t *testing.T) {
	s := newSandbox(t)
	nats := harness.StartNATS(t, 1)
	services := s.StartServices(nats)
	cluster := s.Cluster(initialized)
	cluster.Worker().WaitReady()

	nats.Stop()
	during := cluster.Worker()
	for _, service := range []*harness.Process{services.Watcher, services.Renderer, services.Writer} {
		waitUntil(t, "readiness to show it", func() bool { return service.Ready() != nil })
	}
	nats.Wipe()
	mustAuthenticate(t, s, getToken(during.WaitReady()))
}
