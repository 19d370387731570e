package history

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// fixedLog returns the same messages for every Ref.
type fixedLog struct {
	Log
	messages []events.Logged
}

func (l fixedLog) ReadLog(context.Context, events.Ref) ([]events.Logged, error) {
	return slices.Clone(l.messages), nil
}

func TestATenantReadsNothingOfAnEarlierNamespaceWithItsName(t *testing.T) {
	namespaceCreated := time.Date(2026, 3, 3, 9, 0, 0, 0, time.UTC)
	// Offsets are seconds from namespaceCreated.
	getTime := func(offset float64) time.Time {
		return namespaceCreated.Add(time.Duration(offset * float64(time.Second)))
	}
	newSnapshot := func(offset, configOffset float64) events.Logged {
		return events.Logged{Observed: &events.Observed{
			Reconcile: events.Reconcile{ObservedAt: getTime(offset)}, Config: &snapshot.Snapshot{Config: snapshot.Config{Created: getTime(configOffset)}},
		}}
	}
	newOutcome := func(offset float64) events.Logged {
		return events.Logged{Outcome: &events.Outcome{Reconcile: events.Reconcile{ObservedAt: getTime(offset)}}}
	}
	newNote := func(offset float64) events.Logged {
		return events.Logged{Note: &events.Note{Reconcile: events.Reconcile{ObservedAt: getTime(offset)}}}
	}
	newUnreadable := func(offset float64) events.Logged {
		return events.Logged{Stored: getTime(offset), Unreadable: errors.New("unknown key")}
	}
	for name, c := range map[string]struct {
		messages        []events.Logged
		expectedIndexes []uint64
	}{
		"earlier tenant":                    {[]events.Logged{newSnapshot(-9, -9), newOutcome(-9), newNote(-5), newUnreadable(-4)}, nil},
		"its passes after the recreation":   {[]events.Logged{newSnapshot(60, -9), newOutcome(60), newNote(61)}, nil},
		"its late outcome":                  {[]events.Logged{newSnapshot(2, -9), newSnapshot(3, 3), newOutcome(3), newOutcome(2)}, []uint64{1, 2}},
		"config created in the same second": {[]events.Logged{newSnapshot(0.1, 0), newOutcome(0.1), newNote(0.2)}, []uint64{0, 1, 2}},
		"watcher's clock behind":            {[]events.Logged{newSnapshot(-30, 1), newOutcome(-30)}, []uint64{0, 1}},
		"no snapshots":                      {[]events.Logged{newOutcome(-1), newNote(0.5), newOutcome(5), newUnreadable(6)}, []uint64{2, 3}},
		"same tenant recreates its config":  {[]events.Logged{newSnapshot(1, 1), newNote(2), newSnapshot(3, 3)}, []uint64{0, 1, 2}},
	} {
		for index := range c.messages {
			c.messages[index].Sequence = uint64(index)
		}
		log, err := RestrictToTenant(fixedLog{messages: c.messages}, namespaceCreated).ReadLog(t.Context(), events.Ref{})
		var indexes []uint64
		for _, logged := range log {
			indexes = append(indexes, logged.Sequence)
		}
		if err != nil || !slices.Equal(indexes, c.expectedIndexes) {
			t.Errorf("%s: read the messages %v, expected %v; error: %v", name, indexes, c.expectedIndexes, err)
		}
	}
}

// fixedReconcileLog visits the same reconciles for every namespace.
type fixedReconcileLog struct {
	Log
	reconciles []*events.Reconcile
}

func (l fixedReconcileLog) VisitLastReconciles(_ context.Context, _ string, visit func(*events.Reconcile)) error {
	for _, reconcile := range l.reconciles {
		visit(reconcile)
	}
	return nil
}

func TestTenantLogOmitsReconcilesBeforeNamespaceCreation(t *testing.T) {
	namespaceCreated := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	log := fixedReconcileLog{reconciles: []*events.Reconcile{
		{Owner: "Machine earlier", ObservedAt: namespaceCreated.Add(-time.Second)},
		{Owner: "Machine current", ObservedAt: namespaceCreated},
	}}
	var owners []string
	err := RestrictToTenant(log, namespaceCreated).VisitLastReconciles(t.Context(), "team", func(reconcile *events.Reconcile) {
		owners = append(owners, reconcile.Owner)
	})
	if expected := []string{"Machine current"}; err != nil || !slices.Equal(owners, expected) {
		t.Errorf("visited owners %q with error %v, expected %q", owners, err, expected)
	}
}
