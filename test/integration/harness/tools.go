package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// Root returns the path of the repository's root.
func Root(t T) string {
	t.Helper()
	dir, err := root()
	Must(t, err)
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	workspace, err := runGoCommand("", "env", "GOWORK")
	if err == nil && !filepath.IsAbs(workspace) {
		err = errors.New("the working directory is outside the repository's go.work")
	}
	return filepath.Dir(workspace), err
})

// Tool returns the path of a program that `make tools` fetches, or skips the
// test. The names are kube-apiserver, kube-controller-manager, kubeadm,
// kubeadm-v1beta3, kubelet, kubectl, etcd, nats-server, clusterctl, and Cluster API's
// kubeadm-bootstrap-manager, core-manager and control-plane-manager.
func Tool(t T, name string) string {
	t.Helper()
	return getFetchedPath(t, "bin", name)
}

// OperatorCRDs returns the directory with CRDs of cert-manager, KEDA and the Prometheus Operator.
func OperatorCRDs(t T) string {
	t.Helper()
	return getFetchedPath(t, "crds")
}

func getFetchedPath(t T, elem ...string) string {
	t.Helper()
	dir := cmp.Or(os.Getenv("TOOLS_DIR"), filepath.Join(Root(t), ".tools"))
	path := filepath.Join(dir, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		Skip(t, "needs %s, which `make tools` fetches", path)
	}
	return path
}

// ClusterAPIDir returns the path of the Cluster API module's source, where its
// CRDs, RBAC rules and webhook configurations are.
func ClusterAPIDir(t T) string {
	t.Helper()
	dir, err := clusterAPIDir()
	Must(t, err)
	return dir
}

var clusterAPIDir = sync.OnceValues(func() (string, error) {
	return runGoCommand("", "list", "-f", "{{.Module.Dir}}", "sigs.k8s.io/cluster-api/version")
})

// Binary returns the path of the bootstream under test: BOOTSTREAM_BINARY if
// that is set, else one built now, with the race detector if this test has it.
func Binary(t T) string {
	t.Helper()
	path, err := binary()
	Must(t, err)
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("BOOTSTREAM_BINARY"); path != "" {
		return path, nil
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	// A stable path lets the next run skip linking. Packages run side by side, so each has its own.
	path := filepath.Join(dir, "bin", "for-"+filepath.Base(os.Args[0]), "bootstream")
	_, err = runGoCommand(dir, "build", fmt.Sprintf("-race=%t", hasRaceDetector()), "-o", path, "./cmd/bootstream")
	return path, err
})

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func runGoCommand(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
