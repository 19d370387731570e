package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const machinePath = "PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// machine is a set of private network, mount, PID and host name namespaces. It
// sees the host's files through overlays, and has no route to the host's network.
type machine struct {
	t    *testing.T
	name string
	pid  string
}

func requireNamespaces(t *testing.T) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "unshare", "--net", "--mount", "ip", "link", "show").CombinedOutput(); err != nil {
		harness.Skip(t, "needs root, unshare and ip, to make private namespaces: %v %s", err, output)
	}
}

func startMachine(t *testing.T, name string) *machine {
	t.Helper()
	requireNamespaces(t)
	harness.Tool(t, "kube-controller-manager")
	self, err := os.Executable()
	harness.Must(t, err)
	testdata, err := filepath.Abs("testdata")
	harness.Must(t, err)

	process := harness.StartProcess(t, name, "unshare",
		"--net", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc",
		"env", machinePath, "sh", filepath.Join(testdata, "power-on.sh"),
		name, filepath.Dir(harness.Tool(t, "kubeadm")), self, harness.CloudInitRoot(t), testdata)
	harness.WaitUntil(t, name+" to power on", func() error {
		if !process.Running() {
			t.Fatalf("%s did not power on", name)
		}
		if !strings.Contains(process.Log(), "powered on") {
			return errors.New("still mounting")
		}
		return nil
	})
	m := &machine{t: t, name: name, pid: strconv.Itoa(process.PID())}
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := m.try(nil, "tail -n 15 /var/log/kubelet.log /var/log/pod-*.log")
			t.Logf("logs of %s:\n%s", name, logs)
		}
	})
	return m
}

// try runs a shell script on the machine and returns all that it printed.
func (m *machine) try(stdin []byte, script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*harness.DefaultTimeout)
	defer cancel()
	namespaces := "/proc/" + m.pid + "/ns/"
	command := exec.CommandContext(ctx, "nsenter", "--target", m.pid, "--net", "--mount", "--uts", "--ipc",
		"--pid="+namespaces+"pid_for_children", "sh", "-ec", script)
	command.Env = []string{machinePath, "HOME=/root", "LANG=C.UTF-8", "GORACE=atexit_sleep_ms=0"}
	command.Stdin = bytes.NewReader(stdin)
	command.WaitDelay = harness.DefaultTimeout / 10
	output, err := command.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (m *machine) run(script string) string {
	m.t.Helper()
	output, err := m.try(nil, script)
	if err != nil {
		m.t.Fatalf("%s: %s: %v\n%s", m.name, script, err, output)
	}
	return output
}

func (m *machine) expect(script, expected string) {
	m.t.Helper()
	if actual := m.run(script); actual != expected {
		m.t.Errorf("%s: %s printed %q, expected %q", m.name, script, actual, expected)
	}
}

// boot has cloud-init run a payload that must succeed.
func (m *machine) boot(payload []byte) {
	m.t.Helper()
	if output, err := m.try(payload, "cloud-init.sh; test -s "+successFile); err != nil {
		m.t.Fatalf("%s did not bootstrap: %v\n%s", m.name, err, output)
	}
}

// address is that of the i-th machine given to connect.
func address(i int) string { return fmt.Sprint("192.0.2.", 10+i) }

// connect puts machines on one network, whose bridge is in the first of them.
func connect(machines ...*machine) {
	hub := machines[0]
	hub.run("ip link add eth0 type bridge")
	for i, m := range machines {
		if m != hub {
			// Outside the PID namespace, since the peer is named by its process.
			link := exec.CommandContext(m.t.Context(), "nsenter", "--target", hub.pid, "--net",
				"ip", "link", "add", fmt.Sprint("port", i), "up", "master", "eth0", "type", "veth", "peer", "name", "eth0", "netns", m.pid)
			if output, err := link.CombinedOutput(); err != nil {
				m.t.Fatalf("connecting %s: %v\n%s", m.name, err, output)
			}
		}
		m.run("ip address add " + address(i) + "/24 dev eth0; ip link set eth0 up; ip route add default via 192.0.2.1")
	}
}
