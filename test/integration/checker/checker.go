// Package checker holds bootstream's rules, once, for every test that injects
// faults. It records all that happens on a management and a workload API server,
// and evaluates that history by what users can see: data, tokens, Machines and
// conditions. It uses none of bootstream's code, and never reads its record.
//
// It follows Machines and MachinePools in every namespace. Their payloads must
// not be compressed, and their tokens must be bootstream's.
package checker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// Rule identifies an invariant that bootstream guarantees.
type Rule string

// The rules that hold at every moment.
const (
	OneInit            Rule = "at most one Machine of a cluster holds init data"
	DataNeverChanges   Rule = "a Machine's data never changes"
	PoolNeverGoesBack  Rule = "a pool never goes back to older data"
	TokenBeforeSecret  Rule = "a token exists before a Secret names it"
	SecretBeforeReady  Rule = "a Secret exists before Ready is reported"
	TokensAuthenticate Rule = "every published token authenticates"
	NoSurplusToken     Rule = "no surplus token outlives its expiry"
	RevocationHolds    Rule = "a revoked token stays revoked"
	ForeignUntouched   Rule = "no foreign Secret is touched"
	NoTokenInStatus    Rule = "no condition holds a token"
	NoStarvation       Rule = "no namespace stops the service for another"
	OnlyInputsRoll     Rule = "only a change of a pool's inputs rolls it"
	NoFalseAllClear    Rule = "a command that exits 0 has done what it was asked to"
)

// Violation is one failed check of a Rule. It names tokens by their ID alone.
type Violation struct {
	Rule              Rule
	Namespace, Detail string
}

func (v Violation) String() string {
	return fmt.Sprintf("broken in %s: %s: %s", v.Namespace, v.Rule, v.Detail)
}

// Timing holds the watcher's token flags.
type Timing struct {
	// TTL is --bootstrap-token-ttl, and Overlap is --token-overlap times that.
	TTL, Overlap time.Duration
	// Grace is how late bootstream may be, or the checker in seeing what it did,
	// and how long recovery may take after an outage or a pause.
	Grace time.Duration
}

// Checker watches until its test ends. It is safe for concurrent use.
type Checker struct {
	t       harness.T
	env     *harness.Env
	timing  Timing
	streams []follower

	mu              sync.Mutex
	namespaceStates map[string]*namespaceState
	sightings       map[types.UID]observation
	// tokens has every bootstrap token by its ID, whoever made it.
	tokens  history[token]
	revoked sets.Set[string]
	// absentAt has the workload server's revision at which a token that a Secret had named was not there.
	absentAt map[string]uint64
	// relistedAt is when a stream last found that it had missed changes.
	relistedAt time.Time
	// outages and rekeyed concern every namespace.
	outages    []*period
	keyChanged bool
}

// Start returns once the checker is watching both servers. It outlives their restarts.
func Start(t harness.T, env *harness.Env, timing Timing) *Checker {
	t.Helper()
	c := &Checker{
		t: t, env: env, timing: timing,
		namespaceStates: map[string]*namespaceState{}, sightings: map[types.UID]observation{},
		tokens: history[token]{}, revoked: sets.New[string](), absentAt: map[string]uint64{},
	}
	c.streams = c.newStreams()
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() { stop(); running.Wait() })
	for _, s := range c.streams {
		harness.Must(t, s.list(ctx))
		running.Go(func() { s.follow(ctx) })
	}
	return c
}

// Violations evaluates all that has happened so far. Both servers must be up.
func (c *Checker) Violations() []Violation {
	c.t.Helper()
	// The first round brings in all that has happened, and the second all that came before any of that.
	c.catchUp()
	until := time.Now()
	c.catchUp()
	if len(c.newEvaluator(until)) == 0 {
		return nil
	}
	// No list shows an object that came and went, so a watch event for one may still be pending.
	time.Sleep(time.Second)
	return c.newEvaluator(until)
}

func (c *Checker) catchUp() {
	c.t.Helper()
	for _, s := range c.streams {
		s.catchUp(c.t)
	}
}

// Verify fails the test for each of [Checker.Violations].
func (c *Checker) Verify() {
	c.t.Helper()
	for _, violation := range c.Violations() {
		c.t.Errorf("%s", violation)
	}
}

func (c *Checker) newEvaluator(until time.Time) (violations []Violation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.namespaceStates {
		j := &evaluator{Checker: c, namespaceState: s, until: until}
		if !s.ended.IsZero() && s.ended.Before(until) {
			j.until = s.ended
		}
		violations = append(violations, j.all()...)
	}
	slices.SortFunc(violations, func(a, b Violation) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(violations)
}

// evaluator applies the rules to one namespace.
type evaluator struct {
	*Checker
	*namespaceState
	// until is how far every history is known to be complete.
	until time.Time
	found []Violation
}

func (j *evaluator) all() []Violation {
	j.checkSingleInit()
	j.checkForeignUnmodified()
	for config := range j.configs.all() {
		n := j.buildNode(config)
		j.checkStatusConsistent(n)
		j.checkServed(n)
		j.checkTokensAuthenticate(n)
		j.checkNoSurplusToken(n)
		j.checkRevocationPersists(n)
		if n.isPool() {
			j.checkPoolDataMonotonic(n)
			j.checkChecksumFollowsInputs(n)
			j.checkPoolFollowsChecksum(n)
			j.checkRotations(n)
		} else {
			j.checkDataImmutable(n)
		}
	}
	return j.found
}

// reportViolation reports a violation, unless seen is too late for the histories to be complete.
func (j *evaluator) reportViolation(rule Rule, seen time.Time, format string, args ...any) {
	if !seen.After(j.until) {
		j.found = append(j.found, Violation{Rule: rule, Namespace: j.namespace, Detail: fmt.Sprintf(format, args...)})
	}
}
