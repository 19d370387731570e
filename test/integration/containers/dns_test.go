package containers

import (
	"errors"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	"github.com/bootstream/bootstream/pkg/events/bus/dnstest"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	dnsSearchDomain = "bootstream-system.svc.cluster.local"
	// resolverConfig is a pod's resolv.conf, with the DNS server on the private network namespace's loopback.
	resolverConfig = "nameserver 127.0.0.1\nsearch " + dnsSearchDomain + " svc.cluster.local cluster.local\noptions ndots:5\n"
	// hostLossTarget bounds how long new work may wait while a host is down.
	hostLossTarget = 15 * time.Second
	// livenessTimeout is when the kubelet kills a service that does not serve /healthz.
	livenessTimeout = 30 * time.Second
)

// startDNS serves the NATS nodes' names to the services.
func (w *testEnv) startDNS() {
	w.dns = dnstest.Start(w.t, "127.0.0.1:53")
	for _, n := range w.broker.nodes {
		w.dns.SetAddress(n.host+"."+dnsSearchDomain, n.address)
	}
}

// loseHost isolates the leading watcher's NATS node and drops dnsLossRate of the DNS
// queries, as a Service does until it removes the endpoint of a DNS pod on that host.
func loseHost(dnsLossRate float64) func(*testEnv) {
	return func(w *testEnv) {
		w.dns.DropQueries(func() bool { return rand.Float64() < dnsLossRate })
		defer w.dns.AnswerAll()
		newLongPartition(true)(w)
	}
}

// restartWithoutDNS requires that a service that starts while DNS does not
// respond serves /healthz, logs the cause, and exits with status 0 on SIGTERM.
func (w *testEnv) restartWithoutDNS() {
	s := w.getReplicas("renderer")[0]
	s.kill()
	w.dns.DropAll()
	defer w.dns.AnswerAll()
	logOffset := len(s.log())
	s.start()
	harness.WaitUntilWithin(w.t, livenessTimeout, s.name+" to serve /healthz and log the DNS failure", func() error {
		_, err := harness.Fetch("http://" + s.health + "/healthz")
		if err == nil && !strings.Contains(s.log()[logOffset:], "lookup bootstream-nats-") {
			err = errors.New("the log has no lookup error")
		}
		return err
	})
	s.signal(syscall.SIGTERM)
	if status := s.wait(); status != 0 {
		w.t.Errorf("%s exited with status %d, expected 0", s.name, status)
	}
	s.start()
}
