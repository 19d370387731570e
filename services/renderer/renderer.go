// Package renderer converts snapshots into write plans for the writers. Its only state is a bounded cache, and it writes
// no Kubernetes object, so any number of replicas can run.
package renderer

import (
	"context"
	"errors"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
)

// errStale means that an object's live version differs from its version in the snapshot.
var errStale = errors.New("the snapshot is out of date")

// Renderer builds the write plan for each Observed event.
type Renderer struct {
	keys    *keyring.Keyring
	objects *objectReader
	// clock sets RenderedAt only. Every decision uses the snapshot's time.
	clock clock.PassiveClock
}

// New returns a Renderer that reads the Secrets and ConfigMaps that configs reference through core.
func New(core corev1client.CoreV1Interface, keys *keyring.Keyring) *Renderer {
	return &Renderer{keys: keys, objects: newObjectReader(core), clock: clock.RealClock{}}
}

// Run renders up to concurrency events at once, until the context ends.
func (r *Renderer) Run(ctx context.Context, eventBus *bus.Bus, concurrency int) {
	bus.Consume(ctx, eventBus, bus.ToRender, concurrency, func(ctx context.Context, observed *events.Observed, _ bool) {
		result := r.Handle(ctx, observed)
		err := eventBus.PublishResult(ctx, result)
		if rendered, ok := result.(*events.Rendered); ok && rendered.Config != nil && errors.Is(err, bus.ErrTooLarge) {
			rendered.Config = buildFailurePlan(observed.Config, conditions.NewCause(conditions.EventTooLarge,
				"The payload does not fit in a NATS message: raise max_payload on the NATS server to 2MB"), events.Refused)
			err = eventBus.PublishResult(ctx, rendered)
		}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Could not publish a rendered event", observed.Reconcile.LogValues()...)
		}
	})
}

// Handle returns the Rendered event for observed, or its Outcome if no write is needed.
func (r *Renderer) Handle(ctx context.Context, observed *events.Observed) events.Event {
	rendered := &events.Rendered{Reconcile: observed.Reconcile, ReleaseLock: observed.InitLock}
	var err error
	switch {
	case observed.Config != nil:
		rendered.Config, err = r.buildConfigPlan(ctx, observed.Config)
	case observed.OwnerData != nil:
		rendered.Owner, err = r.buildOwnerPlan(ctx, observed.OwnerData)
	}
	rendered.RenderedAt = r.clock.Now()

	outcome := &events.Outcome{Reconcile: observed.Reconcile, RenderedAt: rendered.RenderedAt, FinishedAt: rendered.RenderedAt, Result: events.Settled}
	switch config, owner := rendered.Config, rendered.Owner; {
	case errors.Is(err, errStale):
		outcome.Result = events.Stale
	case err != nil:
		klog.FromContext(ctx).Error(err, "Could not read what the event refers to", observed.Reconcile.LogValues()...)
		outcome.Result = events.ClassifyRequestError(err)
		if observed.Config != nil {
			rendered.Config = buildFailurePlan(observed.Config, conditions.NewCause(conditions.RequestFailed, "%v", err), outcome.Result)
			return rendered
		}
	case config != nil && config.WritesNothing():
		outcome.Action = config.Action
		if config.Status != nil {
			outcome.Report = config.Status.Report
		}
	case owner != nil && owner.WritesNothing():
		outcome.Data = owner.GetData()
	default:
		return rendered
	}
	return outcome
}
