package cli

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const memoryLimitMiB = 600

// newLargeInput returns 31 MiB of unit between prefix and suffix. It repeats one small
// chunk, because Linux counts this process's resident set into its child's peak.
func newLargeInput(prefix, unit, suffix string) io.Reader {
	chunk := strings.Repeat(unit, 1<<20/len(unit))
	readers := []io.Reader{strings.NewReader(prefix)}
	for range 31 {
		readers = append(readers, strings.NewReader(chunk))
	}
	return io.MultiReader(append(readers, strings.NewReader(suffix))...)
}

func TestPeakMemory(t *testing.T) {
	binary := harness.BinaryWithoutRaceDetector(t)
	run := func(t *testing.T, stdin io.Reader, expectedStatus int, args ...string) string {
		t.Helper()
		var diagnostics strings.Builder
		command := exec.CommandContext(t.Context(), binary, args...)
		command.Env, command.Stdin, command.Stderr = []string{}, stdin, &diagnostics
		if args[0] == "check" {
			command.Stdout = &diagnostics
		}
		if err := command.Run(); command.ProcessState.ExitCode() != expectedStatus {
			t.Fatalf("got %v, expected exit status %d: %.500s", err, expectedStatus, &diagnostics)
		}
		if peakMiB := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10; peakMiB > memoryLimitMiB {
			t.Errorf("the peak resident set is %d MiB, over the limit of %d", peakMiB, memoryLimitMiB)
		}
		return diagnostics.String()
	}

	for name, parts := range map[string][3]string{
		"a JSON array":         {"[", "1,", "1]"},
		"JSON documents":       {"", `{"kind":"A"}`, ""},
		"nested JSON objects":  {"[", strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100) + ",", "1]"},
		"a YAML flow sequence": {"a: [", "1,", "1]"},
		"a YAML block":         {"", "- 1\n", ""},
		"YAML comments":        {"", "- 1 #\n", ""},
		"YAML documents":       {"", "---\nkind: A\n", ""},
		"YAML aliases":         {"a: &a {b: 1}\nc: [", "*a,", "1]"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.MustContain(t, run(t, newLargeInput(parts[0], parts[1], parts[2]), 1, "check"), "limit of 2000000 values")
		})
	}

	var input strings.Builder
	input.WriteString("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  k: |\n" + strings.Repeat("    "+strings.Repeat("x", 99)+"\n", 2300))
	for index := range 5000 {
		fmt.Fprintf(&input, "%smetadata: {name: c%d}\nspec: {files: [{path: /a, contentFrom: {secret: {name: s, key: k}}}]}\n", config, index)
	}
	for _, format := range []string{"text", "json"} {
		t.Run("5,000 payloads of 230 KB as "+format, func(t *testing.T) { run(t, strings.NewReader(input.String()), 0, "render", "-o", format) })
	}
}
