package schedules_test

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"path"
	"time"
)

// fault is something that is injected into an event or an API call.
type fault string

const (
	none fault = ""

	dropped    fault = "event dropped"
	delayed    fault = "event delayed"
	duplicated fault = "event duplicated"
	// retriedStale is a snapshot that comes again as a retry, from a leader whose caches stand still. Any other event is just duplicated.
	retriedStale fault = "stale snapshot served"

	failsBefore  fault = "call fails before its effect"
	failsAfter   fault = "call fails after its effect"
	refused      fault = "call refused"
	repeated     fault = "call sent twice"
	stopsBefore  fault = "writer stops before a call"
	stopsAfter   fault = "writer stops after a call"
	frozenBefore fault = "writer frozen before a call"
	frozenAfter  fault = "writer frozen after a call"
)

const (
	// untilConverged is a number of steps that ends only when all else has settled.
	untilConverged = -1
	// untilTrigger is one that ends with the trigger step.
	untilTrigger = -2
	// pastDeadlines exceeds the watcher's wait for an outcome, and a writer's trust in a snapshot.
	pastDeadlines = 7500 * time.Millisecond
)

// injectedFault is a fault with its parameters.
type injectedFault struct {
	fault
	// steps is for how many more steps it blocks the work. Zero is until the pipeline is quiet.
	steps int
	// undetected leaves it to the watcher's own deadline. Otherwise the watcher is
	// told at once that the reconcile failed, as it is when a publish times out.
	undetected bool
	// long blocks the work past all deadlines, however soon the steps are taken.
	long bool
	// redelivered is what the broker says of a late event.
	redelivered bool
}

// faults gives the injected fault of each thing by its key, such as "pool Update 2 order".
// A key says which object, which work, which attempt at it, which copy and which
// call, so the answer does not depend on what else happens, or in what order.
type faults interface {
	getEventFault(key string) injectedFault
	getCallFault(key string, write bool) injectedFault
}

// seed derives every choice from itself and a key.
type seed uint64

func (s seed) String() string { return fmt.Sprint("seed ", uint64(s)) }

func (s seed) rng(key string) *rand.Rand {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, s, key)
	return rand.New(rand.NewPCG(uint64(s), hash.Sum64()))
}

func (s seed) getEventFault(key string) injectedFault {
	return s.drawFault(key, 0.17, dropped, delayed, delayed, duplicated, duplicated, duplicated, retriedStale, retriedStale)
}

func (s seed) getCallFault(key string, write bool) injectedFault {
	if !write {
		return s.drawFault(key, 0.07, failsBefore, refused, frozenAfter, frozenAfter)
	}
	return s.drawFault(key, 0.22, failsBefore, failsAfter, refused, repeated, stopsBefore, stopsAfter, frozenBefore, frozenBefore, frozenAfter)
}

func (s seed) drawFault(key string, probability float64, from ...fault) injectedFault {
	rng := s.rng(key)
	if rng.Float64() >= probability {
		return injectedFault{}
	}
	return injectedFault{
		fault: pick(rng, from...), steps: pick(rng, 0, 0, 1, 1, 2, 3, untilConverged, untilConverged),
		undetected: rng.IntN(10) == 0, long: rng.IntN(10) == 0, redelivered: rng.IntN(3) == 0,
	}
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// scriptedFaults gives injected faults to the keys that match its patterns, and leaves all else alone.
type scriptedFaults map[string]injectedFault

func (s scriptedFaults) getCallFault(key string, _ bool) injectedFault { return s.getEventFault(key) }

func (s scriptedFaults) getEventFault(key string) injectedFault {
	for pattern, f := range s {
		if matches, _ := path.Match(pattern, key); matches {
			return f
		}
	}
	return injectedFault{}
}

// biasedFaults scripts some calls, and leaves the rest to other faults.
type biasedFaults struct {
	faults
	first scriptedFaults
}

func (b biasedFaults) getCallFault(key string, write bool) injectedFault {
	return cmp.Or(b.first.getCallFault(key, write), b.faults.getCallFault(key, write))
}
