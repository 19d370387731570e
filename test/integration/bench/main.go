// Command bench measures bootstream beside upstream's provider on real API
// servers, and prints a Markdown table. `make bench` runs it. It needs Linux.
//
// Every trial has API servers of its own, filled before its clock starts, so
// that no contender inherits anything from another.
package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// scenario gives some lines of the table.
type scenario struct {
	name, about string
	// quick scenarios are the default: together they take a few minutes.
	quick bool
	run   func(*bench) []line
}

var scenarios = []scenario{
	{"backlog", "1,000 waiting Machines in 10 clusters: rate and CPU", true, (*bench).backlog},
	{"one-cluster", "500 waiting Machines in one cluster", true, (*bench).oneCluster},
	{"latency", "one new config, from creation to Ready", true, (*bench).latency},
	{"wake", "100 waiting workers, after the control plane is initialized", true, (*bench).wake},
	{"requests", "requests per new Machine and pool", true, (*bench).requests},
	{"fleet", "10,000 Machines in 200 clusters: peak memory and time per config", false, (*bench).fleet},
	{"pools", "2,000 pools: time per config", false, (*bench).pools},
	{"fan-out", "one edit to a Secret that 2,000 pools read", false, (*bench).fanOut},
	{"replica-memory", "a renderer's and a writer's memory at 1,000 and 10,000 Machines", false, (*bench).replicaMemory},
	{"secrets", "memory that 10,000 unrelated Secrets add", false, (*bench).unrelatedSecrets},
	{"restart", "writes after a restart over 10,000 finished configs; status and history among them", false, (*bench).restart},
	{"scale-out", "four renderers and writers against one, with 50 ms added to each request", false, (*bench).scaleOut},
	{"fairness", "another cluster's Machines and tokens during a scale-up of 5,000", false, (*bench).fairness},
	{"hang", "latency beside a workload cluster that hangs", false, (*bench).hang},
	{"external", "the three services on a three-node NATS cluster", false, (*bench).external},
	{"payloads", "control plane, Ignition and near-1-MiB payloads", false, (*bench).payloads},
	{"webhook", "admission of a typical and of a large config", false, (*bench).webhook},
	{"offline", "render and check, on one cluster and on 500", false, (*bench).offline},
	{"queries", "status and history on a small fleet", false, (*bench).queries},
}

// bench is one run.
type bench struct {
	scale           float64
	implementations []string
	// bootstreamArgs are added to every bootstream process.
	bootstreamArgs     []string
	replicaConcurrency int
	profileDir         string

	// drained lets scenarios share a trial that they have in common.
	drained map[drainKey]drainResult
}

func main() {
	b := &bench{drained: map[drainKey]drainResult{}}
	names := flag.String("scenarios", "default", `comma-separated scenarios, "default" for those marked *, or "all"`)
	implementations := flag.String("contenders", "default,tuned,floor,bootstream", "comma-separated contenders; tuned-10, tuned-25 or tuned-100 picks one concurrency")
	args := flag.String("bootstream-args", "", "more flags for bootstream, separated by spaces")
	flag.Float64Var(&b.scale, "scale", 1, "factor on every number of objects")
	flag.IntVar(&b.replicaConcurrency, "replica-concurrency", 2, "concurrency of each replica in scale-out; four replicas must not use up the machine's cores")
	flag.StringVar(&b.profileDir, "profile", "", "folder for CPU and heap profiles of bootstream while it works off a backlog")
	flag.Usage = usage
	flag.Parse()
	b.implementations, b.bootstreamArgs = strings.Split(*implementations, ","), strings.Fields(*args)

	harness.Run(func(t harness.T) {
		chosen, err := choose(strings.Split(*names, ","))
		harness.Must(t, err)
		harness.Must(t, checkImplementations(b.implementations))
		if b.isSelected(bootstream) {
			harness.Binary(t) // Built before any clock starts.
		}
		var lines []line
		// What was measured is printed even if a later trial fails or is interrupted.
		t.Cleanup(func() { b.print(os.Stdout, lines) })
		for _, s := range chosen {
			t.Logf("%s: %s", s.name, s.about)
			lines = append(lines, s.run(b)...)
		}
	})
}

func choose(names []string) ([]scenario, error) {
	var chosen []scenario
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool {
			return name != s.name && name != "all" && (name != "default" || !s.quick)
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("unknown scenario %q: -h lists them", name)
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

func usage() {
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nScenarios:")
	for _, s := range scenarios {
		if s.quick {
			s.name += " *"
		}
		fmt.Fprintf(os.Stderr, "  %-16s%s\n", s.name, s.about)
	}
}

// size scales a number of objects.
func (b *bench) size(n int) int { return max(1, int(math.Round(float64(n)*b.scale))) }
