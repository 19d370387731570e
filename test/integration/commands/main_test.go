// Package commands_test runs status, history and replay as users do, against real API servers.
package commands_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/test/integration/harness"
)

var sharedEnv func() *harness.Env

func TestMain(m *testing.M) {
	harness.Run(func(t harness.T) {
		sharedEnv = sync.OnceValue(func() *harness.Env {
			env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true, Management: withPodNetwork(t)})
			pointConversionAt(t, env, elsewhere)
			return env
		})
		if m.Run() != 0 {
			t.Errorf("some tests failed")
		}
	})
}

var initialized = harness.ClusterOptions{Initialized: true}

// newSandbox returns a namespace for a parallel test, and its administrator's terminal.
func newSandbox(t *testing.T) (*harness.Sandbox, *harness.Terminal) {
	t.Helper()
	t.Parallel()
	harness.Tool(t, "kube-apiserver")
	harness.Tool(t, "etcd")
	s := sharedEnv().Sandbox(t)
	return s, s.As(t, s.ManagementUser)
}

// runLocally starts `bootstream run` with its default state directory, where the terminal's commands look.
func runLocally(t *testing.T, s *harness.Sandbox, terminal *harness.Terminal, args ...string) *harness.Process {
	t.Helper()
	home, err := os.MkdirTemp("", "state") //nolint:usetesting // A test's own is too long for a socket's path.
	harness.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	terminal.Env = []string{"XDG_STATE_HOME=" + home}
	health := harness.FreeAddress(t)
	p := harness.StartProcess(t, "bootstream run", "/usr/bin/env", slices.Concat(terminal.Env, []string{
		harness.Binary(t), "run", "--kubeconfig=" + s.ManagementUser.KubeconfigFile(t), "--namespace=" + s.Namespace,
		"--system-namespace=" + s.Namespace, "--health-addr=" + health, "--diagnostics-address=0",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
	}, args)...)
	p.HealthAddr = health
	return p.WaitReady()
}

// missing returns an error unless the text matches each pattern, in their order.
func missing(text string, patterns ...string) error {
	rest := text
	for _, pattern := range patterns {
		at := regexp.MustCompile(pattern).FindStringIndex(rest)
		if at == nil {
			return fmt.Errorf("%q is missing from, or out of order in:\n%s", pattern, text)
		}
		rest = rest[at[1]:]
	}
	return nil
}

func assertContains(t *testing.T, text string, patterns ...string) {
	t.Helper()
	if err := missing(text, patterns...); err != nil {
		t.Error(err)
	}
}

func assertNotContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// waitFor runs a command line until it shows the patterns, and returns its output.
func waitFor(t *testing.T, terminal *harness.Terminal, line string, patterns ...string) (out string) {
	t.Helper()
	words := strings.Fields(line)
	harness.WaitUntil(t, "bootstream "+line, func() error {
		out, _ = terminal.Try(words[0], words[1:]...)
		return missing(out, patterns...)
	})
	return out
}

func mustFail(t *testing.T, terminal *harness.Terminal, line string, patterns ...string) {
	t.Helper()
	words := strings.Fields(line)
	out, err := terminal.Try(words[0], words[1:]...)
	if err == nil {
		t.Errorf("bootstream %s succeeded:\n%s", line, out)
	}
	assertContains(t, out, patterns...)
}

func listEvents(t *testing.T, terminal *harness.Terminal, name string, kind history.Type) []history.Event {
	t.Helper()
	var timelines history.Timelines
	harness.Must(t, json.Unmarshal([]byte(terminal.Output("history", name, "-o", "json")), &timelines))
	return slices.DeleteFunc(timelines.Items[0].Events, func(e history.Event) bool { return e.Type != kind })
}

func named(name string) harness.NodeOptions { return harness.NodeOptions{Name: name} }

func fileFrom(path, secret, key string) bootstrapv1.File {
	return bootstrapv1.File{Path: path, ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: secret, Key: key}}}
}

func waitForRotation(t *testing.T, pool *harness.Node) {
	t.Helper()
	before := harness.TokenIn(pool.Secret().Data["value"])
	harness.WaitUntil(t, "the pool's next token", func() error {
		if harness.TokenIn(pool.Secret().Data["value"]) == before {
			return fmt.Errorf("it still has %.6s", before)
		}
		return nil
	})
}
