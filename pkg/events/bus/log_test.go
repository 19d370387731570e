package bus

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/pkg/events"
)

func TestReadingTheLogFindsOneObjectOrTheLastOfEachConfig(t *testing.T) {
	bus, ctx := startBus(t), t.Context()
	reconcile := func(namespace, name string, number uint64) events.Reconcile {
		return events.Reconcile{Ref: events.Ref{Kind: events.KindConfig, Namespace: namespace, Name: name}, Number: number}
	}
	// More than one batch of configs, and more reconciles than are kept.
	for i := range readBatchSize + 1 {
		requireNoError(t, bus.Publish(ctx, &events.Outcome{Reconcile: reconcile("other", fmt.Sprint("a.", i), 1)}))
	}
	for n := range uint64(6) {
		requireNoError(t, bus.Publish(ctx, &events.Observed{Reconcile: reconcile("team", "a.0", n+1)}))
		requireNoError(t, bus.Publish(ctx, &events.Outcome{Reconcile: reconcile("team", "a.0", n+1)}))
	}
	requireNoError(t, bus.Publish(ctx, &events.Note{Reconcile: reconcile("team", "a.0", 6), Milestone: events.NodeJoined}))

	log, err := bus.ReadLog(ctx, reconcile("team", "a.0", 0).Ref)
	requireNoError(t, err)
	var numbers []uint64
	for _, logged := range log {
		numbers = append(numbers, logged.GetReconcile().Number)
	}
	if expected := []uint64{3, 3, 4, 4, 5, 5, 6, 6, 6}; !slices.Equal(numbers, expected) || log[len(log)-1].Note == nil {
		t.Errorf("read the reconciles %v, expected %v and a note last", numbers, expected)
	}

	for namespace, expected := range map[string]int{"team": 2, "other": readBatchSize + 1, "": readBatchSize + 3, "empty": 0} {
		visited := 0
		requireNoError(t, bus.VisitLastReconciles(ctx, namespace, func(*events.Reconcile) { visited++ }))
		if visited != expected {
			t.Errorf("visited %d reconciles in namespace %q, expected %d", visited, namespace, expected)
		}
	}
}

func TestRotationsDoNotEvictTheRetryThatPublishedAChange(t *testing.T) {
	bus, ctx := startBus(t), t.Context()
	reconcile := events.Reconcile{Ref: events.Ref{Kind: events.KindConfig, Namespace: "team", Name: "pool"}, Routine: true}
	for _, action := range append([]decision.Action{decision.Update}, slices.Repeat([]decision.Action{decision.RotateToken}, 10)...) {
		requireNoError(t, bus.Publish(ctx, &events.Outcome{Reconcile: reconcile, Action: action, Effects: []events.Effect{events.SecretUpdated}}))
	}
	log, err := bus.ReadLog(ctx, reconcile.Ref)
	requireNoError(t, err)
	if len(log) != 1+int(testRetention.MaxReconciles) || log[0].Outcome.Action != decision.Update {
		t.Errorf("the log has %d outcomes, and begins with %+v", len(log), log[0].Outcome)
	}
}
