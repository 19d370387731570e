package watcher

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
)

// streamBroker is a fakeBroker that also has streams.
type streamBroker struct {
	fakeBroker

	// streamError is returned by EnsureStreams and GetQueueStates. fakeBroker.mu guards it.
	streamError error
}

func (b *streamBroker) setStreamError(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.streamError = err
}

func (b *streamBroker) EnsureStreams(context.Context, bus.Retention) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.streamError
}

func (b *streamBroker) GetQueueStates(ctx context.Context) (map[string]bus.QueueState, error) {
	if err := b.EnsureStreams(ctx, bus.Retention{}); err != nil {
		return nil, err
	}
	return map[string]bus.QueueState{"render": {Depth: 3, Oldest: time.Now().Add(-time.Minute)}}, nil
}

func (*streamBroker) FollowOutcomes(context.Context, func(*events.Outcome)) error { return nil }

// watcherEnv is a Watcher with a fakeAPI, in a synctest bubble.
type watcherEnv struct {
	t       *testing.T
	api     *fakeAPI
	broker  *streamBroker
	watcher *Watcher
}

func runWatcherTest(t *testing.T, test func(*testing.T, *watcherEnv)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		e := &watcherEnv{t: t, api: newFakeAPI(), broker: &streamBroker{}}
		var err error
		e.watcher, err = New(&rest.Config{Host: "unused.invalid", Transport: e.api, QPS: -1}, e.broker, keyring.NewKeyring(nil), Options{
			SystemNamespace: "system", MachinePools: true, Tokens: token.Settings{TTL: 15 * time.Minute, Overlap: 30 * time.Minute},
		})
		if err != nil {
			t.Fatal(err)
		}
		e.putObject("secrets", keyring.SecretName, "{metadata: {namespace: system}, data: {%s: %s}}", keyring.CurrentEntry, strings.Repeat("A", 64))
		e.putObject("clusters", "cluster", `{status: {initialization: {infrastructureProvisioned: true, controlPlaneInitialized: true},
			conditions: [{type: ControlPlaneInitialized, status: "True"}]}}`)
		test(t, e)
	})
}

// startWatcher runs the Watcher until the test ends, and advances the clock by 100ms for its startup.
func (e *watcherEnv) startWatcher() {
	result := make(chan error)
	go func() { result <- e.watcher.Run(e.t.Context()) }()
	e.t.Cleanup(func() {
		if err := <-result; err != nil {
			e.t.Errorf("Run returned %v", err)
		}
	})
	synctest.Sleep(100 * time.Millisecond)
}

// putObject stores a YAML manifest as an object that is one hour old, by default in namespace tenant.
func (e *watcherEnv) putObject(resource, name, format string, arguments ...any) snapshot.Version {
	e.t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, arguments...), &object.Object); err != nil {
		e.t.Fatal(err)
	}
	object.SetName(name)
	object.SetUID(types.UID(resource + "-" + name))
	object.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-time.Hour)))
	if object.GetNamespace() == "" {
		object.SetNamespace("tenant")
	}
	e.api.applyEvent(watch.Modified, resource, object)
	synctest.Wait()
	return snapshot.GetVersion(object)
}

func (e *watcherEnv) deleteObject(resource, name string) {
	e.api.applyEvent(watch.Deleted, resource, e.api.objects[resource][name].DeepCopy())
	synctest.Wait()
}

// putConfig stores a config whose owner is the object of ownerResource that has the same name.
func (e *watcherEnv) putConfig(name, ownerResource string) {
	ownerType := fakeResources[ownerResource]
	e.putObject("kubeadmconfigs", name, "{metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]}, spec: {}}",
		ownerType.APIVersion, ownerType.Kind, name)
}

// putOwner stores an owner of the config that has the same name.
func (e *watcherEnv) putOwner(resource, name string) {
	spec := fmt.Sprintf("version: v1.34.0, bootstrap: {configRef: {kind: KubeadmConfig, name: %s}}", name)
	if resource == "machinepools" {
		spec = "template: {spec: {" + spec + "}}"
	}
	e.putObject(resource, name, "{spec: {clusterName: cluster, %s}}", spec)
}

// listSnapshotEvents returns the published snapshots of the objects of kind.
func (e *watcherEnv) listSnapshotEvents(kind events.Kind) []*events.Observed {
	var matches []*events.Observed
	for _, event := range e.broker.getPublished() {
		if observed, ok := event.(*events.Observed); ok && observed.Reconcile.Ref.Kind == kind {
			matches = append(matches, observed)
		}
	}
	return matches
}

func (e *watcherEnv) getLastEvent(kind events.Kind) *events.Observed {
	e.t.Helper()
	matches := e.listSnapshotEvents(kind)
	if len(matches) == 0 {
		e.t.Fatalf("no snapshot of a %s was published", kind)
	}
	return matches[len(matches)-1]
}

// deliverOutcome delivers outcome for the last snapshot of kind.
func (e *watcherEnv) deliverOutcome(kind events.Kind, outcome *events.Outcome) {
	e.t.Helper()
	outcome.Reconcile = e.getLastEvent(kind).Reconcile
	e.watcher.session.Load().handleOutcome(outcome)
	synctest.Wait()
}

func assertEqual[T any](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s is %+v, expected %+v", description, actual, expected)
	}
}

func TestRunPublishesSnapshotOfNewMachine(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		assertEqual(t, "readiness before Run", fmt.Sprint(e.watcher.Ready(nil)), "the caches have not synced")
		e.startWatcher()
		assertEqual(t, "readiness", e.watcher.Ready(nil), nil)
		assertEqual(t, "the stream error", e.watcher.CheckStreams(nil), nil)
		e.putOwner("machines", "node")
		e.putConfig("node", "machines")

		assertEqual(t, "the event count", len(e.broker.getPublished()), 1)
		event := e.getLastEvent(events.KindConfig)
		assertEqual(t, "the action", decision.Decide(event.Config).Action, decision.Publish)
		assertEqual(t, "the owner", event.Reconcile.Owner, "Machine node")
		assertEqual(t, "the cluster", event.Reconcile.ClusterName, "cluster")
	})
}

func TestOwnerMilestonesArePublishedOnce(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.putOwner("machines", "node")
		e.putConfig("node", "machines")
		e.startWatcher()
		e.putObject("machines", "node", "{spec: {clusterName: cluster}, status: {nodeRef: {name: node}}}")
		synctest.Sleep(time.Minute)
		e.deleteObject("machines", "node")
		synctest.Sleep(time.Minute)

		var actual []events.Milestone
		for _, event := range e.broker.getPublished() {
			if note, ok := event.(*events.Note); ok {
				actual = append(actual, note.Milestone)
			}
		}
		assertEqual(t, "the list of milestones", actual, []events.Milestone{events.NodeJoined, events.OwnerDeleted})
	})
}

func TestInitSnapshotListsOtherControlPlaneMachines(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.putObject("clusters", "cluster", "{status: {initialization: {infrastructureProvisioned: true}}}")
		const machine = `{metadata: {labels: {cluster.x-k8s.io/control-plane: ""}}, spec: {clusterName: %s}}`
		e.putObject("machines", "first", machine, "cluster")
		e.putObject("machines", "second", machine, "cluster")
		e.putObject("machines", "unrelated", machine, "other-cluster")
		e.putOwner("machines", "worker")
		e.putConfig("first", "machines")
		e.startWatcher()
		assertEqual(t, "ControlPlaneMachines", e.getLastEvent(events.KindConfig).Config.ControlPlaneMachines,
			[]snapshot.ControlPlaneMachine{{Name: "second", UID: "machines-second"}})
	})
}

func TestEtcdRestoreStartsNewSession(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.putConfig("node", "machines")
		e.putOwner("machines", "node")
		e.putObject("configmaps", "lost", "{}")
		e.startWatcher()
		before := e.getLastEvent(events.KindConfig).Config
		e.deleteObject("configmaps", "lost")
		e.api.restoreBackup()
		synctest.Sleep(time.Minute)

		after := e.getLastEvent(events.KindConfig).Config
		assertEqual(t, "Restore before the restore", before.Restore, "")
		assertEqual(t, "Restore after the restore", after.Restore, snapshot.RecordRestored)
		if before.Session == after.Session {
			t.Errorf("session %s continued after the restore", before.Session)
		}
	})
}

func TestStreamsAreBypassedUntilTheyRecover(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		injected := errors.New("injected stream error")
		e.broker.setStreamError(injected)
		e.putObject("kubeadmconfigs", "config", "{spec: {}}")
		e.startWatcher()
		assertEqual(t, "readiness", e.watcher.Ready(nil), nil)
		assertEqual(t, "the stream error", e.watcher.CheckStreams(nil), injected)
		assertEqual(t, "BypassStreams", e.getLastEvent(events.KindConfig).Reconcile.BypassStreams, true)

		e.broker.setStreamError(nil)
		synctest.Sleep(2 * time.Second)
		assertEqual(t, "the stream error after recovery", e.watcher.CheckStreams(nil), nil)
		assertEqual(t, "BypassStreams after recovery", e.getLastEvent(events.KindConfig).Reconcile.BypassStreams, false)
	})
}

func TestDisconnectedBrokerIsNotBypassed(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.broker.setStreamError(bus.ErrNotConnected)
		e.putObject("kubeadmconfigs", "config", "{spec: {}}")
		e.startWatcher()
		assertEqual(t, "BypassStreams", e.getLastEvent(events.KindConfig).Reconcile.BypassStreams, false)
	})
}

func TestOversizedSnapshotIsPublishedWithoutSpec(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.broker.nextError = bus.ErrTooLarge
		e.putObject("kubeadmconfigs", "config", "{spec: {}}")
		e.startWatcher()
		s := e.getLastEvent(events.KindConfig).Config
		assertEqual(t, "the spec", s.Config.Spec, "")
		assertEqual(t, "the reason", s.Unresolved.Reason, conditions.EventTooLarge)
	})
}

func TestUpstreamLeaseSuspendsReconciles(t *testing.T) {
	for name, test := range map[string]struct {
		namespace string
		// statusCode fails the requests for Leases after the startup.
		statusCode int
		disjoint   bool
		// expected tells whether a snapshot has been published before and after the Lease's expiry.
		expected [2]bool
	}{
		"until it expires":                     {namespace: kube.DefaultUpstreamNamespace, expected: [2]bool{false, true}},
		"in the system namespace":              {namespace: "system", expected: [2]bool{false, true}},
		"while its expiry cannot be confirmed": {namespace: "system", statusCode: http.StatusInternalServerError},
		"not in a tenant's namespace":          {namespace: "tenant", expected: [2]bool{true, true}},
		"not with DisjointFromUpstream":        {namespace: "system", disjoint: true, expected: [2]bool{true, true}},
	} {
		t.Run(name, func(t *testing.T) {
			runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
				e.watcher.options.DisjointFromUpstream = test.disjoint
				e.putObject("leases", kube.UpstreamLease, "{metadata: {namespace: %s}, spec: {holderIdentity: upstream, leaseDurationSeconds: 15, renewTime: %q}}",
					test.namespace, time.Now().UTC().Format(metav1.RFC3339Micro))
				e.putObject("kubeadmconfigs", "config", "{spec: {}}")
				e.startWatcher()
				e.api.setStatusCode("leases", test.statusCode)
				synctest.Sleep(14 * time.Second)
				assertEqual(t, "published before the expiry", len(e.broker.getPublished()) > 0, test.expected[0])
				synctest.Sleep(time.Second)
				assertEqual(t, "published after the expiry", len(e.broker.getPublished()) > 0, test.expected[1])
				e.api.setStatusCode("leases", 0)
				synctest.Sleep(upstreamRetryPeriod)
				assertEqual(t, "published once the Lease is readable", len(e.broker.getPublished()) > 0, true)
			})
		})
	}
}

func TestUnconfirmedForbiddenLeaseDelaysStartup(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.api.setStatusCode("leases", http.StatusForbidden)
		e.startWatcher()
		synctest.Sleep(forbiddenTimeout - time.Second)
		assertEqual(t, "readiness before the timeout", fmt.Sprint(e.watcher.Ready(nil)), "the caches have not synced")
		synctest.Sleep(2 * time.Minute)
		assertEqual(t, "readiness after the timeout", e.watcher.Ready(nil), nil)
	})
}

func TestOwnerKindIsWatchedOnceInstalledAndAllowed(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.putOwner("workers", "node")
		e.putConfig("node", "workers")
		e.startWatcher()
		const prefix = "Cannot read the owner, Worker node: "
		assertEqual(t, "the message without a CRD", e.getLastEvent(events.KindConfig).Config.Unresolved.Message,
			prefix+"the API server has no kind Worker.example.com: install its CustomResourceDefinition")

		e.api.setStatusCode("workers", http.StatusForbidden)
		e.api.setResponse("/apis/example.com/v1", `{"groupVersion":"example.com/v1","resources":[{"name":"workers","kind":"Worker","namespaced":true}]}`)
		e.api.setResponse("/apis", `{"groups":[{"name":"example.com","versions":[{"groupVersion":"example.com/v1","version":"v1"}]}]}`)
		e.putObject("customresourcedefinitions", "workers.example.com", "{}")
		synctest.Sleep(time.Minute)
		assertEqual(t, "the message without permission", e.getLastEvent(events.KindConfig).Config.Unresolved.Message,
			prefix+"bootstream may not watch workers.example.com: give it the RBAC rule {apiGroups: [example.com], resources: [workers], verbs: [list, watch]}")

		e.api.setStatusCode("workers", 0)
		synctest.Sleep(time.Minute)
		assertEqual(t, "the action", decision.Decide(e.getLastEvent(events.KindConfig).Config).Action, decision.Publish)
	})
}
