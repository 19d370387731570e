package watcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/pkg/events"
)

// fakeBroker records the published events. Its other methods are not called.
type fakeBroker struct {
	Broker

	mu        sync.Mutex
	published []events.Event
	// nextError is returned by the next Publish, which then records nothing.
	nextError error
}

func (b *fakeBroker) Publish(_ context.Context, event events.Event) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.nextError; err != nil {
		b.nextError = nil
		return err
	}
	b.published = append(b.published, event)
	return nil
}

func (b *fakeBroker) getPublished() []events.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.published)
}

// testEnv is a leader session in a synctest bubble. Its informers do not run: the test writes to their caches.
type testEnv struct {
	t       *testing.T
	session *leaderSession
	broker  *fakeBroker
}

func newTestEnv(t *testing.T) *testEnv {
	broker := &fakeBroker{}
	session, err := newLeaderSession(&Watcher{config: &rest.Config{Host: "unused.invalid"}, broker: broker}, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	session.spawn = func(run func(context.Context)) { go run(t.Context()) }
	t.Cleanup(session.stopTimers)
	t.Cleanup(session.queue.ShutDown)
	go func() {
		for tr, shutdown := session.queue.Get(); !shutdown; tr, shutdown = session.queue.Get() {
			session.processItem(tr)
			session.queue.Done(tr)
		}
	}()
	return &testEnv{t: t, session: session, broker: broker}
}

func (e *testEnv) advanceClock(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// applyChange checks the result of a cache write, and waits until the session has processed it.
func (e *testEnv) applyChange(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
	synctest.Wait()
}

// newOwnerlessConfig returns a config whose only work is to report that it has no owner.
func newOwnerlessConfig(age time.Duration) *configObject {
	return &configObject{
		Namespace: "tenant", Name: "config", UID: "uid", ResourceVersion: "1", Generation: 1,
		CreationTimestamp: metav1.NewTime(time.Now().Add(-age)), Spec: []byte("{}"),
	}
}

func (e *testEnv) putConfig(config *configObject) {
	e.applyChange(e.session.caches.configs.informer.Update(config))
}

func (e *testEnv) putInitLock(controlPlaneInitialized bool) {
	cluster := &clusterv1.Cluster{Namespace: "tenant", Name: "cluster", UID: "cluster", ResourceVersion: "1"}
	cluster.Status.Initialization.ControlPlaneInitialized = &controlPlaneInitialized
	status := metav1.ConditionFalse
	if controlPlaneInitialized {
		status = metav1.ConditionTrue
	}
	cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterControlPlaneInitializedCondition, Status: status}}
	e.applyChange(e.session.caches.clusters.informer.Update(cluster))
	lock := &metav1.PartialObjectMetadata{Namespace: "tenant", Name: initlock.Name("cluster"), UID: "lock", ResourceVersion: "2"}
	e.applyChange(e.session.caches.configMaps.informer.Update(lock))
}

// getSnapshotEvent returns the published event at index.
func (e *testEnv) getSnapshotEvent(index int) *events.Observed {
	e.t.Helper()
	published := e.broker.getPublished()
	if index >= len(published) {
		e.t.Fatalf("%d events were published, expected more than %d", len(published), index)
	}
	return published[index].(*events.Observed)
}

// deliverOutcome delivers an outcome for the published event at index.
func (e *testEnv) deliverOutcome(index int, result events.Result, writes ...events.Write) {
	e.session.handleOutcome(&events.Outcome{Reconcile: e.getSnapshotEvent(index).Reconcile, Result: result, Wrote: writes})
	synctest.Wait()
}

func describeEvent(event events.Event) string {
	if note, ok := event.(*events.Note); ok {
		return string(note.Milestone)
	}
	observed := event.(*events.Observed)
	o := observation{event: observed}
	if observed.Config != nil {
		o.decision = decision.Decide(observed.Config)
	}
	description := fmt.Sprintf("%s #%d", o.getActionName(), observed.Reconcile.Number)
	if observed.Reconcile.Routine {
		description += " routine"
	}
	return description
}

func TestTrackerPublishesExactlyTheExpectedEvents(t *testing.T) {
	const (
		slowThreshold = time.Second
		lostTimeout   = 7 * time.Second
	)
	statusWrite := events.Write{Kind: events.KindConfig, Name: "config", ResourceVersion: "2"}
	putOldConfig := func(e *testEnv) { e.putConfig(newOwnerlessConfig(time.Hour)) }
	changeSpec := func(e *testEnv) {
		config := newOwnerlessConfig(time.Hour)
		config.ResourceVersion = "2"
		config.Generation = 2
		e.putConfig(config)
	}

	for name, test := range map[string]struct {
		run      func(*testEnv)
		expected []string
	}{
		"a new config without an owner publishes nothing during its grace period": {
			run: func(e *testEnv) {
				e.putConfig(newOwnerlessConfig(0))
				e.advanceClock(5 * time.Second)
			},
		},
		"the end of the grace period starts a reconcile": {
			run: func(e *testEnv) {
				e.putConfig(newOwnerlessConfig(0))
				e.advanceClock(6 * time.Second)
			},
			expected: []string{"Report #1"},
		},
		"nothing is published while upstream is the leader": {
			run: func(e *testEnv) {
				e.session.upstreamIsLeader = true
				putOldConfig(e)
				e.advanceClock(time.Minute)
			},
		},
		"a reconcile without an outcome is not repeated before the lost timeout": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.advanceClock(lostTimeout - time.Millisecond)
			},
			expected: []string{"Report #1"},
		},
		"a reconcile without an outcome is repeated at the lost timeout": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.advanceClock(lostTimeout)
			},
			expected: []string{"Report #1", "Report #2 routine"},
		},
		"new inputs do not supersede a reconcile before the slow threshold": {
			run: func(e *testEnv) {
				putOldConfig(e)
				changeSpec(e)
				e.advanceClock(slowThreshold - time.Millisecond)
			},
			expected: []string{"Report #1"},
		},
		"new inputs supersede a reconcile at the slow threshold": {
			run: func(e *testEnv) {
				putOldConfig(e)
				changeSpec(e)
				e.advanceClock(slowThreshold)
			},
			expected: []string{"Report #1", "Report #2"},
		},
		"a reroute repeats a slow reconcile immediately": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.advanceClock(2 * slowThreshold)
				e.session.rerouteReconciles()
			},
			expected: []string{"Report #1", "Report #2 routine"},
		},
		"a failed reconcile is not retried before the retry delay": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.deliverOutcome(0, events.Failed)
				e.advanceClock(initialRetryDelay / 2)
			},
			expected: []string{"Report #1"},
		},
		"a failed reconcile is retried after the retry delay": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.deliverOutcome(0, events.Failed)
				e.advanceClock(initialRetryDelay)
			},
			expected: []string{"Report #1", "Report #2 routine"},
		},
		"a failed publish is retried after the retry delay": {
			run: func(e *testEnv) {
				e.broker.nextError = errors.New("injected publish error")
				putOldConfig(e)
				e.advanceClock(initialRetryDelay)
			},
			expected: []string{"Report #2 routine"},
		},
		"the outcome of an abandoned attempt does not finish its successor": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.advanceClock(lostTimeout)
				e.deliverOutcome(0, events.Failed)
				e.advanceClock(2 * slowThreshold)
			},
			expected: []string{"Report #1", "Report #2 routine"},
		},
		"no reconcile starts while the cache lacks the last write": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.deliverOutcome(0, events.Applied, statusWrite)
				e.advanceClock(cacheSyncTimeout - time.Millisecond)
			},
			expected: []string{"Report #1"},
		},
		"a write that never reaches the cache is repeated at the cache sync timeout": {
			run: func(e *testEnv) {
				putOldConfig(e)
				e.deliverOutcome(0, events.Applied, statusWrite)
				e.advanceClock(cacheSyncTimeout)
			},
			expected: []string{"Report #1", "Report #2 routine"},
		},
		"nothing more is published once the cache has the written status": {
			run: func(e *testEnv) {
				config := newOwnerlessConfig(time.Hour)
				e.putConfig(config)
				e.deliverOutcome(0, events.Applied, statusWrite)
				updated := config.deepCopy()
				updated.ResourceVersion = statusWrite.ResourceVersion
				updated.Status, _ = decision.Decide(e.getSnapshotEvent(0).Config).Report.Apply(&config.Status, config.Generation, time.Now())
				e.putConfig(&updated)
				e.advanceClock(time.Hour)
			},
			expected: []string{"Report #1"},
		},
		"the deletion of a config publishes only its milestone": {
			run: func(e *testEnv) {
				config := newOwnerlessConfig(0)
				e.putConfig(config)
				e.applyChange(e.session.caches.configs.informer.Delete(config))
				e.advanceClock(time.Hour)
			},
			expected: []string{string(events.ConfigDeleted)},
		},
		"an init lock is kept until the control plane is initialized": {
			run: func(e *testEnv) {
				e.putInitLock(false)
				e.advanceClock(time.Hour)
			},
		},
		"an init lock is released once the control plane is initialized": {
			run: func(e *testEnv) {
				e.putInitLock(false)
				e.putInitLock(true)
			},
			expected: []string{"ReleaseLock #1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := newTestEnv(t)
				test.run(env)
				synctest.Wait()
				var actual []string
				for _, event := range env.broker.getPublished() {
					actual = append(actual, describeEvent(event))
				}
				if !slices.Equal(actual, test.expected) {
					t.Errorf("published %q, expected %q", actual, test.expected)
				}
			})
		})
	}
}
