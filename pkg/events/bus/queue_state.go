package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// QueueState is a queue's backlog, including the events that workers are processing.
type QueueState struct {
	Depth uint64
	// Oldest is zero for an empty queue.
	Oldest time.Time
}

// GetQueueStates returns the state of each queue, keyed by its name.
func (b *Bus) GetQueueStates(ctx context.Context) (_ map[string]QueueState, err error) {
	defer func() { err = b.diagnoseError(ctx, err) }()
	render, err := ToRender.getState(ctx, b.js)
	if err != nil {
		return nil, err
	}
	write, err := ToWrite.getState(ctx, b.js)
	if err != nil {
		return nil, err
	}
	return map[string]QueueState{ToRender.name: render, ToWrite.name: write}, nil
}

func (q Queue[E]) getState(ctx context.Context, js jetstream.JetStream) (QueueState, error) {
	stream, err := js.Stream(ctx, q.stream)
	if err != nil {
		return QueueState{}, err
	}
	consumer, err := stream.Consumer(ctx, q.consumer)
	if err != nil {
		return QueueState{}, err
	}
	info := consumer.CachedInfo()
	state := QueueState{Depth: info.NumPending + uint64(info.NumAckPending)}
	lastAcked := info.AckFloor.Stream
	if info.NumAckPending == 0 {
		lastAcked = info.Delivered.Stream
	}
	if state.Depth > 0 {
		// The message is missing if a worker has finished it in the meantime.
		if first, err := stream.GetMsg(ctx, lastAcked+1, jetstream.WithGetMsgSubject(q.prefix+".>")); err == nil {
			state.Oldest = first.Time
		}
	}
	return state, nil
}
