package harness

import (
	"fmt"
	"slices"
)

// CRDs are not the sandbox's to change.
const skipCRDMigration = "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields"

// StartBootstream starts `bootstream run` with a new state directory, and waits
// until it is ready. Here and below, args override the harness's flags.
func (s *Sandbox) StartBootstream(args ...string) *Process {
	s.t.Helper()
	return s.Launch("run", args...).WaitReady()
}

// Launch starts one of bootstream's services, or "run", and does not wait for
// it. The installation key is in the sandbox's namespace.
func (s *Sandbox) Launch(service string, args ...string) *Process {
	s.t.Helper()
	flags := []string{service, "--system-namespace=" + s.Namespace}
	if service == "run" || service == "secret-writer" {
		flags = append(flags, skipCRDMigration)
	}
	if service == "run" {
		flags = append(flags, "--state-dir="+s.t.TempDir())
	}
	return s.launchProvider("bootstream "+service, Binary(s.t), flags, args)
}

// Services are the pipeline's three processes.
type Services struct {
	Watcher, Renderer, Writer *Process
}

// StartServices starts one of each service, and waits until all are ready.
// [Sandbox.Launch] adds replicas. Each sandbox needs a NATS of its own.
func (s *Sandbox) StartServices(nats *NATS, args ...string) Services {
	s.t.Helper()
	args = append([]string{"--nats-url=" + nats.URL}, args...)
	// The writer goes first, since it makes the key that the others wait for.
	writer, renderer, watcher := s.Launch("secret-writer", args...), s.Launch("renderer", args...), s.Launch("watcher", args...)
	return Services{Writer: writer.WaitReady(), Renderer: renderer.WaitReady(), Watcher: watcher.WaitReady()}
}

// StartUpstream starts upstream's bootstrap provider, and waits until it is ready.
func (s *Sandbox) StartUpstream(args ...string) *Process {
	s.t.Helper()
	return s.LaunchManager("kubeadm-bootstrap-manager", args...).WaitReady()
}

// LaunchManager starts one of Cluster API's managers, named as for [Tool], and
// does not wait for it. The API server does not call its webhooks.
func (s *Sandbox) LaunchManager(tool string, args ...string) *Process {
	s.t.Helper()
	return s.launchProvider(tool, Tool(s.t, tool), []string{
		fmt.Sprint("--webhook-port=", FreePort(s.t)),
		"--webhook-cert-dir=" + s.Management.Environment.WebhookInstallOptions.LocalServingCertDir,
		skipCRDMigration,
	}, args)
}

func (s *Sandbox) launchProvider(name, path string, flags, overrides []string) *Process {
	s.t.Helper()
	health := FreeAddress(s.t)
	flags = append(flags,
		"--kubeconfig="+s.ManagementUser.KubeconfigFile(s.t), "--namespace="+s.Namespace,
		"--health-addr="+health, "--diagnostics-address=0")
	if len(s.Environ) > 0 {
		path, flags = "env", slices.Concat(s.Environ, []string{path}, flags)
	}
	p := StartProcess(s.t, name, path, append(flags, overrides...)...)
	p.HealthAddr = health
	return p
}
