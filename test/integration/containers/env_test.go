package containers

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bootstream/bootstream/pkg/events/bus/dnstest"
	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	tokenTTL        = 8 * time.Second
	systemNamespace = "kube-system"
)

// testEnv is a whole installation, with configs to serve and a checker that watches.
type testEnv struct {
	t       *testing.T
	random  *rand.Rand
	sandbox *harness.Sandbox
	// workload stands between the writers and the workload cluster.
	workload *harness.Proxy
	checker  *checker.Checker
	broker   *broker
	dns      *dnstest.Server
	services []*service
	load     *load
	// stalled is how long work took while the latest fault lasted, if that waited for it.
	stalled time.Duration
}

func newTestEnv(t *testing.T, seed uint64) *testEnv {
	t.Helper()
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true})
	env.Workload.StartControllerManager(t, "tokencleaner")
	w := &testEnv{t: t, random: rand.New(rand.NewPCG(seed, 0)), sandbox: env.Sandbox(t)}
	w.workload = w.sandbox.WorkloadUser.Proxy(t)
	w.sandbox.WorkloadUser = w.workload.User

	startEngine(t)
	ca := newCertificateAuthority(t)
	w.broker = startBroker(t, ca)
	w.startDNS()
	w.startServices(ca)
	// It starts after the writers have made the installation key, a Secret that is no config's.
	harness.WaitUntil(t, "the installation to be ready", w.checkHealthy)
	if !w.broker.alive(w.broker.nodes[0]) {
		t.Fatal("a healthy NATS node fails its liveness probe")
	}
	w.checker = checker.Start(t, env, checker.Timing{TTL: tokenTTL, Overlap: 2 * tokenTTL, Grace: leaderTarget})
	w.checker.End(systemNamespace)
	w.load = newLoad(w.sandbox)
	w.runWithFault(fault{name: "nothing", inject: func(*testEnv) {}})
	return w
}

// work keeps the load up for a while.
func (w *testEnv) work(period time.Duration) {
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(min(time.Second, time.Until(end))) {
		w.load.step()
	}
}

// runLoadDuring is for a fault that lasts until work has been done in spite of it.
func (w *testEnv) runLoadDuring() { w.stalled = w.progress("while the fault lasts") }

// runWithFault injects a fault into work in flight. It returns how long after the
// fault's end every config had converged, a newer one included.
func (w *testEnv) runWithFault(f fault) time.Duration {
	w.t.Helper()
	endOutage := w.checker.Outage(checker.AllNamespaces)
	w.load.deleteTransientMachines()
	w.load.burst()
	f.inject(w)
	took := w.progress("after " + f.name)

	harness.WaitUntil(w.t, "every part to be back after "+f.name, w.checkHealthy)
	w.checker.WaitConverged(w.sandbox.Namespace)
	endOutage()
	w.collectGarbage()
	if w.checker.Verify(); w.t.Failed() {
		w.t.Fatalf("that was after %s", f.name)
	}
	return took
}

// progress adds work, and returns how long it took until all work was done.
func (w *testEnv) progress(when string) time.Duration {
	w.t.Helper()
	start, latest := time.Now(), w.load.step()
	harness.WaitUntil(w.t, "progress "+when, func() error {
		w.broker.restartStoppedNodes()
		for _, config := range latest {
			if !w.checker.HasObserved(config) {
				return errors.New("the checker is behind")
			}
		}
		return w.checker.CheckConverged(w.sandbox.Namespace)
	})
	return time.Since(start)
}

// checkHealthy returns nil if every service and NATS node is ready. No service is ever
// restarted to get there: one that ends by itself fails the test.
func (w *testEnv) checkHealthy() error {
	w.broker.restartStoppedNodes()
	err := w.broker.checkHealthy()
	for _, s := range w.services {
		if unready := s.ready(); unready != nil {
			if state := s.state(); !state.Running {
				w.t.Fatalf("%s ended by itself, with status %d", s.name, state.ExitCode)
			}
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, unready))
		}
	}
	return err
}
