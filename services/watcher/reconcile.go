package watcher

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/platform/telemetry"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
)

// dispatchReconciles starts reconciles while the scheduler has capacity. Each tracker is re-evaluated when it is
// dequeued, so time in the backlog does not make its snapshot stale.
func (session *leaderSession) dispatchReconciles() {
	if session.upstreamIsLeader {
		return
	}
	for {
		now := time.Now()
		tr := session.scheduler.Dequeue(now)
		if tr == nil {
			return
		}
		if session.trackers[tr.ref] != tr {
			continue
		}
		if o, start := session.evaluateTracker(tr, now); start {
			session.startReconcile(tr, o, now)
		}
	}
}

func (session *leaderSession) startReconcile(tr *tracker, o observation, now time.Time) {
	previous := tr.lastAttempt
	a := &attempt{observation: o}
	tr.lastAttempt = a
	tr.reconcileCount++

	reconcile := &o.event.Reconcile
	reconcile.Ref = tr.ref
	reconcile.Session = session.id
	reconcile.Number = tr.reconcileCount
	reconcile.ObservedAt = now
	reconcile.BypassStreams = session.streams.isBypassed()
	reconcile.Routine = o.decision.Action.IsRenewal() && !decision.ChangesPool(o.event.Config)
	if previous != nil && previous.decision.Action == o.decision.Action && o.hasSameInputs(&previous.observation) {
		reconcile.Routine = true
		if o.hasSameWork(&previous.observation) {
			a.repeatCount = previous.repeatCount + 1
		}
	}

	session.scheduler.StartReconcile(tr, getClusterRef(tr, &o))
	session.enqueueAt(tr, now.Add(session.timeout.getSlowThreshold()))
	observeStage("backlog", tr.queuedAt, now)
	a.startSpan(tr.queuedAt)
	session.spawn(func(ctx context.Context) {
		session.publishEvent(telemetry.WithTraceInLogs(trace.ContextWithSpan(ctx, a.span)), o.event)
	})
}

// startSpan begins the reconcile's trace at the time of the change or deadline that triggered it.
func (a *attempt) startSpan(at time.Time) {
	_, a.span = telemetry.Tracer.Start(context.Background(), a.getActionName(), trace.WithTimestamp(at), trace.WithSpanKind(trace.SpanKindProducer))
	if reconcile := &a.event.Reconcile; a.span.IsRecording() {
		a.span.AddEvent("left the backlog")
		a.span.SetAttributes(
			attribute.String("k8s.namespace.name", reconcile.Ref.Namespace), attribute.String("bootstream.kind", string(reconcile.Ref.Kind)),
			attribute.String("bootstream.name", reconcile.Ref.Name), attribute.String("bootstream.owner", reconcile.Owner),
			attribute.String("bootstream.cluster", reconcile.ClusterName))
	}
}

func (a *attempt) endSpan() {
	result := a.outcome.Result
	blocker := a.outcome.Report.Blocker
	a.span.SetAttributes(attribute.String("bootstream.result", string(result)), attribute.String("bootstream.reason", string(blocker.Reason)))
	if result == events.Lost || result == events.Failed || !blocker.IsZero() && !blocker.Reason.IsWait() {
		a.span.SetStatus(codes.Error, blocker.Message)
	}
	a.span.End()
}

func getClusterRef(tr *tracker, o *observation) events.Ref {
	return events.Ref{Kind: kindCluster, Namespace: tr.ref.Namespace, Name: o.event.Reconcile.ClusterName}
}

func (session *leaderSession) publishEvent(ctx context.Context, event *events.Observed) {
	err := session.broker.Publish(ctx, event)
	if errors.Is(err, bus.ErrTooLarge) && event.Config != nil {
		// Without its spec the snapshot fits in a message, so the writer can report the error in the config's status.
		s := *event.Config
		s.Config.Spec = ""
		s.Owner = nil
		s.Unresolved = conditions.NewCause(conditions.EventTooLarge, "The spec does not fit in a NATS message: raise max_payload on the NATS server to 2MB")
		err = session.broker.Publish(ctx, &events.Observed{Reconcile: event.Reconcile, Config: &s})
	}
	if err != nil && ctx.Err() == nil {
		session.publishLogLimiter.Do(func() {
			klog.FromContext(ctx).Error(err, "Could not publish; will try again", event.Reconcile.LogValues()...)
		})
		session.streams.requestRepair()
		session.handleOutcome(&events.Outcome{Reconcile: event.Reconcile, Result: events.Failed})
	}
}

// handleOutcome finishes the attempt that outcome belongs to, unless that attempt was abandoned.
func (session *leaderSession) handleOutcome(outcome *events.Outcome) {
	countEffects(outcome)
	session.mu.Lock()
	defer session.mu.Unlock()
	reconcile := &outcome.Reconcile
	// The outcome of an abandoned attempt is a latency sample too: it shows that the timeout was too short.
	if reconcile.Session == session.id && reconcile.ObservedAt.After(session.reroutedAt) && isValidLatencySample(outcome) {
		session.timeout.recordLatency(time.Since(reconcile.ObservedAt))
	}
	if tr := session.trackers[reconcile.Ref]; tr != nil && tr.isInFlight() && reconcile.Session == session.id &&
		reconcile.Number == tr.reconcileCount && reconcile.ObservedAt.Equal(tr.lastAttempt.getStartTime()) {
		session.finishAttempt(tr, outcome, time.Now())
		session.queue.Add(tr)
	}
}
