package upgrade_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// settleTime is long enough for a write that should not happen to be made.
const settleTime = 2 * time.Second

// With the default TTL no token is due for renewal during the test, so any write is the upgrade's.
func TestUpgradeWritesNothingAndRollsNoPool(t *testing.T) {
	forEachDeployment(t, nil, func(t *testing.T, d *deployment) {
		f := createInventory(t, d)
		// One pool has a previous token on its record.
		rotatePools(t, d, f.rotatedPools[:1])
		waitForBacklog(d, f)
		d.stopServices()
		objects, states := readObjects(d, f), readRolloutStates(d, f)
		d.ManagementUser.Requests(t)
		d.WorkloadUser.Requests(t)

		d.startServices(harness.Binary(t))
		probe := waitForBacklog(d, f)
		if diff := cmp.Diff(objects, readObjects(d, f)); diff != "" {
			t.Errorf("the upgrade changed objects (-before +after):\n%s", diff)
		}
		assertOnlyProbeWrites(t, d, probe)

		d.Update(f.source, func() { f.source.Labels = map[string]string{"touched": "true"} })
		waitForBacklog(d, f)
		assertRolloutStates(t, d, f, states, "a label on the source")

		rotatePools(t, d, f.listPools())
		assertRolloutStates(t, d, f, states, "a rotation")

		d.restartServices(harness.Binary(t))
		d.Update(f.source, func() { f.source.Data["unused"] = []byte("no config reads this key") })
		rotatePools(t, d, f.listPools())
		assertRolloutStates(t, d, f, states, "a restart, an unused key in the source and a second rotation")

		d.Update(f.source, func() { f.source.Data["file"] = []byte("edited\n") })
		waitForNewChecksums(t, d, f, states)
		for _, machine := range append(slices.Clone(f.pendingMachines), f.initMachine, f.joinedMachine) {
			if diff := cmp.Diff(objects["Secret "+machine.Config.Name], client.Object(machine.Secret())); diff != "" {
				t.Errorf("the data Secret of Machine %s changed:\n%s", machine.Machine.Name, diff)
			}
		}
	})
}

func TestEditsDuringTheUpgradeRollPools(t *testing.T) {
	forEachDeployment(t, nil, func(t *testing.T, d *deployment) {
		f := createInventory(t, d)
		d.stopServices()
		states := readRolloutStates(d, f)
		for _, pool := range f.listPools() {
			d.Update(pool.Config, func() { pool.Config.Spec.PostKubeadmCommands = []string{"echo edited"} })
		}
		d.startServices(harness.Binary(t))
		waitForNewChecksums(t, d, f, states)
	})
}

func TestUpgradeContinuesPendingWork(t *testing.T) {
	forEachDeployment(t, nil, func(t *testing.T, d *deployment) {
		f := createInventory(t, d)
		plainMachine := f.cluster.Worker()
		plainMachine.WaitReady()
		d.restartServices(harness.Binary(t))
		waitForBacklog(d, f)

		// Only the same installation key derives the same token again.
		if !deleteDataSecret(t, d, plainMachine) {
			t.Errorf("the deleted Secret of %s was not restored: %v", plainMachine.Config.Name, plainMachine.Config.Status.Conditions)
		}
		// A release may encode these configs' strings differently, and then has to report the loss.
		for _, machine := range f.pendingMachines {
			t.Logf("the deleted Secret of %s was restored: %t", machine.Config.Name, deleteDataSecret(t, d, machine))
		}

		f.newCluster.Initialize()
		for _, machine := range f.blockedMachines {
			machine.WaitReady()
			assertAuthenticates(t, d, readToken(t, machine))
		}
		harness.WaitUntil(t, "the previous release's init lock to be released", func() error {
			if f.newCluster.InitLock() != nil {
				return errors.New("it still exists")
			}
			return nil
		})
	})
}

func TestUpgradeKeepsRenewingTokens(t *testing.T) {
	forEachDeployment(t, []string{"--bootstrap-token-ttl=10s"}, func(t *testing.T, d *deployment) {
		f := createInventory(t, d)
		d.stopServices()
		states := readRolloutStates(d, f)
		extended := append(slices.Clone(f.pendingMachines), f.extendedPool)
		tokens, expiries := map[*harness.Node]string{}, map[*harness.Node]time.Time{}
		for _, node := range slices.Concat(extended, f.rotatedPools) {
			tokens[node] = readToken(t, node)
			expiries[node] = readTokenExpiry(t, d, tokens[node])
		}

		d.startServices(harness.Binary(t))
		for _, node := range extended {
			harness.WaitUntil(t, "the token of "+node.Config.Name+" to be extended", func() error {
				if expiry := readTokenExpiry(t, d, tokens[node]); !expiry.After(expiries[node]) || !d.Workload.Authenticates(t, tokens[node]) {
					return fmt.Errorf("its expiry is %s, and was %s", expiry, expiries[node])
				}
				return nil
			})
			if readToken(t, node) != tokens[node] {
				t.Errorf("the token of %s was replaced", node.Config.Name)
			}
		}
		for _, pool := range f.rotatedPools {
			harness.WaitUntil(t, "the token of "+pool.Config.Name+" to be rotated", func() error {
				if token := readToken(t, pool); token == tokens[pool] || !d.Workload.Authenticates(t, token) {
					return errors.New("the data has no new token that authenticates")
				}
				return nil
			})
		}
		assertRolloutStates(t, d, f, states, "a scheduled rotation")
	})
}

// deleteDataSecret waits until the Secret is restored or the config reports
// DataSecretLost. It fails the test if the Machine is given different data.
func deleteDataSecret(t *testing.T, d *deployment, machine *harness.Node) (isRestored bool) {
	t.Helper()
	published := machine.Secret()
	d.Delete(published)
	var restored *corev1.Secret
	harness.WaitUntil(t, "the deleted Secret of "+machine.Config.Name+" to be restored or reported lost", func() error {
		blocked := meta.FindStatusCondition(machine.Refresh().Status.Conditions, "Blocked")
		if restored = machine.Secret(); restored == nil && (blocked == nil || blocked.Reason != "DataSecretLost") {
			return fmt.Errorf("the conditions are %v", machine.Config.Status.Conditions)
		}
		return nil
	})
	if restored != nil && !bytes.Equal(restored.Data["value"], published.Data["value"]) {
		t.Errorf("the Secret of %s was restored with different data", machine.Config.Name)
	}
	return restored != nil
}

// waitForBacklog waits until a new Machine has been served and settleTime has passed, and returns that Machine.
func waitForBacklog(d *deployment, f *inventory) *harness.Node {
	d.t.Helper()
	probe := f.cluster.Worker()
	probe.WaitReady()
	time.Sleep(settleTime)
	return probe
}

// readObjects returns each object that bootstream may write for the inventory, by kind and name.
func readObjects(d *deployment, f *inventory) map[string]client.Object {
	key := &corev1.Secret{}
	if !d.Get(keySecretName, key) {
		d.t.Fatalf("Secret %s does not exist", keySecretName)
	}
	objects := map[string]client.Object{"installation key": key, "init lock": f.newCluster.InitLock()}
	for _, node := range slices.Concat(f.listPublished(), f.blockedMachines) {
		name := node.Config.Name
		objects["KubeadmConfig "+name] = node.Refresh().DeepCopy()
		objects["Secret "+name] = node.Secret()
		d.Get(node.Owner().GetName(), node.Owner())
		objects["owner of "+name] = node.Owner().DeepCopyObject().(client.Object)
	}
	for _, node := range slices.Concat(f.listPools(), f.pendingMachines) {
		objects["token of "+node.Config.Name] = d.Workload.TokenSecret(d.t, readToken(d.t, node))
	}
	return objects
}

// assertOnlyProbeWrites also finds writes that change nothing, and so leave the resourceVersion alone.
func assertOnlyProbeWrites(t *testing.T, d *deployment, probe *harness.Node) {
	t.Helper()
	probeToken, _, _ := strings.Cut(readToken(t, probe), ".")
	for _, write := range slices.Concat(d.ManagementUser.Requests(t).Writes(), d.WorkloadUser.Requests(t).Writes()) {
		resource, _, _ := strings.Cut(write.Resource, "/")
		// A create has no name in the audit log. readObjects shows one that replaced an object.
		isProbeWrite := write.Verb == "create" || write.Name == probe.Config.Name || strings.HasSuffix(write.Name, probeToken)
		if !isProbeWrite && resource != "leases" && resource != "events" {
			t.Errorf("the upgrade sent the request %s %s", write, write.Name)
		}
	}
}

// rotatePools runs `bootstream rotate`, and waits until each pool is annotated with its new data.
func rotatePools(t *testing.T, d *deployment, pools []*harness.Node) {
	t.Helper()
	for _, pool := range pools {
		previousToken, previousRevision := readToken(t, pool), readPoolAnnotation(d, pool, dataRevision)
		d.terminal.Output("rotate", pool.Config.Name, "--timeout="+harness.DefaultTimeout.String())
		harness.WaitUntil(t, "a new data-revision on "+pool.Pool.Name, func() error {
			if readPoolAnnotation(d, pool, dataRevision) == previousRevision || readToken(t, pool) == previousToken {
				return errors.New("the revision or the token is unchanged")
			}
			return nil
		})
		assertAuthenticates(t, d, previousToken)
		assertAuthenticates(t, d, readToken(t, pool))
	}
}

func assertAuthenticates(t *testing.T, d *deployment, token string) {
	t.Helper()
	if !d.Workload.Authenticates(t, token) {
		t.Errorf("token %.6s does not authenticate", token)
	}
}

func assertRolloutStates(t *testing.T, d *deployment, f *inventory, expected map[string]rolloutState, step string) {
	t.Helper()
	if diff := cmp.Diff(expected, readRolloutStates(d, f)); diff != "" {
		t.Fatalf("%s after the upgrade rolled pools (-before +after):\n%s", step, diff)
	}
	for _, pool := range f.listPools() {
		pool.WaitCondition("Ready", metav1.ConditionTrue, "")
	}
}

func waitForNewChecksums(t *testing.T, d *deployment, f *inventory, previous map[string]rolloutState) {
	t.Helper()
	harness.WaitUntil(t, "the edit to change each config-checksum", func() error {
		for name, state := range readRolloutStates(d, f) {
			if state.PoolChecksum == previous[name].PoolChecksum || state.PoolChecksum != state.SecretChecksum || state.DataSecretName != previous[name].DataSecretName {
				return fmt.Errorf("%s has %+v, and had %+v", name, state, previous[name])
			}
		}
		return nil
	})
}
