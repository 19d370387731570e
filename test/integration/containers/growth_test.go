package containers

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// amount is something that must not grow, and how much it may vary all the same.
type amount struct{ value, slack int }

// resourceUsage holds amounts by name. Replicas are added up, as the leader may change.
type resourceUsage map[string]amount

func (f resourceUsage) add(name string, value, slack int) {
	f[name] = amount{value: f[name].value + value, slack: slack}
}

var (
	liveHeap   = regexp.MustCompile(`# HeapAlloc = (\d+)`)
	goroutines = regexp.MustCompile(`goroutine profile: total (\d+)`)
)

func (w *testEnv) resourceUsage() resourceUsage {
	f := resourceUsage{}
	for _, s := range w.services {
		f.add(s.kind+" live heap, KiB", s.profile("heap?gc=1&debug=1", liveHeap)>>10, 2<<10)
		f.add(s.kind+" goroutines", s.profile("goroutine?debug=1", goroutines), 20)
	}
	streams := w.broker.nodes[0].jetStream()
	f.add("streams, KiB", int(streams.Bytes>>10), 2<<10)
	f.add("consumers", streams.Consumers, 0)
	return f
}

// profile returns the least of a few readings, since a reconcile may be in flight at any one.
func (s *service) profile(path string, figure *regexp.Regexp) int {
	s.t.Helper()
	var readings []int
	for range 3 {
		page, err := harness.Fetch("http://" + s.profiles + "/debug/pprof/" + path)
		harness.Must(s.t, err)
		match := figure.FindStringSubmatch(page)
		if match == nil {
			s.t.Fatalf("%s of %s lacks %s", path, s.name, figure)
		}
		reading, err := strconv.Atoi(match[1])
		harness.Must(s.t, err)
		readings = append(readings, reading)
	}
	return slices.Min(readings)
}

type growth struct {
	name   string
	before amount
	after  int
}

func (f resourceUsage) growthTo(later resourceUsage) (all []growth) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		all = append(all, growth{name: name, before: f[name], after: later[name].value})
	}
	return all
}

func (g growth) limit() int      { return g.before.value + g.before.value/10 + g.before.slack }
func (g growth) excessive() bool { return g.after > g.limit() }

func (g growth) String() string {
	return fmt.Sprintf("%-30s from %6d to %6d, limit %6d", g.name, g.before.value, g.after, g.limit())
}

func TestAGoroutineThatLeaksWithEverySecondFaultCountsAsGrowth(t *testing.T) {
	const faultsMeasured = 200 / 3
	for after, expected := range map[int]bool{90: false, 105: false, 100 + faultsMeasured/2: true} {
		before, later := resourceUsage{}, resourceUsage{}
		before.add("goroutines", 60, 20)
		before.add("goroutines", 40, 20)
		later.add("goroutines", after, 20)
		if g := before.growthTo(later)[0]; g.excessive() != expected {
			t.Errorf("%v: excessive = %t", g, !expected)
		}
	}
}
