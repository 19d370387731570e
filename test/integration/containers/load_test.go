package containers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// load is a set of configs of constant size, in which Machines are created and deleted.
type load struct {
	s *harness.Sandbox
	// running takes workers. starting is never initialized, so its Machines race for the init lock.
	running, starting *harness.Cluster
	// pools are edited again and again. One rotates its token, and one extends it.
	pools []*harness.Node
	// unjoined is a Machine whose token has to be kept valid throughout.
	unjoined *harness.Node
	// transientMachines are the Machines since the last deleteTransientMachines.
	transientMachines []*harness.Node
	edits             int
}

func newLoad(s *harness.Sandbox) *load {
	l := &load{s: s, running: s.Cluster(harness.ClusterOptions{Initialized: true}), starting: s.Cluster(harness.ClusterOptions{})}
	l.unjoined = l.running.Worker()
	l.pools = []*harness.Node{l.running.Pool(l.stamped()), l.running.Pool(l.stamped())}
	l.pools[0].Join()
	return l
}

func (l *load) stamped() harness.NodeOptions {
	l.edits++
	return harness.NodeOptions{Spec: bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{checker.Stamp("spec", l.edits)}}}
}

// step adds a worker and edits a pool. It returns the configs, as written.
func (l *load) step() []client.Object {
	worker, pool := l.running.Worker(), l.pools[l.edits%len(l.pools)]
	spec := l.stamped().Spec
	l.s.Update(pool.Config, func() { pool.Config.Spec = spec })
	l.transientMachines = append(l.transientMachines, worker)
	return []client.Object{worker.Config, pool.Config}
}

// burst leaves several reconciles in flight, among them a race for the init lock.
func (l *load) burst() {
	nodes := []*harness.Node{
		l.starting.Owner(harness.ControlPlane), l.starting.Owner(harness.ControlPlane), l.starting.Owner(harness.ControlPlane),
		l.running.Owner(harness.ControlPlane), l.running.Owner(harness.Worker),
	}
	l.step()
	for _, n := range nodes {
		l.s.Create(n.Config)
	}
	l.transientMachines = append(l.transientMachines, nodes...)
}

// deleteTransientMachines deletes the passing Machines, half of them after they have joined, and
// what a garbage collector would. The newest go first, so that the init lock's
// holder may or may not have a successor left.
func (l *load) deleteTransientMachines() {
	for i, n := range slices.Backward(l.transientMachines) {
		if i%2 == 0 && n.Machine.Spec.ClusterName == l.running.Name {
			n.Join()
		}
		l.s.Delete(n.Machine, n.Config)
	}
	l.transientMachines = nil
}

// collectGarbage deletes the data Secrets of configs that are gone.
func (w *testEnv) collectGarbage() {
	var secrets corev1.SecretList
	harness.Must(w.t, w.sandbox.Client.List(w.t.Context(), &secrets, client.InNamespace(w.sandbox.Namespace)))
	for _, secret := range secrets.Items {
		if owner := metav1.GetControllerOf(&secret); owner != nil && owner.Kind == "KubeadmConfig" && !w.sandbox.Get(owner.Name, &bootstrapv1.KubeadmConfig{}) {
			w.sandbox.Delete(&secret)
		}
	}
}
