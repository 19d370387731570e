package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unique"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bootstream/bootstream/pkg/events"
)

// ReadLog returns all that the log holds of one object, oldest first.
func (b *Bus) ReadLog(ctx context.Context, ref events.Ref) ([]events.Logged, error) {
	var log []events.Logged
	err := b.readMessages(ctx, jetstream.DeliverAllPolicy, []string{"bootstream.log.*.*." + ref.GetSubjectTokens()}, func(logged events.Logged) {
		if logged.Observed != nil && logged.Observed.Config != nil {
			// Most snapshots repeat the spec, which is most of their size.
			spec := &logged.Observed.Config.Config.Spec
			*spec = unique.Make(*spec).Value()
		}
		log = append(log, logged)
	})
	return log, err
}

// VisitLastReconciles calls visit with the most recent reconciles of each config that the log holds for namespace, or for
// all namespaces if namespace is empty. The reconciles name the configs' owners. It reads the last outcome and note of
// each config, and no snapshot.
func (b *Bus) VisitLastReconciles(ctx context.Context, namespace string, visit func(*events.Reconcile)) error {
	configs := events.Ref{Kind: events.KindConfig, Namespace: namespace, Name: "*"}
	if namespace == "" {
		configs.Namespace = "*"
	}
	subjects := []string{events.OutcomePrefix + ".*." + configs.GetSubjectTokens(), events.NotePrefix + ".*." + configs.GetSubjectTokens()}
	return b.readMessages(ctx, jetstream.DeliverLastPerSubjectPolicy, subjects, func(logged events.Logged) {
		if reconcile := logged.GetReconcile(); reconcile != nil {
			visit(reconcile)
		}
	})
}

// GetLogStart returns the time before which the log holds nothing.
func (b *Bus) GetLogStart(ctx context.Context) (time.Time, error) {
	stream, err := b.js.Stream(ctx, logStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && stream.CachedInfo().State.Msgs == 0 {
		return time.Now(), nil
	} else if err != nil {
		return time.Time{}, fmt.Errorf("reading the event log: %w", err)
	}
	return stream.CachedInfo().State.FirstTime, nil
}

// readBatchSize is small, since a snapshot can have a megabyte.
const readBatchSize = 32

// readMessages visits the messages that the log holds now under the subjects.
func (b *Bus) readMessages(ctx context.Context, from jetstream.DeliverPolicy, subjects []string, visit func(events.Logged)) error {
	consumer, err := b.js.CreateConsumer(ctx, logStream, jetstream.ConsumerConfig{
		FilterSubjects: subjects, DeliverPolicy: from, AckPolicy: jetstream.AckNonePolicy,
		Replicas: 1, MemoryStorage: true, InactiveThreshold: time.Minute,
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the event log: %w", err)
	}
	defer b.js.DeleteConsumer(ctx, logStream, consumer.CachedInfo().Name) //nolint:errcheck // It also expires.

	for pending := consumer.CachedInfo().NumPending; pending > 0; {
		if pending, err = b.readBatch(ctx, consumer, pending, visit); err != nil {
			return fmt.Errorf("reading the event log: %w", err)
		}
	}
	return nil
}

// readBatch visits one batch, and returns how many of the pending messages are left.
func (b *Bus) readBatch(ctx context.Context, consumer jetstream.Consumer, pending uint64, visit func(events.Logged)) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	batch, err := consumer.Fetch(int(min(pending, readBatchSize)), jetstream.FetchContext(ctx))
	if err != nil {
		return 0, err
	}
	remaining := pending
	for msg := range batch.Messages() {
		metadata, err := msg.Metadata()
		if err != nil {
			return 0, err
		}
		logged := b.decryptLogged(&nats.Msg{Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data()})
		logged.Sequence = metadata.Sequence.Stream
		logged.Stored = metadata.Timestamp
		visit(logged)
		// Retention may drop messages meanwhile.
		if remaining = min(remaining-1, metadata.NumPending); remaining == 0 {
			return 0, nil
		}
	}
	if remaining == pending {
		return 0, errors.Join(errors.New("NATS did not respond"), batch.Error())
	}
	return remaining, nil
}

// decryptLogged also accepts retired keys, because reading history causes no write.
func (b *Bus) decryptLogged(msg *nats.Msg) events.Logged {
	var (
		logged events.Logged
		event  events.Event
	)
	switch {
	case strings.HasPrefix(msg.Subject, events.ObservedPrefix):
		logged.Observed = &events.Observed{}
		event = logged.Observed
	case strings.HasPrefix(msg.Subject, events.OutcomePrefix):
		logged.Outcome = &events.Outcome{}
		event = logged.Outcome
	default:
		logged.Note = &events.Note{}
		event = logged.Note
	}
	if err := events.Decrypt(msg, b.keys.Lookup, event); err != nil {
		return events.Logged{Unreadable: err}
	}
	return logged
}
