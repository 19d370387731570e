package containers

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// Maximum recovery times after a fault ends.
const (
	target       = 10 * time.Second
	leaderTarget = 20 * time.Second
)

// fault is one injectable failure. It has ended when inject returns.
type fault struct {
	name   string
	inject func(*testEnv)
	target time.Duration
	// stallTarget, if set, bounds how long new work may wait while the fault lasts.
	stallTarget time.Duration
	// resets is true if it starts a service or the streams from empty state, which would hide growth.
	resets bool
	// weight is how often it comes in a soak. The quick ones come more often.
	weight int
	// soakOnly leaves a variant of another fault out of the short run.
	soakOnly bool
}

var faults = []fault{
	{name: "kill-renderers", inject: killAll("renderer"), target: target, resets: true, weight: 4},
	{name: "kill-writers", inject: killAll("secret-writer"), target: target, resets: true, weight: 4},
	{name: "kill-leader", inject: (*testEnv).killLeader, target: leaderTarget, resets: true, weight: 1},
	{name: "kill-nats-node", inject: (*testEnv).killNATSNode, target: target, weight: 4},
	{name: "kill-two-nats-nodes", inject: (*testEnv).killTwoNATSNodes, target: target, weight: 1, soakOnly: true},
	{name: "partition-nats-node", inject: (*testEnv).partitionNATSNode, target: target, weight: 2},
	{name: "strand-nats-node", inject: newLongPartition(false), target: target, weight: 1},
	{name: "isolate-nats-node", inject: newLongPartition(true), target: target, weight: 1, soakOnly: true},
	{name: "lose-host-half-dns", inject: loseHost(0.5), target: target, stallTarget: hostLossTarget, weight: 1, soakOnly: true},
	{name: "lose-host-all-dns", inject: loseHost(1), target: target, stallTarget: hostLossTarget, weight: 1},
	{name: "restart-without-dns", inject: (*testEnv).restartWithoutDNS, target: target, resets: true, weight: 1},
	{name: "wipe-jetstream", inject: (*testEnv).wipeJetStream, target: target, resets: true, weight: 2},
	{name: "fill-one-disk", inject: fillDisks(1), target: target, weight: 1, soakOnly: true},
	{name: "fill-all-disks", inject: fillDisks(3), target: target, weight: 1},
	{name: "renew-on-full-disk", inject: (*testEnv).renewOnFullDisk, target: target, weight: 1, soakOnly: true},
	{name: "restart-api-server", inject: (*testEnv).restartAPIServer, target: target, weight: 3},
	{name: "cut-off-workload", inject: (*testEnv).partitionWorkload, target: target, weight: 1},
	{name: "rotate-key", inject: (*testEnv).rotateKey, target: target, weight: 8},
	{name: "roll-services", inject: (*testEnv).rollServices, target: target, resets: true, weight: 1},
}

func killAll(kind string) func(*testEnv) {
	return func(w *testEnv) {
		replicas := w.getReplicas(kind)
		for _, s := range replicas {
			s.signal(syscall.SIGKILL)
		}
		for _, s := range replicas {
			s.wait()
			s.start()
		}
	}
}

func (w *testEnv) killLeader() {
	leader := w.leader()
	w.load.step()
	leader.kill()
	leader.start()
}

func (w *testEnv) killNATSNode() {
	defer w.broker.nodes[w.random.IntN(len(w.broker.nodes))].stopWithoutRestart()()
	w.work(3 * time.Second)
}

// killTwoNATSNodes leaves JetStream no quorum, until the last node has carried the work.
func (w *testEnv) killTwoNATSNodes() {
	order := w.random.Perm(len(w.broker.nodes))
	for _, i := range order[1:] {
		defer w.broker.nodes[i].stopWithoutRestart()()
	}
	w.runLoadDuring()
	last := w.broker.nodes[order[0]]
	harness.WaitUntil(w.t, "the last node to miss its quorum", func() error {
		if _, err := last.monitor("/healthz?js-meta-only=true"); err == nil {
			return errors.New("it is healthy")
		}
		return nil
	})
	w.requireUnaffected(last)
}

// partition cuts the leading watcher's NATS node off from its peers, and perhaps from the services too.
func (w *testEnv) partition(fromServices bool) (heal func()) {
	n := w.broker.getLeaderNode()
	var others []netip.Addr
	for _, peer := range w.broker.nodes {
		if peer != n {
			others = append(others, peer.address)
		}
	}
	if fromServices {
		others = append(others, gateway)
	}
	return n.partitionFromNetwork(others)
}

func (w *testEnv) partitionNATSNode() {
	defer w.partition(w.random.IntN(2) == 0)()
	w.work(4 * time.Second)
}

// newLongPartition lasts until work has been done in spite of it.
func newLongPartition(fromServices bool) func(*testEnv) {
	return func(w *testEnv) {
		defer w.partition(fromServices)()
		w.runLoadDuring()
	}
}

// requireUnaffected is for a node that a restart would only keep from carrying the core NATS fallback.
func (w *testEnv) requireUnaffected(n *natsNode) {
	if !w.broker.alive(n) && n.state().Running {
		w.t.Errorf("%s fails its liveness probe", n.name)
	}
}

func (w *testEnv) wipeJetStream() {
	for _, n := range w.broker.nodes {
		n.signal(syscall.SIGKILL)
	}
	for _, s := range w.services {
		harness.WaitUntil(w.t, "the broker's loss to show", s.reportsBrokerDisconnect)
	}
	w.load.step()
	for _, n := range w.broker.nodes {
		n.wait()
		n.wipe()
		n.start()
	}
}

// fillDisks lasts until work has been done in spite of it.
func fillDisks(count int) func(*testEnv) {
	return func(w *testEnv) {
		full := w.random.Perm(len(w.broker.nodes))[:count]
		for _, i := range full {
			defer w.broker.nodes[i].fillDisk()()
		}
		w.work(3 * time.Second)
		w.runLoadDuring()
		for _, i := range full {
			w.requireUnaffected(w.broker.nodes[i])
		}
	}
}

// renewOnFullDisk lasts for a whole round of reload.sh.
func (w *testEnv) renewOnFullDisk() {
	n := w.broker.nodes[w.random.IntN(len(w.broker.nodes))]
	defer n.fillDisk()()
	w.work(2 * time.Second)
	loaded := n.loadedAt()
	w.broker.renew()
	if w.work(11 * time.Second); !n.loadedAt().Equal(loaded) {
		w.t.Errorf("%s was made to reload, which can crash it", n.name)
	}
}

func (w *testEnv) restartAPIServer() { w.sandbox.Management.Restart(w.t) }

// partitionWorkload lasts until a published token has expired.
func (w *testEnv) partitionWorkload() {
	w.workload.InjectAll(harness.Fault{Hang: true})
	defer w.workload.ClearFaults()
	w.work(tokenTTL)
	token := harness.TokenIn(w.load.unjoined.Secret().Data["value"])
	harness.WaitUntil(w.t, "a token to lapse", func() error {
		if w.sandbox.Workload.Authenticates(w.t, token) {
			return errors.New("it is valid")
		}
		return nil
	})
}

// rotateKey follows docs/security.md.
func (w *testEnv) rotateKey() {
	secret := &corev1.Secret{Namespace: systemNamespace, Name: keyring.SecretName}
	harness.Must(w.t, w.sandbox.Client.Get(w.t.Context(), client.ObjectKeyFromObject(secret), secret))
	material := make([]byte, 32)
	_, _ = rand.Read(material) // Never fails.
	secret.Data = map[string][]byte{keyring.CurrentEntry: material, "previous": secret.Data[keyring.CurrentEntry]}
	w.checker.KeyChanged()
	harness.Must(w.t, w.sandbox.Client.Update(w.t.Context(), secret))
}

// rollServices replaces one replica of each service at a time, as their Deployments do.
func (w *testEnv) rollServices() {
	for replica := range 2 {
		batch := []*service{w.getReplicas("watcher")[replica], w.getReplicas("renderer")[replica], w.getReplicas("secret-writer")[replica]}
		w.load.step()
		for _, s := range batch {
			s.signal(syscall.SIGTERM)
		}
		for _, s := range batch {
			if status := s.wait(); status != 0 {
				w.t.Errorf("%s ended with status %d", s.name, status)
			}
			s.start()
		}
		for _, s := range batch {
			harness.WaitUntil(w.t, s.name+" to be ready", s.ready)
		}
	}
}
