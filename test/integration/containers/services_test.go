package containers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/testcontainers/testcontainers-go"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// service is one replica of the watcher, the renderer or the secret-writer.
type service struct {
	*pod
	kind                      string
	health, metrics, profiles string
}

// startServices starts two replicas of each service, confined as deploy/k8s confines them.
func (w *testEnv) startServices(ca *certificateAuthority) {
	kubeconfig := writeFile(w.t, stateDir+"/kubeconfig", w.sandbox.ManagementUser.Kubeconfig(w.t))
	resolverFile := writeFile(w.t, stateDir+"/resolv.conf", []byte(resolverConfig))
	for _, kind := range []string{"secret-writer", "renderer", "watcher"} {
		certificate := ca.issue("bootstream-" + kind)
		for replica := range 2 {
			s := &service{kind: kind, health: harness.FreeAddress(w.t), metrics: harness.FreeAddress(w.t), profiles: harness.FreeAddress(w.t)}
			s.pod = newContainer(w.t, fmt.Sprint(kind, "-", replica), bootstreamImage,
				testcontainers.WithCmd(w.getArgs(s)...),
				testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
					// The host is the private namespace, on whose loopback the API servers are.
					host.NetworkMode = "host"
					host.ReadonlyRootfs, host.CapDrop = true, []string{"ALL"}
					host.Binds = []string{kubeconfig + ":/kubeconfig:ro", certificate + ":/tls:ro", resolverFile + ":/etc/resolv.conf:ro"}
				}))
			w.services = append(w.services, s)
		}
	}
}

func (w *testEnv) getArgs(s *service) []string {
	args := []string{
		s.kind, "--kubeconfig=/kubeconfig", "--system-namespace=" + systemNamespace,
		"--nats-url=" + w.broker.url(), "--nats-ca-file=/tls/ca.crt", "--nats-cert-file=/tls/tls.crt", "--nats-key-file=/tls/tls.key",
		"--health-addr=" + s.health, "--diagnostics-address=" + s.metrics, "--insecure-diagnostics", "--profiler-address=" + s.profiles,
	}
	if s.kind == "watcher" {
		// With so short a history the log reaches its full size early in a soak.
		args = append(args, "--leader-elect", "--bootstrap-token-ttl="+tokenTTL.String(), "--history-age=1m")
	}
	return args
}

func (w *testEnv) getReplicas(kind string) []*service {
	return slices.DeleteFunc(slices.Clone(w.services), func(s *service) bool { return s.kind != kind })
}

func (w *testEnv) leader() (leader *service) {
	harness.WaitUntil(w.t, "a leader", func() error {
		for _, leader = range w.getReplicas("watcher") {
			if leader.reports("bootstream_leader 1") == nil {
				return nil
			}
		}
		return errors.New("no watcher says that it leads")
	})
	return leader
}

func (s *service) ready() error {
	_, err := harness.Fetch("http://" + s.health + "/readyz")
	return err
}

// reports returns nil if the service's metrics have this line.
func (s *service) reports(line string) error {
	page, err := harness.Fetch("http://" + s.metrics + "/metrics")
	if err == nil && !strings.Contains(page, "\n"+line+"\n") {
		err = fmt.Errorf("the metrics of %s lack %s", s.name, line)
	}
	return err
}

// reportsBrokerDisconnect returns nil if both its readiness and its metrics say so.
func (s *service) reportsBrokerDisconnect() error {
	if s.ready() == nil {
		return fmt.Errorf("%s is ready", s.name)
	}
	return s.reports(fmt.Sprintf("bootstream_broker_connected{connection=%q} 0", s.kind))
}
