package watcher

import (
	"testing"
	"time"

	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/services/watcher/internal/scheduler"
)

func TestAdaptiveTimeoutFollowsLatency(t *testing.T) {
	var timeout adaptiveTimeout
	initial := timeout.getLostTimeout()
	for _, latency := range []time.Duration{4 * time.Second, 20 * time.Second} {
		for range scheduler.MinConcurrency {
			timeout.recordLatency(latency)
		}
		if timeout.getSlowThreshold() <= latency || timeout.getLostTimeout() <= latency {
			t.Errorf("reconciles that take %s are slow after %s and lost after %s", latency, timeout.getSlowThreshold(), timeout.getLostTimeout())
		}
	}
	for range scheduler.MinConcurrency {
		timeout.recordLatency(10 * time.Millisecond)
	}
	if timeout.getLostTimeout() != initial {
		t.Errorf("the lost timeout is %s after fast reconciles", timeout.getLostTimeout())
	}
}

func TestStalledReconcileDoesNotRaiseTimeout(t *testing.T) {
	for stalled, expected := range map[bool]time.Duration{true: 7 * time.Second, false: maxTimeout} {
		var session leaderSession
		for range scheduler.MinClusterConcurrency {
			reconcile := events.Reconcile{ObservedAt: time.Now().Add(-maxTimeout), Stalled: stalled}
			session.handleOutcome(&events.Outcome{Reconcile: reconcile, Result: events.Stale, FinishedAt: time.Now()})
		}
		if actual := session.timeout.getLostTimeout(); actual != expected {
			t.Errorf("stalled = %t: the lost timeout is %s, expected %s", stalled, actual, expected)
		}
	}
}
