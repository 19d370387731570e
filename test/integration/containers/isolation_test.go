// Package containers runs bootstream's image as separate services, on a
// three-node NATS cluster with the configuration of deploy/k8s, and breaks each
// part under load. It has a Docker engine and a network of its own.
package containers

import (
	"bytes"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/bootstream/bootstream/hack/release"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// binaryVariable names the static binary. Only the isolated copy of a test has it.
const binaryVariable = "BOOTSTREAM_ISOLATED_BINARY"

func isolated() bool { return os.Getenv(binaryVariable) != "" }

// runIsolated runs the test again in private namespaces, which have no route to
// the machine's network. Whatever it starts there ends with it.
func runIsolated(t *testing.T) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "unshare", "--net", "--mount", "ip", "link", "show").CombinedOutput(); err != nil {
		harness.Skip(t, "needs root, unshare and ip, to make private namespaces: %v %s", err, output)
	}
	harness.DockerRoot(t)
	for _, tool := range []string{"kube-apiserver", "kube-controller-manager", "etcd", "nats-server"} {
		harness.Tool(t, tool)
	}
	// A stable path lets the next run skip linking.
	binary := filepath.Join(harness.Root(t), "bin", "for-containers", "bootstream")
	harness.Must(t, release.Build(t.Context(), harness.Root(t), "v0.1.0", release.Platform{OS: "linux", Arch: runtime.GOARCH}, binary))

	self, err := os.Executable()
	harness.Must(t, err)
	args := []string{
		"--pdeathsig", "KILL", "unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc",
		"sh", "testdata/isolate.sh", self, "-test.run=^" + t.Name() + "$", "-test.v",
	}
	for _, name := range []string{"soak", "seed", "faults"} {
		args = append(args, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	child := exec.CommandContext(t.Context(), "setpriv", args...)
	child.Env = append(os.Environ(), binaryVariable+"="+binary, "TMPDIR="+t.TempDir())
	var output bytes.Buffer
	var shown io.Writer = &output
	if testing.Verbose() {
		shown = t.Output()
	}
	child.Stdout, child.Stderr = shown, shown
	// The kernel takes the thread that started the child for its parent.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := child.Run(); err != nil {
		t.Errorf("in private namespaces: %v\n%s", err, &output)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// writeFile writes a file that the containers' user can read.
func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Must(t, os.WriteFile(path, content, 0o644))
	return path
}
