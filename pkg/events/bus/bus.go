// Package bus carries events over NATS: the connection, the JetStream streams,
// the one publish and the one consume loop.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
)

var (
	// ErrTooLarge means that the NATS server's max_payload is below the event's size.
	ErrTooLarge = nats.ErrMaxPayload
	// ErrNotConnected marks a connection failure, which gives no information about the state of JetStream.
	ErrNotConnected = errors.New("not connected to NATS")
)

// requestTimeout bounds a publish or any other request to the broker.
const requestTimeout = 3 * time.Second

// Bus is one service's connection to the broker.
type Bus struct {
	conn              *nats.Conn
	js                jetstream.JetStream
	keys              *keyring.Keyring
	partitionDetector *partitionDetector
	state             *connectionState
	// stopDialing aborts the dial in progress and the background lookups.
	stopDialing context.CancelFunc
}

// Close sends what is buffered, acknowledgements included, and disconnects.
func (b *Bus) Close() {
	b.stopDialing()
	b.conn.Close()
}

// Ready is a readiness check: events can be encrypted and sent.
func (b *Bus) Ready(*http.Request) error {
	_, keyErr := b.keys.Current()
	return cmp.Or(b.state.getError(), keyErr)
}

// getConnectionError is nil while there is a connection.
func (b *Bus) getConnectionError() error {
	// The state lags the connection by one asynchronous callback.
	if err := b.state.getError(); err != nil || b.conn.IsConnected() {
		return err
	}
	return ErrNotConnected
}

// diagnoseError returns the connection's error if a JetStream request failed while disconnected. Otherwise it returns err,
// after reconnecting if the server is partitioned from its peers.
func (b *Bus) diagnoseError(ctx context.Context, err error) error {
	if connErr := b.getConnectionError(); err != nil && connErr != nil {
		return connErr
	}
	b.partitionDetector.reconnectIfPartitioned(ctx, err)
	return err
}

// Publish encrypts an event and returns once JetStream has stored it, or immediately for the core NATS fallback. It does
// not retry: the watcher starts another reconcile if this one has no outcome.
func (b *Bus) Publish(ctx context.Context, event events.Event) error {
	key, err := b.keys.Current()
	if err := cmp.Or(err, b.state.getError()); err != nil {
		return err
	}
	msg, err := events.Encrypt(key, event)
	if err != nil {
		return err
	}
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(msg.Header))
	if event.GetReconcile().BypassStreams {
		err = b.conn.PublishMsg(msg)
	} else {
		err = b.storeMessage(ctx, msg)
	}
	if err != nil {
		return fmt.Errorf("publishing %d bytes to %s: %w", len(msg.Data), msg.Subject, err)
	}
	return nil
}

// PublishResult publishes the result of handling an event even if ctx has expired: a late result tells the watcher to
// increase its timeout.
func (b *Bus) PublishResult(ctx context.Context, event events.Event) error {
	return b.Publish(context.WithoutCancel(ctx), event)
}

func (b *Bus) storeMessage(ctx context.Context, msg *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := b.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	return err
}

// FollowOutcomes calls handle with each Outcome from now until the context
// ends. Outcomes can be missed; the watcher's deadlines compensate for that.
func (b *Bus) FollowOutcomes(ctx context.Context, handle func(*events.Outcome)) error {
	subscription, err := b.conn.Subscribe(events.OutcomePrefix+".>", func(msg *nats.Msg) {
		var outcome events.Outcome
		if b.decryptOrDrop(ctx, msg, &outcome) {
			handle(&outcome)
		}
	})
	if err != nil {
		return fmt.Errorf("subscribing to outcomes: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	return nil
}

// decryptOrDrop decrypts msg into event and reports whether that succeeded. If not, it drops msg.
func (b *Bus) decryptOrDrop(ctx context.Context, msg *nats.Msg, event events.Event) bool {
	err := events.Decrypt(msg, func(id string) (*keyring.Key, error) { return b.keys.Accept(ctx, id) }, event)
	if err != nil {
		dropEvent(ctx, msg, err)
	}
	return err == nil
}
