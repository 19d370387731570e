package schedules_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// scenario is all that is decided before a schedule starts.
type scenario struct {
	name string
	// ttl is short where tokens are to be renewed, rotated and expire within the schedule.
	ttl time.Duration
	// initialized is false where the cluster has yet to run kubeadm init.
	initialized bool
	steps       []step
	faults      faults
	// streamsFlap has the streams fail for a moment whenever a reconcile is slow.
	streamsFlap bool
	// mutation, if set, breaks the writers.
	mutation mutation
}

// step is one thing that users, Cluster API or the watcher's replicas do.
type step struct {
	name string
	do   func(*schedule)
	// skipIdleWait goes on to the next step without letting the pipeline answer this one.
	skipIdleWait bool
}

// schedule is one run of a scenario, in a namespace and with a watcher of its own.
// It is the harness.T of its objects, so that a failure is its alone.
type schedule struct {
	harness.T
	*testEnv
	scenario
	clusterState
	pipeline

	ctx     context.Context
	started time.Time
	// running has the goroutines that end with the schedule.
	running sync.WaitGroup

	mu sync.Mutex
	// now counts the steps taken. Each one's channel in passed is closed after it.
	now       int
	stepDone  []chan struct{}
	triggered chan struct{}
	// working counts its goroutines that are not held, and held those that are.
	working, held int
	lastWorked    time.Time

	trace, failures []string
	broken          []checker.Rule
}

func newSchedule(t harness.T, sharedEnv *testEnv, p scenario) *schedule {
	s := &schedule{T: t, testEnv: sharedEnv, scenario: p, started: time.Now(), triggered: make(chan struct{})}
	// Two moments follow the steps: faults end, and much later what is still held goes on.
	for range len(p.steps) + 2 {
		s.stepDone = append(s.stepDone, make(chan struct{}))
	}
	return s
}

func (s *schedule) run() {
	var stop context.CancelFunc
	s.ctx, stop = context.WithCancel(context.Background())
	defer func() {
		s.running.Wait()
		// A thousand watchers' caches would add up. A last snapshot may still be counted.
		s.leaders, s.renderer, s.idle = nil, nil, nil
	}()
	defer s.withLock(stop)

	s.runWhileBusy(s.setUp)
	defer s.checker.End(s.sandbox.Namespace)
	for _, step := range s.steps {
		s.recordTrace(step.name, "")
		s.runWhileBusy(func() { step.do(s) })
		if !step.skipIdleWait {
			s.waitUntilIdle()
		}
		s.advance(step.skipIdleWait)
	}
	s.recordTrace("faults end", "")
	s.runWhileBusy(s.resume)
	s.advance(false)
	s.waitFor("it to settle while passes are still held", func() error { return s.checker.CheckConverged(s.sandbox.Namespace) })

	s.recordTrace("much later", "")
	s.advance(false)
	s.waitFor("held passes to end", func() error { return s.require(func() bool { return s.held == 0 }) })
	s.waitUntilIdle()
	s.waitFor("it to settle", func() error { return s.checker.Authenticated(s.sandbox.Namespace) })
}

// advance releases the work that was blocked until the present step.
func (s *schedule) advance(skipIdleWait bool) {
	s.mu.Lock()
	close(s.stepDone[s.now])
	s.now++
	holding := s.held > 0
	if holding {
		s.lastWorked = time.Now()
	}
	s.mu.Unlock()
	if holding && !skipIdleWait {
		s.waitUntilIdle()
	}
}

// isFaultPhaseOver reports whether fault injection has ended.
func (s *schedule) isFaultPhaseOver() bool {
	return s.require(func() bool { return s.now > len(s.steps) }) == nil
}

// after returns a channel that is closed once so many more steps have been taken.
func (s *schedule) after(steps int) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.steps)
	switch steps {
	case untilConverged:
		return s.stepDone[last+1]
	case untilTrigger:
		return s.triggered
	default:
		return s.stepDone[min(s.now+steps, last)]
	}
}

// runWhileBusy marks the schedule as busy for as long as f runs.
func (s *schedule) runWhileBusy(f func()) {
	s.count(1, 0)
	defer s.count(-1, 0)
	f()
}

// runWhileIdle marks the schedule as idle while f runs.
func (s *schedule) runWhileIdle(f func()) {
	s.count(-1, 0)
	defer s.count(1, 0)
	f()
}

// spawn does work in a goroutine of its own.
func (s *schedule) spawn(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	s.working++
	s.busy.Add(1)
	s.running.Go(func() {
		defer s.count(-1, 0)
		f()
	})
}

// blockForFault stops a piece of work as the injected fault says, while the rest of the schedule goes on.
func (s *schedule) blockForFault(f injectedFault) {
	s.count(-1, 1)
	defer s.count(1, -1)
	overdue := time.Now().Add(pastDeadlines)
	select {
	case <-s.after(f.steps):
	case <-s.ctx.Done():
	}
	if f.long {
		time.Sleep(time.Until(overdue))
	}
}

func (s *schedule) count(working, held int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working, s.held, s.lastWorked = s.working+working, s.held+held, time.Now()
	s.busy.Add(int32(working))
}

// waitUntilIdle gives the pipeline time to do all that it can. It is a matter of
// judgement, on which only the exact repetition of a schedule depends.
func (s *schedule) waitUntilIdle() {
	const quiet, limit = 120 * time.Millisecond, 3 * time.Second
	s.waitFor("the checker to see the step", s.checkChangesObserved)
	for start := time.Now(); time.Since(start) < limit; {
		time.Sleep(quiet / 2)
		if s.require(func() bool { return s.working == 0 && time.Since(s.lastWorked) > quiet }) == nil {
			return
		}
	}
}

func (s *schedule) waitFor(what string, check func() error) { harness.WaitUntil(s, what, check) }

var errNotYet = errors.New("not yet")

func (s *schedule) require(predicate func() bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !predicate() {
		return errNotYet
	}
	return nil
}

// recordTrace adds to the trace, and counts what has happened.
func (s *schedule) recordTrace(what, where string) {
	s.mu.Lock()
	s.trace = append(s.trace, fmt.Sprintf("%7.3f %s %s", time.Since(s.started).Seconds(), what, where))
	s.mu.Unlock()
	s.incrementCounter(what)
}

func (sharedEnv *testEnv) incrementCounter(what string) {
	sharedEnv.mu.Lock()
	defer sharedEnv.mu.Unlock()
	sharedEnv.counters[what]++
}

func (s *schedule) Errorf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

func (s *schedule) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// formatFailureReport returns the failures and the trace that led to them.
func (s *schedule) formatFailureReport() string {
	const lines = 150
	return strings.Join(slices.Concat(s.failures, s.trace[:min(lines, len(s.trace))]), "\n")
}
