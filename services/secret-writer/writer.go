// Package secretwriter performs all of bootstream's writes: init locks, certificates, tokens, data
// Secrets and status. Each write is a create or has a precondition, so any number of writers may apply
// any event any number of times, in any order.
package secretwriter

import (
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
)

// Options configure a Writer.
type Options struct {
	// WorkloadRateLimit applies to each workload cluster.
	WorkloadRateLimit kube.RateLimit
	// WrapWorkload, if set, wraps the transport of each workload cluster's client, like rest.Config.WrapTransport.
	WrapWorkload transport.WrapperFunc
	// Pod, if set, enables the in-cluster address for a self-hosted cluster.
	Pod Pod
	// Clock is the time source for token expiry, snapshot age and timestamps. It defaults to the real clock.
	Clock clock.PassiveClock
}

// Writer applies Rendered events.
type Writer struct {
	core          corev1client.CoreV1Interface
	metadata      metadata.Interface
	dynamic       dynamic.Interface
	workloadCache *workloadCache
	clock         clock.PassiveClock
}

// New returns a Writer for the management cluster at config.
func New(config *rest.Config, options Options) (*Writer, error) {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	w := &Writer{clock: options.Clock}
	var coreErr, metadataErr, dynamicErr error
	w.core, coreErr = kube.Core(config)
	w.metadata, metadataErr = metadata.NewForConfig(kube.VerifyResponses(config))
	w.dynamic, dynamicErr = dynamic.NewForConfig(kube.VerifyResponses(config))
	w.workloadCache = newWorkloadCache(w.core, config, options)
	return w, errors.Join(coreErr, metadataErr, dynamicErr)
}

// Run applies up to concurrency events in parallel, until ctx is canceled.
func (w *Writer) Run(ctx context.Context, eventBus *bus.Bus, concurrency int) {
	bus.Consume(ctx, eventBus, bus.ToWrite, concurrency, func(ctx context.Context, rendered *events.Rendered, redelivered bool) {
		if err := eventBus.PublishResult(ctx, w.Handle(ctx, rendered, redelivered)); err != nil {
			klog.FromContext(ctx).Error(err, "Could not record an outcome", rendered.Reconcile.LogValues()...)
		}
	})
}

// Handle applies one event and returns its outcome. It mutates rendered.
func (w *Writer) Handle(ctx context.Context, rendered *events.Rendered, redelivered bool) *events.Outcome {
	outcome := &events.Outcome{Reconcile: rendered.Reconcile, RenderedAt: rendered.RenderedAt}
	r := &reconcile{Writer: w, Reconcile: rendered.Reconcile, namespace: rendered.Reconcile.Ref.Namespace, outcome: outcome}
	var err error
	switch {
	case rendered.Config != nil:
		err = (&configReconcile{reconcile: r, plan: rendered.Config}).applyPlan(ctx, redelivered)
	case rendered.Owner != nil:
		err = r.applyOwnerPlan(ctx, rendered.Owner)
	case rendered.ReleaseLock != nil:
		err = r.releaseObsoleteLock(ctx)
	}
	r.finishOutcome(ctx, err)
	return outcome
}

// reconcile is the state of processing one event.
type reconcile struct {
	*Writer
	events.Reconcile
	namespace string
	outcome   *events.Outcome
	// changedInputs is true once a write has changed an input of the next snapshot.
	changedInputs bool
}

func (r *reconcile) recordEffect(effect events.Effect) {
	r.outcome.Effects = append(r.outcome.Effects, effect)
}

// recordWrite records an effect on an object that the watcher caches.
func (r *reconcile) recordWrite(effect events.Effect, kind events.Kind, name, resourceVersion string) {
	r.recordEffect(effect)
	r.outcome.Wrote = append(r.outcome.Wrote, events.Write{Kind: kind, Name: name, ResourceVersion: resourceVersion})
	r.changedInputs = r.changedInputs || kind != events.KindConfig
}

func (r *reconcile) finishOutcome(ctx context.Context, err error) {
	outcome := r.outcome
	outcome.FinishedAt = r.clock.Now()
	outcome.Result = events.Settled
	switch {
	case err != nil:
		reconcileErr := classifyError(err)
		outcome.Result = reconcileErr.result
		outcome.Report = conditions.Report{Blocker: reconcileErr.cause}
	case r.changedInputs:
		outcome.Result = events.Applied
	}

	// Each change and each new failure is logged once at level 2; renewals and retries are logged at level 4.
	blocker := outcome.Report.Blocker
	level := 4
	if !r.Routine && (len(outcome.Effects) > 0 || !blocker.IsZero()) || slices.Contains(outcome.Effects, events.StatusWritten) {
		level = 2
	}
	if log := klog.FromContext(ctx).V(level); log.Enabled() {
		values := append(r.LogValues(), "result", outcome.Result, "effects", outcome.Effects)
		if !blocker.IsZero() {
			values = append(values, "reason", blocker.Reason, "message", blocker.Message)
		}
		log.Info("Pass finished", values...)
	}
}
