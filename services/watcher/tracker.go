package watcher

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/services/watcher/internal/scheduler"
)

const (
	// cacheSyncTimeout bounds the wait for a reconcile's write to appear in an informer's cache.
	cacheSyncTimeout = 10 * time.Second

	initialRetryDelay = 50 * time.Millisecond
	// maxRetryDelay keeps recovery within seconds of a fault's end. A refused write needs an operator's action, so it
	// is retried less often.
	maxRetryDelay        = 4 * time.Second
	maxRefusedRetryDelay = 20 * time.Second
)

// tracker is the control loop state of one object. It has at most one reconcile in flight, whose outcome
// determines when the next may start.
type tracker struct {
	ref        events.Ref
	reads      []events.Ref
	timer      *time.Timer
	queueState scheduler.QueueState[*tracker]

	reconcileCount uint64
	// lastAttempt is the latest reconcile. It is nil once no work is due.
	lastAttempt *attempt

	// queuedAt is when the tracker last entered the backlog, and dueSince is when its current work became due.
	// awaitingReady is true from a write of new data until the config is Ready.
	queuedAt, dueSince time.Time
	awaitingReady      bool
	// lockedAt is when the init lock was acquired.
	lockedAt time.Time

	lastKnown lastKnownState
	// data is the digest of the latest version of the data Secret that an outcome reported.
	data events.DataRevision
	// refusal is why the last reconcile of an owner was refused.
	refusal conditions.Cause
}

// attempt is one reconcile.
type attempt struct {
	observation
	// repeatCount counts the consecutive earlier attempts that had the same work.
	repeatCount int
	span        trace.Span
	// outcome is nil while the reconcile is in flight.
	outcome *events.Outcome
	endedAt time.Time
	retryAt time.Time
}

// GetQueueState implements scheduler.Item.
func (tr *tracker) GetQueueState() *scheduler.QueueState[*tracker] { return &tr.queueState }

func (tr *tracker) isInFlight() bool { return tr.lastAttempt != nil && tr.lastAttempt.outcome == nil }

// evaluateTracker observes the tracker's object. It returns the observation and true if a reconcile should start
// now.
func (session *leaderSession) evaluateTracker(tr *tracker, now time.Time) (observation, bool) {
	if tr.isInFlight() && tr.lastAttempt.getAge(now) < session.timeout.getSlowThreshold() {
		session.enqueueAt(tr, tr.lastAttempt.getStartTime().Add(session.timeout.getSlowThreshold()))
		return observation{}, false
	}
	reader := &trackingReader{session: session, reads: session.readBuffer[:0]}
	o := reader.observeObject(tr, now)
	cacheBehind := reader.isCacheBehind(tr.lastAttempt, now)
	session.dependencies.setDependencies(tr, reader.reads)
	session.readBuffer = reader.reads

	if tr.isInFlight() && !session.abandonAttempt(tr, &o, now) {
		session.enqueueAt(tr, tr.lastAttempt.getStartTime().Add(session.timeout.getLostTimeout()))
		return observation{}, false
	}
	if cacheBehind {
		session.enqueueAt(tr, tr.lastAttempt.endedAt.Add(cacheSyncTimeout))
		return observation{}, false
	}
	// Release the concurrency slot only after the caches show the reconcile's writes. An API server accepts writes
	// faster than it delivers them to watches, so an earlier release would leave every watch seconds behind.
	if tr.queueState.IsInFlight() {
		session.enqueueTrackers(session.scheduler.FinishReconcile(tr, tr.lastAttempt.outcome.Result, now))
	}

	switch {
	case reader.pending:
	case o.event == nil:
		session.markIdle(tr, &o)
	default:
		retryAt, deferred := session.getRetryTime(tr, &o, now)
		session.enqueueAt(tr, getEarliest(retryAt, o.decision.RequeueAt))
		return o, !deferred
	}
	return observation{}, false
}

// abandonAttempt finishes a slow attempt if it is lost, was rerouted or its inputs have changed, and reports
// whether it did.
func (session *leaderSession) abandonAttempt(tr *tracker, o *observation, now time.Time) bool {
	session.scheduler.MarkSlow(tr)
	session.streams.requestHealthCheck()
	if tr.lastAttempt.getAge(now) >= session.timeout.getLostTimeout() {
		session.streams.requestRepair()
	} else if tr.lastAttempt.getStartTime().After(session.reroutedAt) && (o.event == nil || o.hasSameInputs(&tr.lastAttempt.observation)) {
		return false
	}
	session.finishAttempt(tr, &events.Outcome{Result: events.Lost}, now)
	tr.lastAttempt.retryAt = now
	return true
}

// isCacheBehind reports whether a cache lacks a write of attempt a, for at most cacheSyncTimeout.
func (reader *trackingReader) isCacheBehind(a *attempt, now time.Time) bool {
	if a == nil || a.outcome == nil || now.Sub(a.endedAt) >= cacheSyncTimeout {
		return false
	}
	for _, write := range a.outcome.Wrote {
		if p := reader.session.getProgress(write.Kind); p != nil && (p.resourceVersion == "" || record.IsOlder(p.resourceVersion, write.ResourceVersion)) {
			reader.recordRead(p.newRef(a.event.Reconcile.Ref.Namespace, write.Name))
			return true
		}
	}
	return false
}

// markIdle resets the tracker of an object that has no work due, and deletes it if o.untrack is set.
func (session *leaderSession) markIdle(tr *tracker, o *observation) {
	tr.lastAttempt = nil
	tr.dueSince = time.Time{}
	tr.awaitingReady = false
	session.setRefusal(tr, conditions.Cause{})
	session.enqueueTrackers(session.scheduler.Unblock(tr))
	session.enqueueAt(tr, o.decision.RequeueAt)
	if o.untrack {
		session.dependencies.setDependencies(tr, nil)
		delete(session.trackers, tr.ref)
	}
}

// getRetryTime returns the earliest time to retry the work, and whether the retry must be deferred. A zero time
// with true defers it until a dependency changes.
func (session *leaderSession) getRetryTime(tr *tracker, o *observation, now time.Time) (time.Time, bool) {
	a := tr.lastAttempt
	if a == nil || !o.hasSameWork(&a.observation) {
		return time.Time{}, false
	}
	config := o.event.Config
	switch a.outcome.Result {
	case events.Settled:
		if config == nil || o.decision.Action == decision.RemoveToken || a.outcome.Report.IsShownBy(&config.Config.Status, config.Config.Generation) {
			return time.Time{}, true
		}
	case events.Stale:
		if config != nil && config.Config.Version != a.event.Config.Config.Version {
			return time.Time{}, false
		}
	case events.Unreachable:
		if tr.queueState.IsBlocked() {
			return time.Time{}, true
		}
	case events.Applied, events.Collision, events.Failed, events.Refused, events.Lost:
	}
	return a.retryAt, now.Before(a.retryAt) && a.getStartTime().After(session.reroutedAt)
}

// finishAttempt records the outcome of the attempt in flight and computes its retry time.
func (session *leaderSession) finishAttempt(tr *tracker, outcome *events.Outcome, now time.Time) {
	a := tr.lastAttempt
	maxDelay := maxRetryDelay
	if outcome.Result == events.Refused {
		maxDelay = maxRefusedRetryDelay
	}
	a.outcome = outcome
	a.endedAt = now
	a.retryAt = now.Add(wait.Jitter(min(initialRetryDelay<<min(a.repeatCount, 16), maxDelay)*4/5, 0.25))

	a.endSpan()
	tr.recordMetrics(now)

	if s := a.event.Config; s != nil {
		tr.lastKnown.applyOutcome(s, a.decision.Action, outcome, now)
	}
	if outcome.WorkloadRestored {
		session.checkClusterTokens(getClusterRef(tr, &a.observation))
	}
	if outcome.Result == events.Unreachable || slices.Contains(outcome.Effects, events.TokenCreated) || slices.Contains(outcome.Effects, events.TokenExtended) {
		session.contactedClusters.Insert(getClusterRef(tr, &a.observation))
	}
	// A user's Secret is read again after a failure, so that its warning Event is retried.
	if outcome.Data.Secret.Exists() && (tr.ref.Kind == events.KindConfig || outcome.Report.Blocker.IsZero() || a.event.OwnerData.OurConfig != "") {
		tr.data = outcome.Data
	}
	if a.event.OwnerData != nil && outcome.Result == events.Refused {
		session.setRefusal(tr, outcome.Report.Blocker)
	}
	session.enqueueDependents(getReconcilesRef(tr.ref))
}

// checkClusterTokens starts a renewal of each token of a restored workload cluster.
func (session *leaderSession) checkClusterTokens(cluster events.Ref) {
	session.dependencies.forEachDependent(cluster, func(tr *tracker) {
		if !tr.lastKnown.activeTokenExpiry.IsZero() {
			tr.lastKnown.restore = snapshot.WorkloadRestored
			session.queue.Add(tr)
		}
	})
}

func (session *leaderSession) setRefusal(tr *tracker, refusal conditions.Cause) {
	if tr.refusal != refusal {
		tr.refusal = refusal
		session.enqueueDependents(getReconcilesRef(tr.ref))
	}
}

func (a *attempt) getStartTime() time.Time            { return a.event.Reconcile.ObservedAt }
func (a *attempt) getAge(now time.Time) time.Duration { return now.Sub(a.getStartTime()) }

// getEarliest returns the earlier of a and b, ignoring a zero time.
func getEarliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
