package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	probePrefix = "bootstream.probe."
	// probeAttempts is how many probes in a row must show a failed store before the stream is deleted.
	probeAttempts = 3
	// probeSize is more than most events have: a broken stream may still have room in its last file.
	probeSize = 64 << 10
)

var errProbeDropped = errors.New("the server processed the probe message and did not store it")

// probeStream stores a blank message under subject. It deletes
// a stream whose store has failed. A timeout is no evidence of that: the broker may be slow.
func (b *Bus) probeStream(ctx context.Context, stream *jetstream.StreamInfo, subject string) (err error) {
	for range probeAttempts {
		if err = b.sendProbe(ctx, stream, subject); err == nil {
			return nil
		} else if !errors.Is(err, errProbeDropped) && !hasErrorCode(err, errCodeStreamStore) {
			return fmt.Errorf("probing stream %s: %w", stream.Config.Name, err)
		}
	}
	return b.deleteBrokenStream(ctx, stream.Config.Name, err)
}

// sendProbe returns errProbeDropped if the stream's store failed silently.
//
// nats-server sends no reply to a message that it fails to write. So the probe is followed
// by a marker, which the stream rejects without a write. An unreplicated stream replies in
// order: the marker's reply without the probe's shows that the probe is not merely delayed.
// A replicated stream rejects the marker early, and replaces a leader whose write failed by itself.
func (b *Bus) sendProbe(ctx context.Context, stream *jetstream.StreamInfo, subject string) error {
	markerCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	probe, err := b.js.PublishMsgAsync(&nats.Msg{Subject: subject, Data: make([]byte, probeSize)}, jetstream.WithRetryAttempts(0))
	if err != nil {
		return err
	}
	isMarkerRejected := false
	if stream.Config.Replicas <= 1 && (stream.Cluster == nil || len(stream.Cluster.Replicas) == 0) {
		_, err := b.js.Publish(markerCtx, subject, nil, jetstream.WithExpectStream("NOT_"+stream.Config.Name), jetstream.WithRetryAttempts(0))
		isMarkerRejected = hasErrorCode(err, errCodeStreamMismatch)
	}
	select {
	case <-probe.Ok():
		return nil
	case err := <-probe.Err():
		if isMarkerRejected && errors.Is(err, jetstream.ErrAsyncPublishTimeout) {
			return errProbeDropped
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// deleteBrokenStream deletes a stream whose files were lost or whose disk was full, since a stream never recovers from
// that. Deleting it loses the stored history; keeping it would also lose all later history.
func (b *Bus) deleteBrokenStream(ctx context.Context, stream string, cause error) error {
	return errors.Join(fmt.Errorf("stream %s is broken, and will be recreated: %w", stream, cause), b.js.DeleteStream(ctx, stream))
}
