package watcher

import (
	"time"

	"github.com/bootstream/bootstream/pkg/events"
)

// adaptiveTimeout computes the timeouts of a reconcile. They grow with recent latency, so that a slow API server
// or a low --kube-api-qps does not cause retries that add load.
type adaptiveTimeout struct {
	// averageLatency is a moving average of the time from a snapshot to its outcome.
	averageLatency time.Duration
}

// isValidLatencySample is false for a reconcile that a fault delayed. Its latency would raise the timeouts and
// delay recovery from the next fault.
func isValidLatencySample(outcome *events.Outcome) bool {
	return !outcome.FinishedAt.IsZero() && outcome.Result != events.Unreachable && !outcome.Reconcile.Stalled
}

func (t *adaptiveTimeout) recordLatency(latency time.Duration) {
	t.averageLatency += (min(latency, maxTimeout) - t.averageLatency) / 8
}

// maxTimeout approximates a worker's timeout for one event.
const maxTimeout = 30 * time.Second

// getSlowThreshold returns the age at which a reconcile stops counting against the overall concurrency limit, and
// may be superseded by one with newer inputs.
func (t *adaptiveTimeout) getSlowThreshold() time.Duration {
	return min(max(time.Second, 2*t.averageLatency), maxTimeout)
}

// getLostTimeout returns the age at which a reconcile without an outcome is abandoned and retried. It exceeds the
// timeout of a request to a workload cluster.
func (t *adaptiveTimeout) getLostTimeout() time.Duration {
	return min(max(7*time.Second, 3*t.averageLatency), maxTimeout)
}
