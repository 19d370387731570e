package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/telemetry"
	"github.com/bootstream/bootstream/pkg/events"
)

var errExpired = errors.New("the event exceeds the maximum age")

var (
	droppedEvents = telemetry.Metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "bootstream_events_set_aside_total",
		Help: "Events that were received and not acted on, by reason.",
	}, []string{"reason"})

	// dropLogLimiter prevents a client of the broker from flooding the log with invalid messages.
	dropLogLimiter = rate.Sometimes{First: 5, Interval: 10 * time.Second}
)

// defaultDropReason is for an error that asideReasons lacks.
const defaultDropReason = "KeyUnavailable"

var dropReasons = map[string]error{
	"UnknownSchema": events.ErrUnknownSchema, "UnknownKey": keyring.ErrUnknownKey,
	"NotAuthentic": events.ErrNotAuthentic, "Malformed": events.ErrMalformed, "Expired": errExpired,
}

// Prometheus sees no increase in a counter that first appears at 1.
func init() {
	droppedEvents.WithLabelValues(defaultDropReason)
	for reason := range dropReasons {
		droppedEvents.WithLabelValues(reason)
	}
}

func dropEvent(ctx context.Context, msg *nats.Msg, err error) {
	reason := defaultDropReason
	for name, kind := range dropReasons {
		if errors.Is(err, kind) {
			reason = name
		}
	}
	droppedEvents.WithLabelValues(reason).Inc()
	dropLogLimiter.Do(func() { klog.FromContext(ctx).Error(err, "Set an event aside", "subject", msg.Subject) })
}
