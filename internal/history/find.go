package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootstream/bootstream/internal/inventory"
	"github.com/bootstream/bootstream/pkg/events"
)

// Log is the read interface of the event bus.
type Log interface {
	ReadLog(context.Context, events.Ref) ([]events.Logged, error)
	VisitLastReconciles(ctx context.Context, namespace string, visit func(*events.Reconcile)) error
	GetLogStart(context.Context) (time.Time, error)
}

// Find returns the timeline of a config or an owner for each namespace that has one. An empty
// namespace selects all. It does not read Kubernetes, so it also finds deleted objects.
func Find(ctx context.Context, log Log, namespace string, name inventory.Name) ([]Timeline, error) {
	if namespace != "" && name.IsConfig(name.Name) {
		timeline, err := readTimeline(ctx, log, namespace, name.Name)
		// Only a pool can have several configs over time, so a single node needs no further search.
		if err != nil || len(timeline.Events) > 0 && (name.Kind != "" || timeline.isOfSingleNode()) {
			return []Timeline{timeline}, err
		}
	}

	configs := map[string]sets.Set[string]{}
	if err := log.VisitLastReconciles(ctx, namespace, func(reconcile *events.Reconcile) {
		if kind, owner, _ := strings.Cut(reconcile.Owner, " "); name.IsOwner(kind, owner) || name.IsConfig(reconcile.Ref.Name) {
			configs[reconcile.Ref.Namespace] = sets.New(reconcile.Ref.Name).Union(configs[reconcile.Ref.Namespace])
		}
	}); err != nil {
		return nil, err
	}
	if namespace != "" && name.IsConfig(name.Name) {
		// VisitLastReconciles does not find a config if none of its reconciles has an outcome.
		configs[namespace] = sets.New(name.Name).Union(configs[namespace])
	}

	var timelines []Timeline
	for _, namespace := range sets.List(sets.KeySet(configs)) {
		timeline, err := readTimeline(ctx, log, namespace, sets.List(configs[namespace])...)
		if err != nil {
			return nil, err
		}
		if len(timeline.Events) > 0 {
			timelines = append(timelines, timeline)
		}
	}
	return timelines, nil
}

func readTimeline(ctx context.Context, log Log, namespace string, configs ...string) (Timeline, error) {
	timeline := Timeline{Namespace: namespace}
	for _, config := range configs {
		logged, err := log.ReadLog(ctx, events.Ref{Kind: events.KindConfig, Namespace: namespace, Name: config})
		if err != nil {
			return timeline, err
		}
		timeline.Events = append(timeline.Events, Fold(config, logged, time.Now())...)
	}
	slices.SortStableFunc(timeline.Events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return timeline, nil
}

func (t *Timeline) isOfSingleNode() bool {
	return slices.ContainsFunc(t.Events, func(e Event) bool {
		return e.entry != nil && e.entry.snapshot != nil && e.entry.snapshot.Owner != nil && !e.entry.snapshot.Owner.Pool
	})
}
