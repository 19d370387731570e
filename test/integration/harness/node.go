package harness

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Node is a KubeadmConfig with its owner, each as it was last read or written.
type Node struct {
	Config *bootstrapv1.KubeadmConfig
	// One of Machine and Pool is set.
	Machine *clusterv1.Machine
	Pool    *clusterv1.MachinePool

	s *Sandbox
}

// Owner returns the Machine or the pool.
func (n *Node) Owner() client.Object {
	if n.Pool != nil {
		return n.Pool
	}
	return n.Machine
}

// Refresh reads Config again, and returns it.
func (n *Node) Refresh() *bootstrapv1.KubeadmConfig {
	n.s.t.Helper()
	if name := n.Config.Name; !n.s.Get(name, n.Config) {
		n.s.t.Fatalf("KubeadmConfig %s does not exist", name)
	}
	return n.Config
}

// IsReady reports whether a config's status says that its data is there.
func IsReady(config *bootstrapv1.KubeadmConfig) bool {
	return ptr.Deref(config.Status.Initialization.DataSecretCreated, false) &&
		meta.IsStatusConditionTrue(config.Status.Conditions, bootstrapv1.KubeadmConfigReadyCondition)
}

// WaitReady waits until the config is Ready, and returns its data Secret. That
// is nil if the status names another Secret, and none has the config's name.
func (n *Node) WaitReady() *corev1.Secret {
	n.s.t.Helper()
	WaitUntil(n.s.t, n.Config.Name+" to be Ready", func() error {
		if !IsReady(n.Refresh()) {
			return n.conditionsError()
		}
		return nil
	})
	secret := n.Secret()
	if secret == nil && n.Config.Status.DataSecretName == n.Config.Name {
		n.s.t.Fatalf("%s is Ready, but its data Secret does not exist", n.Config.Name)
	}
	return secret
}

// WaitCondition waits until one of the config's conditions has a status and,
// unless reason is empty, that reason. It returns the condition.
func (n *Node) WaitCondition(conditionType string, status metav1.ConditionStatus, reason string) metav1.Condition {
	n.s.t.Helper()
	var found *metav1.Condition
	WaitUntil(n.s.t, fmt.Sprintf("%s to have %s=%s %s", n.Config.Name, conditionType, status, reason), func() error {
		found = meta.FindStatusCondition(n.Refresh().Status.Conditions, conditionType)
		if found == nil || found.Status != status || (reason != "" && found.Reason != reason) {
			return n.conditionsError()
		}
		return nil
	})
	return *found
}

func (n *Node) conditionsError() error {
	var conditions []string
	for _, c := range n.Config.Status.Conditions {
		conditions = append(conditions, fmt.Sprintf("%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message))
	}
	return fmt.Errorf("its conditions are %q", conditions)
}

// Secret returns the Secret that has the config's name, or nil.
func (n *Node) Secret() *corev1.Secret {
	n.s.t.Helper()
	if secret := (&corev1.Secret{}); n.s.Get(n.Config.Name, secret) {
		return secret
	}
	return nil
}

// SetDataSecretName sets the owner's dataSecretName, as core does once the config is Ready.
func (n *Node) SetDataSecretName(name string) {
	n.s.t.Helper()
	n.s.Update(n.Owner(), func() {
		if n.Pool != nil {
			n.Pool.Spec.Template.Spec.Bootstrap.DataSecretName = &name
		} else {
			n.Machine.Spec.Bootstrap.DataSecretName = &name
		}
	})
}

// Join reports that the Machine's node has joined, or as many as the pool has replicas.
func (n *Node) Join() {
	n.s.t.Helper()
	n.s.UpdateStatus(n.Owner(), func() {
		if n.Pool == nil {
			n.Machine.Status.NodeRef.Name = n.Machine.Name
			return
		}
		n.Pool.Status.NodeRefs = nil
		for i := range ptr.Deref(n.Pool.Spec.Replicas, 1) {
			n.Pool.Status.NodeRefs = append(n.Pool.Status.NodeRefs, corev1.ObjectReference{Name: fmt.Sprint(n.Pool.Name, "-", i)})
		}
	})
}

// SetPaused adds the paused annotation to the config, or removes it.
func (n *Node) SetPaused(paused bool) {
	n.s.t.Helper()
	n.s.Update(n.Config, func() {
		delete(n.Config.Annotations, clusterv1.PausedAnnotation)
		if paused {
			metav1.SetMetaDataAnnotation(&n.Config.ObjectMeta, clusterv1.PausedAnnotation, "")
		}
	})
}
