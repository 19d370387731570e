package bus

import (
	"context"
	"errors"
	"sync"

	"github.com/nats-io/nats.go"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/pkg/events"
)

// A stalled replica buffers fallback events up to these limits, and drops the rest.
const (
	maxFallbackEvents = 512
	maxFallbackBytes  = 64 << 20
)

// receiveFallback delivers this replica's share of the core NATS fallback events in the background, until ctx ends. wait
// returns after the last delivery.
func (q Queue[E]) receiveFallback(ctx context.Context, bus *Bus, deliver func(delivery)) (wait func()) {
	var receiver sync.WaitGroup
	subscription, err := bus.conn.QueueSubscribeSync(events.DirectPrefix+q.name+".>", q.consumer)
	if err == nil {
		err = subscription.SetPendingLimits(maxFallbackEvents, maxFallbackBytes)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not subscribe to the core NATS fallback")
		return receiver.Wait
	}
	receiver.Go(func() {
		defer subscription.Unsubscribe() //nolint:errcheck // It fails only once the connection is closed.
		for {
			if msg, err := subscription.NextMsgWithContext(ctx); err == nil {
				deliver(delivery{Msg: msg})
			} else if !errors.Is(err, nats.ErrSlowConsumer) {
				return
			}
		}
	})
	return receiver.Wait
}
