// Package deploy_test shows that what is shipped installs and works: the
// manifests on real API servers, and the release with real clusterctl.
package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/hack/release"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const systemNamespace = "bootstream-system"

var initialized = harness.ClusterOptions{Initialized: true}

// manifests returns a copy of deploy/k8s that has the CRDs.
func manifests(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	harness.Must(t, release.CopyManifests(t.Context(), harness.Root(t), dir))
	return dir
}

// installOperatorCRDs installs the real CRDs of cert-manager, KEDA and the Prometheus Operator.
func installOperatorCRDs(t *testing.T, server *harness.APIServer) {
	t.Helper()
	_, err := envtest.InstallCRDs(server.Admin.Config, envtest.CRDInstallOptions{
		Paths: []string{harness.OperatorCRDs(t)}, ErrorIfPathMissing: true, MaxTime: harness.DefaultTimeout,
	})
	harness.Must(t, err)
}

// run runs a program outside the checkout, and returns its standard output.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	out, err := try(t, env, program, args...)
	harness.Must(t, err)
	return out
}

func try(t *testing.T, env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	// Cleanups run programs too.
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = os.TempDir(), append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), err
}

func kubectl(t *testing.T, server *harness.APIServer, args ...string) string {
	t.Helper()
	return run(t, nil, harness.Tool(t, "kubectl"), append(args, "--kubeconfig="+server.Admin.KubeconfigFile(t), "--cache-dir="+t.TempDir())...)
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t *testing.T, elem ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(elem...))
	harness.Must(t, err)
	return string(content)
}

func waitLogged(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprintf("%q in the log", text), func() error {
		if !strings.Contains(p.Log(), text) {
			return errors.New("it is not there")
		}
		return nil
	})
}

// mustJoin shows that a new worker of the cluster gets a token that works.
func mustJoin(t *testing.T, s *harness.Sandbox, cluster *harness.Cluster) {
	t.Helper()
	if token := harness.TokenIn(cluster.Worker().WaitReady().Data["value"]); !s.Workload.Authenticates(t, token) {
		t.Error("a new worker's token does not authenticate")
	}
}

// launch runs a command for the sandbox alone. Unlike the harness, it leaves the CRD migration on.
func launch(t *testing.T, s *harness.Sandbox, program string, args ...string) *harness.Process {
	t.Helper()
	return harness.StartProcess(t, filepath.Base(program), program, append(args,
		"--kubeconfig="+s.ManagementUser.KubeconfigFile(t), "--namespace="+s.Namespace, "--system-namespace="+s.Namespace,
		"--state-dir="+t.TempDir(), "--health-addr=0", "--diagnostics-address=0")...)
}
