// Package upgrade_test has the previous release serve Machines and pools, and
// then replaces it with the binary under test.
package upgrade_test

import (
	"os"
	"slices"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// previousRelease names the tool that the Makefile builds from PREVIOUS_RELEASE.
const previousRelease = "bootstream-0f65daf"

// deployment is a set of bootstream processes. Both releases get the same flags, state directory and broker.
type deployment struct {
	*harness.Sandbox
	t        *testing.T
	terminal *harness.Terminal
	services []string
	flags    []string
	stateDir string
	// nats is nil where `bootstream run` embeds the broker.
	nats      *harness.NATS
	processes []*harness.Process
}

// forEachDeployment runs test in parallel for `bootstream run` and for separate
// services, each with the previous release started.
func forEachDeployment(t *testing.T, flags []string, test func(*testing.T, *deployment)) {
	t.Helper()
	t.Parallel()
	for name, services := range map[string][]string{"run": {"run"}, "services": {"secret-writer", "renderer", "watcher"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			binary := harness.Tool(t, previousRelease)
			s := harness.Shared(t).Sandbox(t)
			stateDir, err := os.MkdirTemp("", "state") //nolint:usetesting // The path of t.TempDir is too long for a socket.
			harness.Must(t, err)
			t.Cleanup(func() { _ = os.RemoveAll(stateDir) })
			// The commands act as the administrator, so that ManagementUser's requests are the services' alone.
			d := &deployment{Sandbox: s, t: t, terminal: s.As(t, s.Management.Admin), services: services, flags: flags, stateDir: stateDir}
			if len(services) > 1 {
				d.nats = harness.StartNATS(t, 1)
			}
			d.startServices(binary)
			test(t, d)
		})
	}
}

func (d *deployment) startServices(binary string) {
	d.t.Helper()
	for _, service := range d.services {
		healthAddress := harness.FreeAddress(d.t)
		args := slices.Concat([]string{
			service, "--kubeconfig=" + d.ManagementUser.KubeconfigFile(d.t), "--namespace=" + d.Namespace, "--system-namespace=" + d.Namespace,
			"--health-addr=" + healthAddress, "--diagnostics-address=0",
		}, d.flags)
		if service == "run" || service == "secret-writer" {
			args = append(args, "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields")
		}
		if service == "run" {
			args = append(args, "--state-dir="+d.stateDir)
		}
		if d.nats != nil {
			args = append(args, "--nats-url="+d.nats.URL)
		}
		process := harness.StartProcess(d.t, binary+" "+service, binary, args...)
		process.HealthAddr = healthAddress
		d.processes = append(d.processes, process)
	}
	for _, process := range d.processes {
		process.WaitReady()
	}
}

func (d *deployment) stopServices() {
	d.t.Helper()
	for _, process := range slices.Backward(d.processes) {
		process.Stop()
	}
	d.processes = nil
}

// restartServices stops the running processes, and starts binary in their place.
func (d *deployment) restartServices(binary string) {
	d.t.Helper()
	d.stopServices()
	d.startServices(binary)
}
