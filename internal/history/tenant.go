package history

import (
	"context"
	"slices"
	"time"

	"github.com/bootstream/bootstream/pkg/events"
)

// RestrictToTenant returns the part of log that is about the configs of the namespace created
// at namespaceCreated, and not about those of an earlier namespace with the same name.
// The result is for reading that namespace only.
func RestrictToTenant(log Log, namespaceCreated time.Time) Log {
	return &tenantLog{Log: log, namespaceCreated: namespaceCreated}
}

type tenantLog struct {
	Log
	namespaceCreated time.Time
}

// ReadLog attributes a snapshot by its config's creationTimestamp, which the API server sets
// from the same clock as the namespace's. The event's own time does not suffice: the watcher
// publishes a deleted config's last state until its token is removed, which can be much later.
// An outcome or a note belongs to the config of the latest snapshot at or before its reconcile.
func (l *tenantLog) ReadLog(ctx context.Context, ref events.Ref) ([]events.Logged, error) {
	log, err := l.Log.ReadLog(ctx, ref)
	var snapshots []*events.Observed
	for _, logged := range log {
		if logged.Observed != nil {
			snapshots = append(snapshots, logged.Observed)
		}
	}
	slices.SortStableFunc(snapshots, func(a, b *events.Observed) int { return b.Reconcile.ObservedAt.Compare(a.Reconcile.ObservedAt) })
	return slices.DeleteFunc(log, func(logged events.Logged) bool { return !l.belongsToTenant(logged, snapshots) }), err
}

// belongsToTenant takes the snapshots of logged's config name, newest first.
func (l *tenantLog) belongsToTenant(logged events.Logged, snapshots []*events.Observed) bool {
	reconcile, observed := logged.GetReconcile(), logged.Observed
	if reconcile == nil {
		return l.isAfterCreation(logged.Stored)
	}
	if observed == nil {
		index := slices.IndexFunc(snapshots, func(s *events.Observed) bool { return !s.Reconcile.ObservedAt.After(reconcile.ObservedAt) })
		if index < 0 {
			// Retention dropped the snapshot, or it was sent through the core NATS fallback.
			return l.isAfterCreation(reconcile.ObservedAt)
		}
		observed = snapshots[index]
	}
	return observed.Config != nil && !observed.Config.Config.Created.Before(l.namespaceCreated)
}

// isAfterCreation allows for creationTimestamp's truncation to whole seconds.
func (l *tenantLog) isAfterCreation(eventTime time.Time) bool {
	return !eventTime.Before(l.namespaceCreated.Add(time.Second))
}

// VisitLastReconciles omits the reconciles before the namespace's creation, so that an earlier owner's name matches no config.
func (l *tenantLog) VisitLastReconciles(ctx context.Context, namespace string, visit func(*events.Reconcile)) error {
	return l.Log.VisitLastReconciles(ctx, namespace, func(reconcile *events.Reconcile) {
		if !reconcile.ObservedAt.Before(l.namespaceCreated) {
			visit(reconcile)
		}
	})
}
