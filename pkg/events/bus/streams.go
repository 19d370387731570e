package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/pkg/events"
)

const (
	logStream  = "BOOTSTREAM_LOG"
	workStream = "BOOTSTREAM_WORK"

	// maxEventAge is the age after which an event is dropped. By then the watcher has published a newer one.
	maxEventAge = time.Minute
	// handleTimeout bounds the work on one event, and is also when the broker
	// hands it to another worker.
	handleTimeout = 30 * time.Second
	maxWorkBytes  = 256 << 20
)

// Queue is a durable consumer that the replicas of one service share.
type Queue[E any] struct {
	// name identifies the queue in metrics and spans.
	name, stream, consumer, prefix string
}

// The two queues.
var (
	ToRender = Queue[events.Observed]{name: events.RenderQueue, stream: logStream, consumer: "renderer", prefix: events.ObservedPrefix}
	ToWrite  = Queue[events.Rendered]{name: events.WriteQueue, stream: workStream, consumer: "secret-writer", prefix: events.RenderedPrefix}
)

// Retention bounds the log.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
	// MaxReconciles is per object, for changes and for routine reconciles each.
	MaxReconciles int64
	// Replicas of each stream. Zero means three on a NATS cluster, else one.
	Replicas int
}

// EnsureStreams creates the streams and their consumers, or repairs them.
// The watcher calls it at start and whenever a reconcile has no outcome.
func (b *Bus) EnsureStreams(ctx context.Context, retention Retention) (err error) {
	if err := b.state.getError(); err != nil {
		return err
	}
	defer func() { err = b.diagnoseError(ctx, err) }()
	replicas := retention.Replicas
	if replicas == 0 {
		replicas = 1
		if b.conn.ConnectedClusterName() != "" {
			replicas = 3
		}
	}
	work := jetstream.StreamConfig{
		Description: "Rendered payloads, sealed, until a writer has applied them",
		Subjects:    []string{events.RenderedPrefix + ".>"},
		Retention:   jetstream.WorkQueuePolicy,
		MaxAge:      maxEventAge,
		MaxBytes:    maxWorkBytes,
		Replicas:    replicas,
	}
	log := jetstream.StreamConfig{
		Description:       "Snapshots and outcomes, sealed",
		Subjects:          []string{events.ObservedPrefix + ".>", events.OutcomePrefix + ".>", events.NotePrefix + ".>"},
		MaxAge:            retention.MaxAge,
		MaxBytes:          retention.MaxBytes,
		MaxMsgsPerSubject: retention.MaxReconciles,
		Replicas:          replicas,
	}
	// On a NATS cluster each stream waits for leader elections, so the two are set up concurrently.
	workEnsured := make(chan error)
	go func() { workEnsured <- ToWrite.ensureStream(ctx, b, jetstream.DeliverAllPolicy, work) }()
	// A recreated consumer must not process the whole history.
	return errors.Join(ToRender.ensureStream(ctx, b, jetstream.DeliverNewPolicy, log), <-workEnsured)
}

func (q Queue[E]) ensureStream(ctx context.Context, bus *Bus, deliverPolicy jetstream.DeliverPolicy, config jetstream.StreamConfig) error {
	config.Name = q.stream
	config.Subjects = append(config.Subjects, probePrefix+q.name)
	stream, err := bus.js.CreateOrUpdateStream(ctx, config)
	if hasErrorCode(err, errCodeStreamUpdate) {
		return bus.deleteBrokenStream(ctx, q.stream, err)
	} else if err != nil {
		return fmt.Errorf("setting up stream %s: %w", q.stream, err)
	}
	if err = q.ensureConsumer(ctx, stream, deliverPolicy); err != nil && !hasErrorCode(err, errCodeConsumerCreate) {
		return err
	}
	// A failure of the stream's store can be the cause of err.
	return errors.Join(err, bus.probeStream(ctx, stream.CachedInfo(), probePrefix+q.name))
}

// ensureConsumer creates or updates the queue's consumer. If its state file is corrupt, the server
// can neither load nor delete it, so the consumer is recreated in memory. Losing that state
// in a restart is harmless, since the watcher repeats every reconcile that has no outcome.
func (q Queue[E]) ensureConsumer(ctx context.Context, stream jetstream.Stream, deliverPolicy jetstream.DeliverPolicy) error {
	config := jetstream.ConsumerConfig{
		Durable:       q.consumer,
		FilterSubject: q.prefix + ".>",
		DeliverPolicy: deliverPolicy,
		AckWait:       handleTimeout,
		// The watcher bounds the work in flight, and repeats what is lost.
		MaxAckPending: -1,
		MaxDeliver:    3,
	}
	_, err := stream.CreateOrUpdateConsumer(ctx, config)
	// A consumer that is already in memory gives this code too, as its storage type cannot change.
	if hasErrorCode(err, errCodeConsumerCreate) {
		config.MemoryStorage = true
		if _, memoryErr := stream.CreateOrUpdateConsumer(ctx, config); memoryErr == nil {
			memoryConsumerLog.Do(func() {
				klog.FromContext(ctx).Info("Keeping a consumer in memory, because it cannot be kept on disk", "consumer", q.consumer, "cause", err)
			})
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("setting up consumer %s: %w", q.consumer, err)
	}
	return nil
}

var memoryConsumerLog = rate.Sometimes{First: 2, Interval: time.Hour}

// Error codes of the JetStream API.
const (
	errCodeConsumerCreate                     = jetstream.JSErrCodeConsumerCreate
	errCodeStreamMismatch jetstream.ErrorCode = 10060
	// errCodeStreamUpdate is a failure of the stream's store. A bad setting has a code of its own.
	errCodeStreamUpdate jetstream.ErrorCode = 10069
	errCodeStreamStore  jetstream.ErrorCode = 10077
)

func hasErrorCode(err error, code jetstream.ErrorCode) bool {
	apiError, ok := errors.AsType[*jetstream.APIError](err)
	return ok && apiError.ErrorCode == code
}
