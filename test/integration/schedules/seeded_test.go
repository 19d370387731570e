package schedules_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	longTTL  = time.Hour
	shortTTL = 4 * time.Second
)

// generateScenario generates the steps for a Machine, a pool or a new control plane.
func (s seed) generateScenario() scenario {
	rng := s.rng("plot")
	p := scenario{name: s.String(), faults: s, ttl: longTTL, initialized: true, mutation: mutations[*mutationName]}
	p.streamsFlap = s.rng("streams").IntN(4) == 0
	var choices []step
	// A control plane costs twice as much as the others.
	switch share := rng.IntN(100); {
	case share < 44:
		choices = p.generateMachineSteps(rng)
	case share < 88:
		choices = p.generatePoolSteps(rng)
	default:
		choices = p.generateControlPlaneSteps(rng)
	}
	if p.ttl == shortTTL {
		choices = append(choices, wait(0.6), wait(1.3))
	}
	resource := pick(rng, "secrets", "secrets", "kubeadmconfigs", "kubeadmconfigs", "machines", "clusters")
	choices = append(choices, toggleClusterPause, pick(rng, failover, startSecondLeader))
	for range 2 + rng.IntN(3) {
		p.steps = append(p.steps, pick(rng, choices...))
	}
	if p.ttl == shortTTL {
		p.steps = append(p.steps, wait(0.6))
	}
	for i := range p.steps {
		p.steps[i].skipIdleWait = rng.IntN(5) == 0
	}
	if rng.IntN(4) == 0 {
		p.steps = slices.Insert(p.steps, rng.IntN(len(p.steps)), lag(resource, 1+rng.IntN(4)))
	}
	return p
}

func (p *scenario) generateMachineSteps(rng *rand.Rand) []step {
	const name = "worker"
	p.ttl = pick(rng, longTTL, shortTTL)
	p.steps = []step{add(harness.Worker, name, sampleTraits(rng, withFile, withFile, withScrubbing, withoutToken, withNameConflict)...)}
	losses := []step{deleteSecret(name), revoke(name)}
	return slices.Concat(losses, losses, []step{editSpec(name), editFile, join(name), deleteOwner(name, rng.IntN(2) == 0), togglePause(name)})
}

func (p *scenario) generatePoolSteps(rng *rand.Rand) []step {
	const name = "pool"
	p.ttl = pick(rng, longTTL, longTTL, longTTL, shortTTL)
	p.steps = []step{add(harness.Pool, name, sampleTraits(rng, withFile, withFile, withFile, withoutToken, withNameConflict)...)}
	return []step{
		editSpec(name), editSpec(name), editFile, editFile, deleteSecret(name), deleteSecret(name), revoke(name),
		rotate(name, false), rotate(name, true), pick(rng, join(name), deleteOwner(name, true)), togglePause(name),
	}
}

func (p *scenario) generateControlPlaneSteps(rng *rand.Rand) []step {
	p.initialized = false
	p.steps = []step{add(harness.ControlPlane, "first"), add(harness.ControlPlane, "second")}
	if rng.IntN(3) == 0 {
		// Only the lock excludes a second Machine while its holder is about to write. Random faults rarely reach this state.
		p.steps = slices.Insert(p.steps, 0, addCertificates)
		stalled := injectedFault{fault: frozenBefore, steps: 1 + rng.IntN(3), undetected: true}
		p.faults = biasedFaults{faults: p.faults, first: scriptedFaults{"first Publish * write*: create secrets 1": stalled}}
	}
	return []step{
		initialize, initialize, deleteOwner("first", rng.IntN(2) == 0), deleteOwner(pick(rng, "first", "second"), false),
		deleteSecret("first"), editSpec("first"),
	}
}

// sampleTraits takes each trait with a chance of one in seven.
func sampleTraits(rng *rand.Rand, traits ...trait) []trait {
	var chosen []trait
	for _, t := range traits {
		if rng.IntN(7) == 0 {
			chosen = append(chosen, t)
		}
	}
	return chosen
}

func TestSeededSchedulesViolateNoRule(t *testing.T) {
	sharedEnv := getSharedEnv(t)
	clear(sharedEnv.counters)
	var scenarios []scenario
	for i := range *count {
		scenarios = append(scenarios, slices.Repeat([]scenario{seed(*firstSeed + i).generateScenario()}, *repeat)...)
	}
	for _, s := range sharedEnv.runScenarios(t, scenarios) {
		if len(s.failures) > 0 {
			t.Errorf("%s failed. To run it again:\n\tgo test ./test/integration/schedules -run Seeded -%s -schedules 1 -repeat 10\n%s", s.name, s.name, s.formatFailureReport())
		} else if *showTrace {
			t.Logf("%s:\n%s", s.name, s.formatFailureReport())
		}
	}
	for _, what := range slices.Sorted(maps.Keys(sharedEnv.counters)) {
		t.Logf("%6d %s", sharedEnv.counters[what], what)
	}
	if *count < 1000 {
		return
	}
	// A run in which these never happened has proved nothing about them.
	for _, f := range []fault{dropped, delayed, duplicated, retriedStale, failsBefore, failsAfter, refused, repeated, stopsBefore, stopsAfter, frozenBefore, frozenAfter} {
		sharedEnv.requireSeen(t, string(f))
	}
	for _, effect := range []events.Effect{events.LockReleased, events.TokenExtended, events.TokenRestored, events.TokenDeleted, events.SecretUpdated} {
		sharedEnv.requireSeen(t, string(effect))
	}
}

func (sharedEnv *testEnv) requireSeen(t *testing.T, what string) {
	t.Helper()
	if sharedEnv.counters[what] == 0 {
		t.Errorf("no schedule had this: %s", what)
	}
}
