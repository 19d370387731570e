package harness

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const apiAudience = "kubernetes"

// APIServer is a running kube-apiserver with RBAC.
type APIServer struct {
	// Admin may do anything. Its requests are not counted.
	Admin *User
	// Client is Admin's, with no cache and no rate limit.
	Client client.WithWatch
	// Environment gives what the harness does not, such as the webhooks' certificate.
	Environment *envtest.Environment

	logPath string
	audit   *auditLog
	signing sync.Mutex
}

func newAPIServer(t T, audited bool) *APIServer {
	t.Helper()
	dir := t.TempDir()
	s := &APIServer{logPath: filepath.Join(dir, "log")}
	log, err := os.Create(s.logPath)
	Must(t, err)

	server := &envtest.APIServer{Path: wrapWithParentDeathSignal(t, dir, "kube-apiserver"), CertDir: dir, Out: log, Err: log}
	server.Address, server.Port = "127.0.0.1", strconv.Itoa(FreePort(t))
	server.Configure().
		Set("api-audiences", apiAudience).
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none")
	if audited {
		s.audit = newAuditLog(t, dir, server)
	}
	// envtest turns etcd's fsync off.
	etcd := &envtest.Etcd{
		Path: wrapWithParentDeathSignal(t, dir, "etcd"), DataDir: filepath.Join(dir, "etcd-data"), Out: log, Err: log,
		URL: &url.URL{Scheme: "http", Host: FreeAddress(t)},
	}
	s.Environment = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{APIServer: server, Etcd: etcd},
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: DefaultTimeout},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: DefaultTimeout,
	}
	t.Cleanup(func() {
		killTool(dir, "kube-apiserver")
		killTool(dir, "etcd")
		_ = s.Environment.Stop() // Only files are left to remove.
		_ = log.Close()
	})
	return s
}

// wrapWithParentDeathSignal wraps a tool in a script that notes its process ID and makes it exit with
// this process. envtest does neither, and leaves it running when a test times out.
func wrapWithParentDeathSignal(t T, dir, tool string) string {
	t.Helper()
	var setpriv string
	if _, err := exec.LookPath("setpriv"); err == nil {
		setpriv = "setpriv --pdeathsig KILL"
	}
	path := filepath.Join(dir, tool)
	script := fmt.Sprintf("#!/bin/sh\necho $$ >\"$0.pid\"\nexec %s %q \"$@\"\n", setpriv, Tool(t, tool))
	writeExecutable(t, path, script)
	return path
}

// readPID returns the process ID that a tool wrapped by [wrapWithParentDeathSignal] last had.
func readPID(dir, tool string) (int, error) {
	text, err := os.ReadFile(filepath.Join(dir, tool+".pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// killTool ends a tool wrapped by [wrapWithParentDeathSignal] at once. A graceful end takes seconds, and saves nothing of use.
func killTool(dir, tool string) {
	if pid, err := readPID(dir, tool); err == nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// PIDs returns the process IDs of kube-apiserver and etcd.
func (s *APIServer) PIDs(t T) []int {
	t.Helper()
	var pids []int
	for _, tool := range []string{"kube-apiserver", "etcd"} {
		pid, err := readPID(s.Environment.ControlPlane.APIServer.CertDir, tool)
		Must(t, err)
		pids = append(pids, pid)
	}
	return pids
}

func writeExecutable(t T, path, content string) {
	t.Helper()
	// A child forked meanwhile would inherit the open file, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	err := os.WriteFile(path, []byte(content), 0o700)
	syscall.ForkLock.RUnlock()
	Must(t, err)
}

func (s *APIServer) start() error {
	config, err := s.Environment.Start()
	if err != nil {
		log, _ := os.ReadFile(s.logPath)
		return fmt.Errorf("%w\n%s", err, getLastLines(string(log)))
	}
	s.Admin = s.newUser("admin", config)
	s.Client, err = client.NewWithWatch(s.Admin.Config, client.Options{Scheme: Scheme})
	return err
}

func (s *APIServer) newUser(name string, config *rest.Config) *User {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return &User{Name: name, Config: config, server: s}
}

// Restart kills kube-apiserver and starts it again on the same port and data.
func (s *APIServer) Restart(t T) {
	t.Helper()
	server := s.Environment.ControlPlane.APIServer
	killTool(server.CertDir, "kube-apiserver")
	_ = server.Stop() // It is dead already; this waits until envtest has noticed.
	Must(t, server.Start())
}

// StartControllerManager runs a kube-controller-manager with the given
// controllers, such as "tokencleaner" and "garbagecollector". It acts on the
// whole server, so on a [Shared] one it reaches other tests' objects too.
func (s *APIServer) StartControllerManager(t T, controllers ...string) *Process {
	t.Helper()
	return StartProcess(t, "kube-controller-manager", Tool(t, "kube-controller-manager"),
		"--kubeconfig="+s.Admin.KubeconfigFile(t), "--controllers="+strings.Join(controllers, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400")
}
