package watcher

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/pkg/events"
)

var poolKind = getKindName(owner.MachinePool.GroupKind())

// putDataSecret stores the data Secret of config name, with a token that expires after remaining.
func (e *watcherEnv) putDataSecret(name string, remaining time.Duration) snapshot.Version {
	rec := &record.Record{Config: name, Role: payload.Init, Digest: "digest", Token: record.Token{ID: "abcdef", Expires: time.Now().Add(remaining)}}
	return e.putObject("secrets", name, `{metadata: {labels: {cluster.x-k8s.io/cluster-name: cluster}, annotations: {%s: %q},
		ownerReferences: [{kind: KubeadmConfig, name: %s, uid: kubeadmconfigs-%[3]s, controller: true}]}}`, annotation.Record, encodeJSON(rec), name)
}

func TestPoolIsObservedUntilItHasTheDataRevision(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.putOwner("machinepools", "pool")
		e.putConfig("pool", "machinepools")
		e.startWatcher()
		assertEqual(t, "the event count without data", len(e.listSnapshotEvents(poolKind)), 0)

		data := events.DataRevision{Secret: e.putDataSecret("pool", time.Hour), Content: snapshot.Content{Digest: record.Digest(nil), Format: "cloud-config"}}
		assertEqual(t, "the event count while the config's reconcile is in flight", len(e.listSnapshotEvents(poolKind)), 0)
		e.deliverOutcome(events.KindConfig, &events.Outcome{Result: events.Applied, Effects: []events.Effect{events.SecretCreated}, Data: data})
		state := e.getLastEvent(poolKind).OwnerData
		assertEqual(t, "OurConfig", state.OurConfig, "pool")
		assertEqual(t, "Annotate", state.Annotate, true)
		assertEqual(t, "Content", state.Content, data.Content)

		revision, err := state.GetRevision(e.watcher.keys)
		if err != nil {
			t.Fatal(err)
		}
		e.putObject("machinepools", "pool", "{metadata: {annotations: {%s: %q}}, spec: %s}",
			annotation.DataRevision, revision, encodeJSON(e.api.objects["machinepools"]["pool"].Object["spec"]))
		e.deliverOutcome(poolKind, &events.Outcome{Result: events.Applied, Data: data})
		synctest.Sleep(time.Minute)
		assertEqual(t, "the final event count", len(e.listSnapshotEvents(poolKind)), 1)
	})
}

func TestPoolOfOtherProviderIsObservedOnlyWithWakeOtherPools(t *testing.T) {
	for wakeOtherPools, expected := range map[bool][]string{false: nil, true: {"data"}} {
		runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
			e.watcher.options.WakeOtherPools = wakeOtherPools
			e.putObject("machinepools", "pool", "{spec: {clusterName: cluster, template: {spec: {bootstrap: {configRef: {kind: OtherConfig, name: other}}}}}}")
			e.putObject("secrets", "data", `{metadata: {labels: {cluster.x-k8s.io/cluster-name: cluster},
				ownerReferences: [{kind: OtherConfig, name: other, uid: other, controller: true}]}}`)
			e.startWatcher()
			var actual []string
			for _, event := range e.listSnapshotEvents(poolKind) {
				actual = append(actual, event.OwnerData.SecretName)
			}
			assertEqual(t, "the list of observed Secrets", actual, expected)
		})
	}
}

func TestWorkloadRestoreMarksOtherTokensOfTheCluster(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		e.putOwner("machines", "first")
		e.putConfig("first", "machines")
		e.putDataSecret("first", time.Hour)
		e.startWatcher()
		assertEqual(t, "Restore before the outcome", e.getLastEvent(events.KindConfig).Config.Restore, "")
		e.putOwner("machines", "second")
		e.putConfig("second", "machines")
		e.deliverOutcome(events.KindConfig, &events.Outcome{Result: events.Applied, WorkloadRestored: true})
		synctest.Sleep(time.Minute)

		actual := map[string]snapshot.Restore{}
		for _, event := range e.listSnapshotEvents(events.KindConfig) {
			actual[event.Reconcile.Ref.Name] = event.Config.Restore
		}
		assertEqual(t, "Restore by config", actual, map[string]snapshot.Restore{"first": snapshot.WorkloadRestored, "second": ""})
	})
}
