package bus

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/telemetry"
	"github.com/bootstream/bootstream/pkg/events"
)

// drainTimeout is how long work in flight may continue once the context has
// ended. It fits in the ten seconds that upstream's pod gets to stop.
const drainTimeout = 8 * time.Second

var redeliveries = telemetry.Metrics.NewCounterVec(prometheus.CounterOpts{
	Name: "bootstream_redeliveries_total",
	Help: "Events that the broker delivered again, because a worker died or stalled with them.",
}, []string{"queue"})

// Handler works on one event. It reports failure through an Outcome: an event
// is never left in the broker to be retried, where it would block other events.
type Handler[E any] func(ctx context.Context, event *E, redelivered bool)

// Consume runs handle on the queue's events, up to concurrency at once, until
// the context ends. It then finishes the stored events that it has received.
// It recovers from the loss of the connection, the consumer or the stream.
func Consume[E any, P interface {
	*E
	events.Event
}](ctx context.Context, bus *Bus, queue Queue[E], concurrency int, handle Handler[E]) {
	workCtx, cancelWork := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelWork()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, cancelWork) })

	redeliveries.WithLabelValues(queue.name)

	var workers errgroup.Group
	workers.SetLimit(concurrency)
	defer workers.Wait() //nolint:errcheck // The workers return no errors.

	deliver := func(d delivery) {
		workers.Go(func() error {
			event := new(E)
			bus.handleDelivery(workCtx, queue.name, d, P(event), func(ctx context.Context) { handle(ctx, event, d.redelivered) })
			return nil
		})
	}
	defer queue.receiveFallback(ctx, bus, deliver)()
	queue.receiveStored(ctx, bus, concurrency, deliver)
}

// delivery is a received message that awaits a worker.
type delivery struct {
	*nats.Msg
	// redelivered is true if the broker has delivered the message before.
	redelivered bool
	// predatesWorker is true if the message was stored before this worker began to pull.
	predatesWorker bool
	// dropReason, if set, is why the message is dropped without being decrypted.
	dropReason error
	// ack is nil for a message of the core NATS fallback.
	ack func() error
}

// receiveStored delivers from the queue's consumer, whenever there is one, until the context ends.
func (q Queue[E]) receiveStored(ctx context.Context, bus *Bus, concurrency int, deliver func(delivery)) {
	logLimiter := rate.Sometimes{Interval: time.Minute}
	for waitingSince := time.Now(); ; {
		consumer, err := q.getConsumer(ctx, bus, time.Since(waitingSince))
		if err == nil {
			err = pullMessages(ctx, consumer, concurrency, deliver)
			waitingSince = time.Now()
		}
		// Poll at a tenth of the time waited so far, so that a new consumer is detected with at most that delay.
		delay := min(max(time.Since(waitingSince)/10, 5*time.Millisecond), time.Second)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		if delay == time.Second {
			logLimiter.Do(func() { klog.FromContext(ctx).Error(err, "Waiting for the queue, which the watcher sets up") })
		}
	}
}

var errNoLeader = errors.New("the consumer has no leader")

// getConsumer returns the queue's consumer if it can be pulled from. A pull that
// finds no leader is lost, and only missed heartbeats would show that.
func (q Queue[E]) getConsumer(ctx context.Context, bus *Bus, waited time.Duration) (jetstream.Consumer, error) {
	// A NATS cluster responds late or never for a consumer that it is still creating, so use a short timeout and retry.
	ctx, cancel := context.WithTimeout(ctx, min(max(waited, 100*time.Millisecond), requestTimeout))
	defer cancel()
	consumer, err := bus.js.Consumer(ctx, q.stream, q.consumer)
	if err != nil {
		return nil, bus.diagnoseError(ctx, err)
	}
	if group := consumer.CachedInfo().Cluster; group != nil && group.Leader == "" {
		return nil, errNoLeader
	}
	return consumer, nil
}

// pullMessages delivers messages until the consumer misses its heartbeats or is deleted, or the context ends.
func pullMessages(ctx context.Context, consumer jetstream.Consumer, concurrency int, deliver func(delivery)) error {
	startTime := time.Now()
	// Prefetching more would take work from idle replicas.
	messages, err := consumer.Messages(jetstream.PullMaxMessages(min(concurrency, 32)), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Drain)()
	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		deliver(newDelivery(msg, startTime))
	}
}

func newDelivery(stored jetstream.Msg, pullingSince time.Time) delivery {
	d := delivery{Msg: &nats.Msg{Subject: stored.Subject(), Header: stored.Headers(), Data: stored.Data()}, ack: stored.Ack}
	switch metadata, err := stored.Metadata(); {
	case err != nil:
		d.dropReason = events.ErrMalformed
	case metadata.NumPending > 0 && time.Since(metadata.Timestamp) > maxEventAge:
		d.dropReason = errExpired
	default:
		d.redelivered = metadata.NumDelivered > 1
		d.predatesWorker = metadata.Timestamp.Before(pullingSince)
	}
	return d
}

// handleDelivery decrypts one message into event, runs handle and acknowledges the message.
func (b *Bus) handleDelivery(ctx context.Context, queue string, d delivery, event events.Event, handle func(context.Context)) {
	if d.ack != nil {
		defer d.ack() //nolint:errcheck // A lost acknowledgement means a duplicate, which is harmless.
	}
	defer func() {
		// A panic caused by one config's data must not crash the service for all other configs.
		if cause := recover(); cause != nil {
			klog.FromContext(ctx).Error(fmt.Errorf("%v", cause), "Panic while handling an event", "subject", d.Subject, "stack", string(debug.Stack()))
		}
	}()

	if d.dropReason != nil {
		dropEvent(ctx, d.Msg, d.dropReason)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handleTimeout)
	defer cancel()
	if !b.decryptOrDrop(ctx, d.Msg, event) {
		return
	}
	if d.redelivered {
		redeliveries.WithLabelValues(queue).Inc()
	}
	if d.redelivered || d.predatesWorker {
		event.GetReconcile().Stalled = true
	}
	ctx = otel.GetTextMapPropagator().Extract(ctx, propagation.HeaderCarrier(d.Header))
	ctx, span := telemetry.Tracer.Start(ctx, queue, trace.WithSpanKind(trace.SpanKindConsumer))
	defer span.End()
	handle(telemetry.WithTraceInLogs(ctx))
}
