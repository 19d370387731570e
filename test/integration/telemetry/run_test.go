package telemetry_test

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// run is three services with Prometheus and a trace receiver beside them.
type run struct {
	*harness.Sandbox
	harness.Services
	*prometheus
	broker   *harness.NATS
	receiver *receiver
	// network leads to the workload cluster that is cut off.
	network *harness.Proxy
	// users are the services' identities, and secured is the watcher's diagnostics.
	users   map[string]*harness.User
	secured target

	healthy *harness.Cluster
	// failing lacks the Secret that a file comes from.
	failing, paused *harness.Node
}

// The steps share one run, and each starts from what the one before it left.
func TestARunWithFailures(t *testing.T) {
	t.Parallel()
	r := startRun(t)
	for _, step := range []struct {
		name string
		do   func(*testing.T)
	}{
		{"metrics need a token with the right to read them", r.checkAccess},
		{"one trace runs through three processes to each API call", r.checkTrace},
		{"failures happen", r.injectFailures},
		{"idle configs, renewals and retries log nothing", r.checkNoErrorLogs},
		{"the gauges show the fleet as it is", r.checkGauges},
		{"a fault is logged once, with its config, owner, cluster and trace", r.checkFaultLog},
		{"each fault is one Event, and a wait is none", r.checkEvents},
		{"a stuck config and a forged event raise alerts", r.checkFleetAlerts},
		{"the queues show which workers are missing", r.checkQueues},
		{"upstream's lease raises an alert", r.checkUpstreamAlert},
		{"without the broker no service is ready, and tokens show as at risk", r.checkBrokerOutage},
		{"no label names a config or an owner", r.checkLabels},
		{"the reference lists every metric, and the alerts use no other", r.checkReference},
		{"every panel's query has a result", r.checkPanels},
		{"the loss of the watcher raises an alert", r.checkLeaderAlert},
	} {
		if !t.Run(step.name, step.do) {
			return
		}
	}
}

func startRun(t *testing.T) *run {
	t.Helper()
	s := harness.Shared(t).Sandbox(t)
	r := &run{Sandbox: s, broker: harness.StartNATS(t, 1), receiver: startReceiver(t), users: map[string]*harness.User{}}
	r.network = s.WorkloadUser.Proxy(t)
	scraper := s.Management.ServiceAccount(t, s.Namespace, "scraper")
	scraper.Grant(t, "", rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}})
	r.secured = target{"watcher", harness.FreeAddress(t), scraper.Config.BearerToken}
	renderer, writer := target{component: "renderer", address: harness.FreeAddress(t)}, target{component: "secret-writer", address: harness.FreeAddress(t)}
	r.prometheus = startPrometheus(t, r.secured, renderer, writer)

	r.Writer = r.launch(t, writer, r.receiver.overHTTP)
	r.Renderer = r.launch(t, renderer, r.receiver.overGRPC)
	r.Watcher = r.launch(t, r.secured, r.receiver.overHTTP, "--bootstrap-token-ttl=6s")
	for _, service := range r.services() {
		service.WaitReady()
	}
	r.expect(t, `sum(up) == 3`, `bootstream_leader == 1`, `sum(bootstream_broker_connected) == 3`, `bootstream_configs{state="Ready"} == 0`)
	return r
}

func (r *run) launch(t *testing.T, service target, environ []string, args ...string) *harness.Process {
	t.Helper()
	r.users[service.component] = r.Management.NewUser(t, r.Namespace+"-"+service.component, "system:masters")
	r.ManagementUser, r.Environ = r.users[service.component], environ
	if service.token == "" {
		args = append(args, "--insecure-diagnostics")
	}
	return r.Launch(service.component, append(args, "--nats-url="+r.broker.URL, "--diagnostics-address="+service.address, "--logging-format=json")...)
}

func (r *run) services() []*harness.Process {
	return []*harness.Process{r.Watcher, r.Renderer, r.Writer}
}

// named gives each config a name that checkLabels can tell from all else.
func named(name string) harness.NodeOptions { return harness.NodeOptions{Name: configPrefix + name} }

const configPrefix = "config-of-"

func (r *run) injectFailures(*testing.T) {
	r.healthy.Worker(named("joining-1")).WaitReady()
	r.healthy.Worker(named("joining-2")).WaitReady()
	r.paused = r.healthy.Worker(named("paused"))
	r.paused.WaitReady()
	r.paused.SetPaused(true)
	r.failing = r.healthy.Worker(withFile(configPrefix+"failing", fileFrom("absent")))
	waitBlocked(r.failing, "MissingSource")

	starting := r.Cluster(harness.ClusterOptions{Name: "starting"})
	starting.ControlPlane(named("lock-holder")).WaitReady()
	waitBlocked(starting.ControlPlane(named("contender")), conditions.WaitingForInitLock)
	waitBlocked(starting.Worker(named("early")), conditions.WaitingForControlPlane)

	started := r.Cluster(harness.ClusterOptions{Name: "started"})
	started.ControlPlane(named("first")).WaitReady()
	started.Initialize()

	r.network.InjectAll(harness.Fault{Cut: true})
	r.WorkloadUser = r.network.User
	waitBlocked(r.Cluster(harness.ClusterOptions{Name: "cut-off", Initialized: true}).Worker(named("unreachable")), conditions.WorkloadUnreachable)
}
