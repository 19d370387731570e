package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// timeCommand returns the median milliseconds of some runs of a bootstream command.
func timeCommand(t harness.T, runs int, args ...string) float64 {
	samples := make([]float64, runs)
	for i := range samples {
		var stderr strings.Builder
		command := exec.CommandContext(context.Background(), harness.Binary(t), args...)
		command.Stderr = &stderr
		start := time.Now()
		if err := command.Run(); err != nil {
			t.Fatalf("bootstream %s: %v\n%s", args[0], err, &stderr)
		}
		samples[i] = milliseconds(time.Since(start))
	}
	return median(samples)
}

// offline times render and check on the example, and on one file with many copies of it.
func (b *bench) offline() (lines []line) {
	harness.Within(func(t harness.T) {
		small, large, copies := filepath.Join(harness.Root(t), "examples", "cluster.yaml"), filepath.Join(t.TempDir(), "large.yaml"), b.size(500)
		example, err := os.ReadFile(small)
		harness.Must(t, err)
		var clusters []string
		for i := range copies {
			clusters = append(clusters, strings.NewReplacer("name: example", fmt.Sprint("name: example", i), "Name: example", fmt.Sprint("Name: example", i)).Replace(string(example)))
		}
		harness.Must(t, os.WriteFile(large, []byte(strings.Join(clusters, "\n---\n")), 0o600))

		for _, command := range []string{"render", "check"} {
			one := timeCommand(t, 11, command, small)
			lines = append(lines,
				row("`"+command+"` on one cluster", " ms").ours(one).atMost(100, " ms", one),
				row(fmt.Sprintf("`%s` on %s clusters", command, number(copies)), " ms").ours(timeCommand(t, 3, command, large)))
		}
	})
	return lines
}

// timeQueries times status and history against the running bootstream, whose state is in stateDir.
func (t *trial) timeQueries(stateDir string) []line {
	cluster := []string{"--kubeconfig", t.Management.Admin.KubeconfigFile(t), "-n", t.Namespace}
	among := " among " + number(len(t.nodes)) + " configs"
	status := timeCommand(t, 3, append([]string{"status"}, cluster...)...)
	history := timeCommand(t, 3, append([]string{"history", t.nodes[0].Machine.Name, "--state-dir", stateDir}, cluster...)...)
	return []line{row("`status`"+among, " ms").ours(status).atMost(2000, " ms", status), row("`history` of a Machine"+among, " ms").ours(history)}
}

// queries is the small counterpart of what restart also measures.
func (b *bench) queries() (lines []line) {
	b.try(bootstream, timed, func(t *trial) {
		t.create(b.load(harness.Worker, 20, 2))
		observer, stateDir := t.observe(), t.TempDir()
		t.start("--state-dir=" + stateDir)
		observer.waitCount(len(t.nodes))
		t.settle()
		lines = t.timeQueries(stateDir)
	})
	return lines
}
