package watcher

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/pkg/events"
)

// gatherGauges returns the Watcher's gauges, keyed by their name without the prefix, followed by their label values.
func (e *watcherEnv) gatherGauges() map[string]float64 {
	e.t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(e.watcher)
	families, err := registry.Gather()
	if err != nil {
		e.t.Fatal(err)
	}
	gauges := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			key := []string{strings.TrimPrefix(family.GetName(), "bootstream_")}
			for _, label := range metric.GetLabel() {
				key = append(key, label.GetValue())
			}
			gauges[strings.Join(strings.Fields(strings.Join(key, " ")), " ")] = metric.GetGauge().GetValue()
		}
	}
	return gauges
}

func (e *watcherEnv) assertGauges(expected map[string]float64) {
	e.t.Helper()
	gauges := e.gatherGauges()
	for key, value := range expected {
		if actual, exists := gauges[key]; !exists || actual != value {
			e.t.Errorf("expected %q to be %v in %v", key, value, gauges)
		}
	}
}

func TestStandbyExportsNoGauges(t *testing.T) {
	runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
		assertEqual(t, "the set of gauges", e.gatherGauges(), map[string]float64{})
	})
}

func TestTokenOfPausedConfigCountsAsAtRisk(t *testing.T) {
	runWatcherTest(t, func(_ *testing.T, e *watcherEnv) {
		e.putOwner("machines", "node")
		e.putObject("kubeadmconfigs", "node", `{metadata: {annotations: {cluster.x-k8s.io/paused: ""},
			ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, name: node, controller: true}]},
			spec: {}, status: {conditions: [{type: Paused, status: "True"}]}}`)
		e.putDataSecret("node", 6*time.Minute)
		e.startWatcher()
		synctest.Sleep(900 * time.Millisecond)
		e.assertGauges(map[string]float64{"tokens node": 1, "tokens pool": 0, "tokens_at_risk node": 0, "token_nearest_expiry_seconds node": 359})
		synctest.Sleep(time.Minute)
		e.assertGauges(map[string]float64{"tokens node": 1, "tokens_at_risk node": 1, "token_nearest_expiry_seconds node": 299})
		synctest.Sleep(5 * time.Minute)
		e.assertGauges(map[string]float64{"tokens_at_risk node": 1, "token_nearest_expiry_seconds node": -1})
	})
}

func TestLockGaugeIsAgeOfInitLock(t *testing.T) {
	runWatcherTest(t, func(_ *testing.T, e *watcherEnv) {
		e.putObject("configmaps", initlock.Name("new"), "{metadata: {labels: {cluster.x-k8s.io/cluster-name: new}}}")
		e.startWatcher()
		synctest.Sleep(900 * time.Millisecond)
		e.assertGauges(map[string]float64{"init_lock_longest_held_seconds": 3601})
		e.deleteObject("configmaps", initlock.Name("new"))
		e.assertGauges(map[string]float64{"init_lock_longest_held_seconds": 0})
	})
}

func TestStreamGaugesFollowTheBroker(t *testing.T) {
	runWatcherTest(t, func(_ *testing.T, e *watcherEnv) {
		e.startWatcher()
		e.assertGauges(map[string]float64{"streams_available": 1, "queue_depth render": 3, "queue_depth backlog": 0})
		e.broker.setStreamError(errors.New("injected stream error"))
		// The failed read of the queue states requests a health check.
		e.gatherGauges()
		synctest.Sleep(time.Second)
		e.assertGauges(map[string]float64{"streams_available": 0, "queue_depth backlog": 0})
	})
}

func TestUnreachableClusterIsExported(t *testing.T) {
	runWatcherTest(t, func(_ *testing.T, e *watcherEnv) {
		e.putOwner("machines", "node")
		e.putConfig("node", "machines")
		e.startWatcher()
		e.deliverOutcome(events.KindConfig, &events.Outcome{Result: events.Unreachable})
		e.assertGauges(map[string]float64{"workload_cluster_reachable cluster tenant": 0})
	})
}
