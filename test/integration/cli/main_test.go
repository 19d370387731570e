// Package cli tests `bootstream render` and `bootstream check` as users run them.
package cli

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func bootstream(t *testing.T, stdin string, args ...string) harness.Outcome {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Binary(t), args...)
	command.Dir, command.Env = harness.Root(t), []string{"GORACE=atexit_sleep_ms=0"}
	command.Stdin = strings.NewReader(stdin)
	return harness.Execute(t, command)
}

func sharedFiles(t *testing.T, pattern ...string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(harness.SharedDir(t), filepath.Join(pattern...)))
	if err != nil || len(files) == 0 {
		t.Fatalf("no file matches %v: %v", pattern, err)
	}
	return files
}
