package containers

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"
)

var (
	soakTime = flag.Duration("soak", 0, "Inject faults at random for this long, and enforce the targets. With 0, each fault comes once.")
	seed     = flag.Uint64("seed", 0, "Repeat the choices of an earlier run.")
	only     = flag.String("faults", "", "Inject only the faults whose names match this regular expression.")
)

// faultInterval makes for at least 200 faults in 30 minutes.
const faultInterval = 9 * time.Second

func TestEveryFaultIsSurvivedWithNoRuleBrokenAndNoManualStep(t *testing.T) {
	if !isolated() {
		runIsolated(t)
		return
	}
	pattern := regexp.MustCompile(*only)
	chosen := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !pattern.MatchString(f.name) })
	if len(chosen) == 0 {
		t.Fatalf("no fault matches %q", *only)
	}
	*seed = cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed=%d", *seed)
	r := &trial{testEnv: newTestEnv(t, *seed), recoveries: map[string][]time.Duration{}, stalls: map[string]time.Duration{}}
	if *soakTime > 0 {
		r.soak(chosen)
		return
	}
	for _, f := range chosen {
		if !f.soakOnly {
			r.inject(f)
		}
	}
}

// trial is a series of faults.
type trial struct {
	*testEnv
	count      int
	recoveries map[string][]time.Duration
	// stalls has the longest of each fault.
	stalls map[string]time.Duration
}

func (r *trial) inject(f fault) {
	r.t.Helper()
	start := time.Now()
	took := r.runWithFault(f)
	r.count++
	if r.stalled > 0 {
		r.t.Logf("%3d %-20s stalled work for %4.1f s", r.count, f.name, r.stalled.Seconds())
	}
	r.stalls[f.name], r.stalled = max(r.stalls[f.name], r.stalled), 0
	r.recoveries[f.name] = append(r.recoveries[f.name], took)
	r.t.Logf("%3d %-20s progress after %4.1f s (target %v), %4.1f s in all", r.count, f.name, took.Seconds(), f.target, time.Since(start).Seconds())
}

// soak injects all faults for half of its length. The same processes and
// streams then go through the other half, whose last two thirds must add nothing.
func (r *trial) soak(chosen []fault) {
	start := time.Now()
	until := func(share float64, among []fault) {
		length := time.Duration(share * float64(*soakTime))
		for deck := []fault(nil); len(among) > 0 && (time.Since(start) < length || r.count < int(length/faultInterval)); deck = deck[1:] {
			if len(deck) == 0 {
				deck = r.shuffled(among)
			}
			r.inject(deck[0])
		}
	}
	gentle := slices.DeleteFunc(slices.Clone(chosen), func(f fault) bool { return f.resets })
	until(1.0/2, chosen)
	until(2.0/3, gentle)
	before := r.resourceUsage()
	until(1, gentle)
	growth := before.growthTo(r.resourceUsage())

	r.t.Logf("%d faults in %v", r.count, time.Since(start).Round(time.Second))
	for _, f := range chosen {
		r.verifyInvariants(f)
	}
	for _, g := range growth {
		r.report(g.excessive(), "%v", g)
	}
}

func (r *trial) shuffled(among []fault) (deck []fault) {
	for _, f := range among {
		deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
	}
	r.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func (r *trial) verifyInvariants(f fault) {
	if times := slices.Sorted(slices.Values(r.recoveries[f.name])); len(times) > 0 {
		median, worst := times[len(times)/2], times[len(times)-1]
		r.report(worst > f.target, "%-20s %3d times, progress after %4.1f s (median), %4.1f s (worst), target %v",
			f.name, len(times), median.Seconds(), worst.Seconds(), f.target)
	}
	if stall := r.stalls[f.name]; stall > 0 {
		r.report(f.stallTarget > 0 && stall > f.stallTarget, "%-20s and while it lasted, after %4.1f s (worst)", "", stall.Seconds())
	}
}

func (r *trial) report(failed bool, format string, args ...any) {
	r.t.Helper()
	if failed {
		r.t.Errorf(format+": FAILED", args...)
	} else {
		r.t.Logf(format, args...)
	}
}
