// Package schedules_test runs the real watcher, renderer and writers in this
// process, on real API servers, under faults that a seed decides. Each schedule
// is one small cluster's scenario, and the checker evaluates them all.
package schedules_test

import (
	"flag"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first schedule's seed")
	count     = flag.Uint64("schedules", 1000, "how many schedules to run, with consecutive seeds")
	repeat    = flag.Int("repeat", 1, "how often to run each")
	showTrace = flag.Bool("show", false, "print each schedule's trace, even if it passes")
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	// Memory is cheaper than time, here and in the servers.
	debug.SetGCPercent(200)
	_ = os.Setenv("GOGC", "200")
	harness.Run(func(process harness.T) {
		start := sync.OnceValue(func() *testEnv { return newTestEnv(process) })
		getSharedEnv = func(t *testing.T) *testEnv {
			t.Helper()
			for _, tool := range []string{"kube-apiserver", "etcd", "kube-controller-manager"} {
				harness.Tool(t, tool)
			}
			return start()
		}
		if m.Run() != 0 {
			process.Errorf("tests failed")
		}
	})
}

// testEnv is what all schedules share.
type testEnv struct {
	*harness.Env
	// management and workload reach the servers as their administrators.
	management, workload http.RoundTripper
	checker              *checker.Checker
	keys                 *keyring.Keyring
	certificates         secret.Certificates

	// busy counts the goroutines of all schedules that have work to do now.
	busy atomic.Int32

	mu sync.Mutex
	// schedulesByNamespace has each schedule by its namespace.
	schedulesByNamespace map[string]*schedule
	// counters counts steps, faults and effects by their names.
	counters map[string]int
}

// getSharedEnv starts the servers on first use. The tests use them sequentially.
var getSharedEnv func(*testing.T) *testEnv

func newTestEnv(t harness.T) *testEnv {
	t.Helper()
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true, Management: func(e *envtest.Environment) {
		e.ControlPlane.APIServer.Configure().Set("enable-priority-and-fairness", "false")
	}})
	env.Workload.StartControllerManager(t, "tokencleaner")
	sharedEnv := &testEnv{
		Env: env, checker: checker.Start(t, env, checker.Timing{}), certificates: harness.NewCertificates(t),
		keys: keyring.NewKeyring(nil), schedulesByNamespace: map[string]*schedule{}, counters: map[string]int{},
	}
	harness.Must(t, sharedEnv.keys.Set(keyring.NewSecret("")))
	var err error
	sharedEnv.management, err = rest.TransportFor(env.Management.Admin.Config)
	harness.Must(t, err)
	sharedEnv.workload, err = rest.TransportFor(env.Workload.Admin.Config)
	harness.Must(t, err)
	return sharedEnv
}

// runScenarios runs the scenarios, and returns them with what went wrong in each. It starts
// one whenever the machine has time to spare, so many wait at once but none starves.
func (sharedEnv *testEnv) runScenarios(t *testing.T, scenarios []scenario) []*schedule {
	clear(sharedEnv.schedulesByNamespace)
	const enoughWork, enoughWaiting = 4, 200
	var running sync.WaitGroup
	schedules, seats := make([]*schedule, len(scenarios)), make(chan struct{}, enoughWaiting)
	for i, p := range scenarios {
		for seats <- struct{}{}; sharedEnv.busy.Load() >= enoughWork; {
			time.Sleep(5 * time.Millisecond)
		}
		schedules[i] = newSchedule(t, sharedEnv, p)
		running.Go(func() {
			defer func() { <-seats }()
			schedules[i].run()
		})
		time.Sleep(10 * time.Millisecond)
	}
	running.Wait()
	for _, violation := range sharedEnv.checker.Violations() {
		if s := sharedEnv.schedulesByNamespace[violation.Namespace]; s != nil {
			s.broken = append(s.broken, violation.Rule)
			s.Errorf("%s", violation)
		} else if violation.Namespace == metav1.NamespaceSystem {
			t.Error(violation)
		}
	}
	return schedules
}
