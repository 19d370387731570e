package harness

import (
	"encoding/json"
	"os/exec"
	"strings"
)

// Outcome is what a command printed, and its exit status.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

// Execute runs a command to its end, and fails only if it cannot be started.
func Execute(t T, command *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		Must(t, err)
	}
	return Outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Expect fails unless the command had the status and printed each of parts.
func (o Outcome) Expect(t T, status int, parts ...string) Outcome {
	t.Helper()
	if o.Status != status {
		t.Fatalf("exit status %d, expected %d\n%s%s", o.Status, status, o.Stdout, o.Stderr)
	}
	for _, part := range parts {
		if !strings.Contains(o.Stdout+o.Stderr, part) {
			t.Errorf("the output lacks %q:\n%s%s", part, o.Stdout, o.Stderr)
		}
	}
	return o
}

// AssertNotPrinted fails if the command printed any of secrets.
func (o Outcome) AssertNotPrinted(t T, secrets ...string) Outcome {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(o.Stdout+o.Stderr, secret) {
			t.Errorf("the output shows %q:\n%s%s", secret, o.Stdout, o.Stderr)
		}
	}
	return o
}

// Decode returns the JSON that a command printed.
func Decode[V any](t T, o Outcome) V {
	t.Helper()
	var value V
	Must(t, json.Unmarshal([]byte(o.Stdout), &value))
	return value
}
