package pipeline_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func waitForLog(t *testing.T, process *harness.Process, text string) {
	t.Helper()
	waitUntil(t, fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(process.Log(), text) })
}

func assertAliveAndNotReady(t *testing.T, process *harness.Process) {
	t.Helper()
	if _, err := harness.Fetch("http://" + process.HealthAddr + "/healthz"); err != nil || process.Ready() == nil {
		t.Errorf("expected /healthz to succeed and /readyz to fail; /healthz returned %v", err)
	}
}

func TestWithoutTheCRDsNothingIsCreatedUntilTheyAreInstalled(t *testing.T) {
	t.Parallel()
	var crds []*apiextensionsv1.CustomResourceDefinition
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true, Management: func(e *envtest.Environment) { crds, e.CRDs = e.CRDs, nil }})
	s, nats, stateDirectory := env.Sandbox(t), harness.StartNATS(t, 1), filepath.Join(t.TempDir(), "state")
	run := s.Launch("run", "--leader-elect", "--state-dir="+stateDirectory)
	others := []*harness.Process{
		s.Launch("run", "--leader-elect", "--state-dir="+stateDirectory, "--nats-url="+nats.URL),
		s.Launch("watcher", "--leader-elect", "--nats-url="+nats.URL),
		s.Launch("secret-writer", "--nats-url="+nats.URL),
	}
	const message = "does not serve kubeadmconfigs.bootstrap.cluster.x-k8s.io/v1beta2, clusters.cluster.x-k8s.io/v1beta2, machines.cluster.x-k8s.io/v1beta2"
	waitForLog(t, run, message)
	assertAliveAndNotReady(t, run)
	for _, process := range others {
		waitForLog(t, process, message)
		process.Stop()
	}
	if err := run.Wait(); err == nil || run.Running() {
		t.Fatalf("expected run to exit with an error, got %v", err)
	}
	var (
		secrets corev1.SecretList
		leases  coordinationv1.LeaseList
	)
	harness.Must(t, errors.Join(s.Client.List(t.Context(), &secrets, client.InNamespace(s.Namespace)), s.Client.List(t.Context(), &leases, client.InNamespace(s.Namespace))))
	if _, err := os.Stat(stateDirectory); !errors.Is(err, fs.ErrNotExist) || len(secrets.Items)+len(leases.Items) > 0 {
		t.Errorf("found %d Secrets and %d Leases; stat of the state directory returned %v", len(secrets.Items), len(leases.Items), err)
	}

	// In a new installation the CRDs may follow the pods.
	run = s.Launch("run", "--leader-elect")
	waitForLog(t, run, message)
	_, err := envtest.InstallCRDs(env.Management.Admin.Config, envtest.CRDInstallOptions{CRDs: crds, MaxTime: harness.DefaultTimeout})
	harness.Must(t, err)
	run.WaitReady()
	s.Cluster(initialized).Worker().WaitReady()
}

func TestRunWaitsForAnAPIServerThatIsDownAtStart(t *testing.T) {
	s := newSandbox(t)
	proxy := s.ManagementUser.Proxy(t)
	s.ManagementUser = proxy.User
	proxy.InjectAll(harness.Fault{Status: http.StatusServiceUnavailable})
	run := s.Launch("run")
	waitForLog(t, run, "Waiting for the API server")
	assertAliveAndNotReady(t, run)
	proxy.ClearFaults()
	run.WaitReady()
	s.Cluster(initialized).Worker().WaitReady()
}

func TestRunStaysReadyAndWorksOnAFullDisk(t *testing.T) {
	for name, prepare := range map[string]string{
		"filled while running": "true",
		"no blocks at start":   `! cat /dev/zero >"$0/filler"`,
		"no inodes at start":   `mkdir "$0/filler" && i=0 && while touch "$0/filler/$i"; do i=$((i+1)); done`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			if output, err := exec.CommandContext(t.Context(), "unshare", "--mount", "true").CombinedOutput(); err != nil {
				harness.Skip(t, "needs root and unshare, to mount a small disk: %v %s", err, output)
			}
			disk := t.TempDir()
			// Environ holds the arguments of env that precede the binary.
			s.Environ = []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=8m,nr_inodes=100 tmpfs "$0" && ` + prepare + ` && exec "$@"`, disk}
			run := s.StartBootstream("--state-dir=" + disk + "/state")
			filler := fmt.Sprintf("/proc/%d/root%s/filler", run.PID(), disk)
			if prepare == "true" {
				if err := os.WriteFile(filler, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("filling the disk returned %v", err)
				}
			}
			cluster := s.Cluster(initialized)
			harness.WaitUntil(t, "the streams to fail", func() error {
				cluster.Worker().WaitReady()
				return errorUnless(strings.Contains(run.Log(), "The streams do not work"))
			})
			cluster.Worker().WaitReady()
			harness.AssertConsistently(t, quietPeriod, "readiness", run.Ready)

			harness.Must(t, os.RemoveAll(filler))
			logDirectory := fmt.Sprintf("/proc/%d/root%s/state/jetstream/$G/streams/BOOTSTREAM_LOG/msgs", run.PID(), disk)
			harness.WaitUntil(t, "history to be stored again", func() error {
				worker := cluster.Worker()
				worker.WaitReady()
				blocks, _ := filepath.Glob(logDirectory + "/*.blk")
				for _, block := range blocks {
					if content, _ := os.ReadFile(block); strings.Contains(string(content), "observed.change.KubeadmConfig."+s.Namespace+"."+worker.Config.Name) {
						return nil
					}
				}
				return errors.New("the log lacks the latest Machine")
			})
		})
	}
}
