package pipeline_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
	"github.com/bootstream/bootstream/services/renderer"
	secretwriter "github.com/bootstream/bootstream/services/secret-writer"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// relay runs a real renderer and three real writers in this process, behind a
// watcher and a NATS server, so that a test decides when each event reaches them.
type relay struct {
	writers []*secretwriter.Writer

	mu     sync.Mutex
	random *rand.Rand
	// rendered is every write plan so far.
	rendered []*events.Rendered
	// dropFilter, if set, keeps a write plan from the writers.
	dropFilter func(*events.Rendered) bool
}

// startRelay delivers every event twice, each copy after a delay of its own.
func startRelay(t *testing.T, s *harness.Sandbox, seed uint64, args ...string) *relay {
	t.Helper()
	r, nats := &relay{random: rand.New(rand.NewPCG(seed, 0))}, harness.StartNATS(t, 1)
	for range 3 {
		writer, err := secretwriter.New(s.ManagementUser.Config, secretwriter.Options{})
		harness.Must(t, err)
		r.writers = append(r.writers, writer)
	}
	ctx := t.Context()
	keys := r.writers[0].Keyring(s.Namespace)
	harness.Must(t, keys.Load(ctx))
	core, err := kube.Core(s.ManagementUser.Config)
	harness.Must(t, err)
	eventBus, err := bus.Connect(ctx, nats.URL, "relay", keys)
	harness.Must(t, err)

	var consumers sync.WaitGroup
	t.Cleanup(func() { consumers.Wait(); eventBus.Close() })
	render := renderer.New(core, keys)
	consumers.Go(func() {
		bus.Consume(ctx, eventBus, bus.ToRender, 100, func(ctx context.Context, observed *events.Observed, _ bool) {
			r.deliverTwice(func(int) { _ = eventBus.Publish(ctx, render.Handle(ctx, observed)) })
		})
	})
	consumers.Go(func() {
		bus.Consume(ctx, eventBus, bus.ToWrite, 100, func(ctx context.Context, rendered *events.Rendered, _ bool) {
			if r.admit(rendered) {
				r.deliverTwice(func(writer int) {
					_ = eventBus.Publish(ctx, r.writers[writer].Handle(ctx, harness.CopyPlan(t, rendered), false))
				})
			}
		})
	})
	s.Launch("watcher", append(args, "--nats-url="+nats.URL)...).WaitReady()
	return r
}

func (r *relay) deliverTwice(deliver func(writer int)) {
	var copies sync.WaitGroup
	for range 2 {
		r.mu.Lock()
		delay, writer := time.Duration(r.random.IntN(150))*time.Millisecond, r.random.IntN(len(r.writers))
		r.mu.Unlock()
		copies.Go(func() { time.Sleep(delay); deliver(writer) })
	}
	copies.Wait()
}

func (r *relay) admit(rendered *events.Rendered) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rendered = append(r.rendered, rendered)
	return r.dropFilter == nil || !r.dropFilter(rendered)
}

func (r *relay) setDropFilter(dropFilter func(*events.Rendered) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropFilter = dropFilter
}

// listPlans returns the write plans so far for one config.
func (r *relay) listPlans(n *harness.Node) (plans []*events.Rendered) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rendered := range r.rendered {
		if rendered.Config != nil && rendered.Reconcile.Ref.Name == n.Config.Name {
			plans = append(plans, rendered)
		}
	}
	return plans
}

// replay hands the write plans to a writer again, as they were and then as if they had just been made.
func (r *relay) replay(t *testing.T, plans []*events.Rendered) {
	for _, rendered := range plans {
		r.writers[0].Handle(t.Context(), harness.CopyPlan(t, rendered), true)
		fresh := harness.CopyPlan(t, rendered)
		fresh.Reconcile.ObservedAt = time.Now()
		r.writers[1].Handle(t.Context(), fresh, false)
	}
}
