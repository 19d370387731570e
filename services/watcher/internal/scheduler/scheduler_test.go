package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bootstream/bootstream/pkg/events"
)

// testScheduler is a Scheduler with a fake clock. An item's namespace is its cluster.
type testScheduler struct {
	Scheduler[*testItem]
	now time.Time
}

type testItem struct {
	ref   events.Ref
	state QueueState[*testItem]
}

func (i *testItem) GetQueueState() *QueueState[*testItem] { return &i.state }

func newTestScheduler() *testScheduler {
	return &testScheduler{clusterQueues: map[events.Ref]*clusterQueue[*testItem]{}, now: time.Unix(1, 0)}
}

func getClusterRef(t *testItem) events.Ref { return events.Ref{Name: t.ref.Namespace} }

func (s *testScheduler) addItems(cluster string, count int, urgent bool) (last *testItem) {
	for range count {
		last = &testItem{ref: events.Ref{Namespace: cluster}}
		s.Enqueue(last, getClusterRef(last), urgent)
	}
	return last
}

func (s *testScheduler) startAll() (started []*testItem) {
	for t := s.Dequeue(s.now); t != nil; t = s.Dequeue(s.now) {
		s.StartReconcile(t, getClusterRef(t))
		started = append(started, t)
	}
	return started
}

func TestSmallClusterAndUrgentItemPrecedeBacklog(t *testing.T) {
	s := newTestScheduler()
	s.addItems("large", 5000, false)
	inFlight := s.startAll()
	smallClusterItem := s.addItems("small", 1, false)
	urgent := s.addItems("large", 1, true)
	s.FinishReconcile(inFlight[0], events.Applied, s.now)
	if started := s.startAll(); !slices.Contains(started, smallClusterItem) || !slices.Contains(started, urgent) {
		t.Errorf("%d other items were dequeued first", len(started))
	}
}

func TestConcurrencyLimitFollowsThroughput(t *testing.T) {
	for _, perSecond := range []int{100, 2000} {
		s := newTestScheduler()
		s.addItems("large", 50_000, false)
		inFlight := s.startAll()
		for range 5 * perSecond {
			s.now = s.now.Add(time.Second / time.Duration(perSecond))
			s.FinishReconcile(popFront(&inFlight), events.Applied, s.now)
			inFlight = append(inFlight, s.startAll()...)
		}
		if wait := time.Duration(len(inFlight)) * time.Second / time.Duration(perSecond); wait < throughputWindow*3/4 || wait > throughputWindow*3/2 {
			t.Errorf("at %d a second a reconcile waits %s in the broker", perSecond, wait)
		}
	}
}

func TestHungClustersDoNotStarveOthers(t *testing.T) {
	s := newTestScheduler()
	for i := range 8 {
		s.addItems(fmt.Sprint("hung", i), 1000, false)
	}
	for inFlight := s.startAll(); len(inFlight) > 0; inFlight = s.startAll() {
		for _, t := range inFlight {
			s.MarkSlow(t)
		}
	}
	if healthy := s.addItems("healthy", 1, false); !slices.Equal(s.startAll(), []*testItem{healthy}) || s.backlogSize != 8*(1000-MinClusterConcurrency) {
		t.Errorf("the healthy cluster was not served, or the backlog is %d", s.backlogSize)
	}
}

func TestSlowReconcilesAreBounded(t *testing.T) {
	s := newTestScheduler()
	for i := range 200 {
		s.addItems(fmt.Sprint(i), 50, false)
	}
	started := 0
	for inFlight := s.startAll(); len(inFlight) > 0; inFlight = s.startAll() {
		for _, t := range inFlight {
			s.MarkSlow(t)
		}
		started += len(inFlight)
	}
	if started != MinConcurrency+maxSlowCount {
		t.Errorf("%d reconciles are in flight", started)
	}
}

func TestOneProbeRetriesUnreachableClusterAndUnblocksOthers(t *testing.T) {
	s := newTestScheduler()
	s.addItems("down", 5, false)
	inFlight := s.startAll()
	for _, item := range inFlight {
		s.FinishReconcile(item, events.Unreachable, s.now)
	}
	probes := slices.DeleteFunc(inFlight, func(t *testItem) bool { return t.state.IsBlocked() })
	if len(probes) != 1 {
		t.Fatalf("there are %d probes, expected 1", len(probes))
	}
	for retry, expected := range []struct {
		result    events.Result
		unblocked int
	}{{events.Unreachable, 0}, {events.Applied, 4}} {
		s.StartReconcile(probes[0], getClusterRef(probes[0]))
		if unblocked := s.FinishReconcile(probes[0], expected.result, s.now); len(unblocked) != expected.unblocked {
			t.Errorf("retry %d unblocked %d items", retry, len(unblocked))
		}
	}
}

func TestRandomResultsLeakNoItemOrSlot(t *testing.T) {
	results := []events.Result{events.Applied, events.Failed, events.Unreachable, events.Unreachable}
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s := newTestScheduler()
		for cluster := range 6 {
			s.addItems(fmt.Sprint(cluster), 20, cluster%2 == 0)
		}
		applied := 0
		for inFlight := s.startAll(); len(inFlight) > 0; inFlight = append(inFlight, s.startAll()...) {
			i := rng.IntN(len(inFlight))
			result := results[rng.IntN(len(results))]
			done := inFlight[i]
			inFlight = slices.Delete(inFlight, i, i+1)
			s.now = s.now.Add(time.Duration(rng.IntN(100)) * time.Millisecond)
			requeued := s.FinishReconcile(done, result, s.now)
			if result == events.Applied {
				applied++
			} else if !done.state.IsBlocked() {
				requeued = append(requeued, done)
			}
			for _, t := range requeued {
				s.Enqueue(t, getClusterRef(t), false)
			}
		}
		if applied != 120 || s.inFlightCount != 0 || s.backlogSize != 0 || len(s.clusterQueues) != 0 {
			t.Fatalf("seed %d: %d applied, and what is left is %+v", seed, applied, s.Scheduler)
		}
	}
}
