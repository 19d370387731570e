package watcher

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/pkg/events/bus"
)

var errNotSetUp = errors.New("the streams are not set up yet")

// streamMonitor ensures that the broker's streams exist, and records whether they work. It checks them at startup,
// and then only on request.
type streamMonitor struct {
	broker    Broker
	retention bus.Retention
	// healthChecks requests a read of the queue states, and repairRequests a call of EnsureStreams.
	healthChecks, repairRequests chan struct{}
	err                          atomic.Pointer[error]
	logLimiter                   rate.Sometimes
}

func newStreamMonitor(broker Broker, retention bus.Retention) *streamMonitor {
	m := &streamMonitor{
		broker: broker, retention: retention, healthChecks: make(chan struct{}, 1), repairRequests: make(chan struct{}, 1),
		logLimiter: rate.Sometimes{Interval: 30 * time.Second},
	}
	m.err.Store(&errNotSetUp)
	m.requestRepair()
	return m
}

// requestHealthCheck is called for a slow reconcile, whose cause is usually not the broker.
func (m *streamMonitor) requestHealthCheck() { sendSignal(m.healthChecks) }

// requestRepair is called for an event that could not be published, or a reconcile that is lost.
func (m *streamMonitor) requestRepair() { sendSignal(m.repairRequests) }

func sendSignal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (m *streamMonitor) getLastError() error { return *m.err.Load() }

// isBypassed reports whether events must use the core NATS fallback.
func (m *streamMonitor) isBypassed() bool { return requiresBypass(m.getLastError()) }

// requiresBypass is false while NATS is disconnected, because JetStream may work again after the reconnect.
func requiresBypass(err error) bool { return err != nil && !errors.Is(err, bus.ErrNotConnected) }

// isStateKnown reports whether the first check has finished, successfully or not.
func (m *streamMonitor) isStateKnown() bool { return !errors.Is(m.getLastError(), errNotSetUp) }

// getQueueStates returns nil if the broker does not respond within 2s, which is well below a scrape's timeout.
func (m *streamMonitor) getQueueStates() map[string]bus.QueueState {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	queues, err := m.broker.GetQueueStates(ctx)
	if err != nil {
		m.requestHealthCheck()
	}
	return queues
}

// run serves the requests until ctx is done. It calls onTransition each time the streams fail or recover.
func (m *streamMonitor) run(ctx context.Context, onTransition func()) {
	recordResult := func(err error) {
		if before := *m.err.Swap(&err); err == nil && before != nil || requiresBypass(err) && !requiresBypass(before) {
			onTransition()
		}
		if err != nil && ctx.Err() == nil {
			m.logLimiter.Do(func() {
				klog.FromContext(ctx).Error(err, "The streams do not work; will try again", "bypassed", m.isBypassed())
			})
			m.requestRepair()
		}
	}
	for limiter := rate.NewLimiter(2, 2); limiter.Wait(ctx) == nil; {
		select {
		case <-ctx.Done():
		case <-m.repairRequests:
			recordResult(m.broker.EnsureStreams(ctx, m.retention))
		case <-m.healthChecks:
			if m.getLastError() != nil {
				continue
			}
			if _, err := m.broker.GetQueueStates(ctx); err != nil {
				recordResult(err)
			}
		}
	}
}
