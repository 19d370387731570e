package upgrade_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestUpgradeKeepsHistoryAndReplay(t *testing.T) {
	forEachDeployment(t, nil, func(t *testing.T, d *deployment) {
		previous, current := harness.Tool(t, previousRelease), harness.Binary(t)
		f := createInventory(t, d)
		pool := f.rotatedPools[0]
		editPool := func(command string) {
			checksum := readPoolAnnotation(d, pool, configChecksum)
			d.Update(pool.Config, func() { pool.Config.Spec.PostKubeadmCommands = []string{command} })
			harness.WaitUntil(t, "the edit to be published", func() error {
				if readPoolAnnotation(d, pool, configChecksum) == checksum {
					return fmt.Errorf("config-checksum is still %s", checksum)
				}
				return nil
			})
			waitForBacklog(d, f)
		}
		rotatePools(t, d, []*harness.Node{pool})
		d.Delete(f.joinedMachine.Machine, f.joinedMachine.Config)
		editPool("echo before the upgrade")

		names := []string{pool.Config.Name, "ignition-3", f.initMachine.Config.Name, f.joinedMachine.Config.Name}
		expected := map[string][]history.Event{}
		d.serveHistory(previous)
		for _, name := range names {
			expected[name] = readLoggedEvents(t, d, previous, name)
		}

		d.restartServices(current)
		editPool("echo after the upgrade")
		d.serveHistory(current)
		for _, name := range names {
			actual := readLoggedEvents(t, d, current, name)
			actual = actual[:min(len(actual), len(expected[name]))]
			// The wording of a message may change between releases.
			if diff := cmp.Diff(expected[name], actual, cmpopts.IgnoreUnexported(history.Event{}), cmpopts.IgnoreFields(history.Event{}, "Message")); diff != "" {
				t.Errorf("the history of %s changed (-before +after):\n%s", name, diff)
			}
			index := slices.IndexFunc(expected[name], func(event history.Event) bool { return event.Type == history.Applied })
			if index < 0 {
				t.Fatalf("the previous release logged no Applied event for %s: %+v", name, expected[name])
			}
			at := fmt.Sprint("--at=", expected[name][index].ID)
			runHistoryCommand(t, d, current, "replay", name, at).Expect(t, 0).AssertNotPrinted(t, "secret content")
			if name == pool.Config.Name {
				runHistoryCommand(t, d, current, "replay", name, at, "--diff=latest").Expect(t, 0, "echo done", "echo after the upgrade")
			}
		}
	})
}

// serveHistory makes the event log readable through the state directory's socket.
// A separate watcher serves history only through a Pod's proxy, so `bootstream run`
// on the same broker replaces the services until they are next started.
func (d *deployment) serveHistory(binary string) {
	d.t.Helper()
	if d.nats != nil {
		services := d.services
		d.services = []string{"run"}
		d.restartServices(binary)
		d.services = services
	}
}

func runHistoryCommand(t *testing.T, d *deployment, binary string, args ...string) harness.Outcome {
	t.Helper()
	command := exec.CommandContext(t.Context(), binary, append(args,
		"--kubeconfig="+d.ManagementUser.KubeconfigFile(t), "--namespace="+d.Namespace, "--state-dir="+d.stateDir)...)
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return harness.Execute(t, command)
}

// readLoggedEvents omits the rows that are derived on each read, such as a gap for a restart.
func readLoggedEvents(t *testing.T, d *deployment, binary, name string) []history.Event {
	t.Helper()
	timelines := harness.Decode[history.Timelines](t, runHistoryCommand(t, d, binary, "history", name, "-o", "json").Expect(t, 0))
	return slices.DeleteFunc(timelines.Items[0].Events, func(event history.Event) bool { return event.ID == 0 })
}
