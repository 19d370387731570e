package harness

import (
	"os"
	"os/exec"
	"strings"
)

// Terminal runs bootstream's commands as one user, in a sandbox's namespace.
type Terminal struct {
	t          T
	namespace  string
	kubeconfig string
	// Env is added to the environment.
	Env []string
}

// As returns the Terminal of a user of the management server.
func (s *Sandbox) As(t T, user *User) *Terminal {
	t.Helper()
	return &Terminal{t: t, namespace: s.Namespace, kubeconfig: user.KubeconfigFile(t)}
}

// Command returns a command that has not been started. A later -n overrides the sandbox's namespace.
func (term *Terminal) Command(command string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Binary(term.t), append([]string{command, "--namespace=" + term.namespace}, args...)...)
	cmd.Env = append(append(os.Environ(), "KUBECONFIG="+term.kubeconfig, "GORACE=atexit_sleep_ms=0"), term.Env...)
	return cmd
}

// Try runs a command, and returns all that it printed and how it ended.
func (term *Terminal) Try(command string, args ...string) (string, error) {
	out, err := term.Command(command, args...).CombinedOutput()
	return string(out), err
}

// Output is [Terminal.Try] for a command that must succeed.
func (term *Terminal) Output(command string, args ...string) string {
	term.t.Helper()
	out, err := term.Try(command, args...)
	if err != nil {
		term.t.Fatalf("bootstream %s %s: %v\n%s", command, strings.Join(args, " "), err, out)
	}
	return out
}
