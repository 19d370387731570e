package harness

import (
	"cmp"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// KubernetesVersion is the version of an owner that is given none.
const KubernetesVersion = "v1.34.3"

// Role is the kind of owner that a config has.
type Role string

// The roles, spelled as in the names of sample files.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
	Pool         Role = "pool"
)

// NodeOptions describe a Machine or MachinePool and its KubeadmConfig.
type NodeOptions struct {
	// Name is the config's, and is generated if empty. The owner's name is this
	// with "-owner" added, so that nothing can take one for the other.
	Name string
	// Version is the owner's, by default [KubernetesVersion].
	Version string
	// Spec and Annotations are the config's.
	Spec        bootstrapv1.KubeadmConfigSpec
	Annotations map[string]string
	// Labels are added to both objects.
	Labels map[string]string
	// These may each change an object before it is created.
	EditMachine func(*clusterv1.Machine)
	EditPool    func(*clusterv1.MachinePool)
	EditConfig  func(*bootstrapv1.KubeadmConfig)
}

// ControlPlane creates a control plane Machine and its config. Here and below,
// give one NodeOptions or none.
func (c *Cluster) ControlPlane(options ...NodeOptions) *Node {
	c.s.t.Helper()
	return c.Node(ControlPlane, options...)
}

// Worker creates a worker Machine and its config.
func (c *Cluster) Worker(options ...NodeOptions) *Node {
	c.s.t.Helper()
	return c.Node(Worker, options...)
}

// Pool creates a MachinePool of one replica and its config.
func (c *Cluster) Pool(options ...NodeOptions) *Node {
	c.s.t.Helper()
	return c.Node(Pool, options...)
}

// Node creates an owner of the given role and its config.
func (c *Cluster) Node(role Role, options ...NodeOptions) *Node {
	c.s.t.Helper()
	n := c.Owner(role, options...)
	c.s.Create(n.Config)
	return n
}

// Owner is [Cluster.Node], but leaves it to the caller to create the Node's Config.
func (c *Cluster) Owner(role Role, options ...NodeOptions) *Node {
	c.s.t.Helper()
	var o NodeOptions
	if len(options) > 0 {
		o = options[0]
	}
	o.Name = cmp.Or(o.Name, c.s.newName(string(role)))
	n := &Node{s: c.s}
	if role == Pool {
		n.Pool = c.newPool(o)
	} else {
		n.Machine = c.newMachine(role, o)
	}
	c.s.Create(n.Owner())
	n.Config = c.newConfig(n.Owner(), o)
	return n
}

func (c *Cluster) newMachine(role Role, o NodeOptions) *clusterv1.Machine {
	machine := &clusterv1.Machine{ObjectMeta: c.objectMeta(o.Name+"-owner", o), Spec: c.machineSpec("TestMachine", o)}
	if role == ControlPlane {
		machine.Labels[clusterv1.MachineControlPlaneLabel] = ""
	}
	if o.EditMachine != nil {
		o.EditMachine(machine)
	}
	return machine
}

func (c *Cluster) newPool(o NodeOptions) *clusterv1.MachinePool {
	pool := &clusterv1.MachinePool{ObjectMeta: c.objectMeta(o.Name+"-owner", o), Spec: clusterv1.MachinePoolSpec{
		ClusterName: c.Name,
		Replicas:    new(int32(1)),
		Template:    clusterv1.MachineTemplateSpec{Spec: c.machineSpec("TestMachinePool", o)},
	}}
	if o.EditPool != nil {
		o.EditPool(pool)
	}
	return pool
}

func (c *Cluster) newConfig(owner client.Object, o NodeOptions) *bootstrapv1.KubeadmConfig {
	config := &bootstrapv1.KubeadmConfig{ObjectMeta: c.objectMeta(o.Name, o), Spec: *o.Spec.DeepCopy()}
	config.Annotations = maps.Clone(o.Annotations)
	config.OwnerReferences = []metav1.OwnerReference{ownerReference(c.s.t, owner)}
	if o.EditConfig != nil {
		o.EditConfig(config)
	}
	return config
}

func (c *Cluster) objectMeta(name string, o NodeOptions) metav1.ObjectMeta {
	labels := map[string]string{clusterv1.ClusterNameLabel: c.Name}
	maps.Copy(labels, o.Labels)
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name, Labels: labels}
}

func (c *Cluster) machineSpec(infrastructureKind string, o NodeOptions) clusterv1.MachineSpec {
	return clusterv1.MachineSpec{
		ClusterName: c.Name,
		Version:     cmp.Or(o.Version, KubernetesVersion),
		Bootstrap: clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{
			APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig", Name: o.Name,
		}},
		InfrastructureRef: infrastructureRef(infrastructureKind, o.Name),
	}
}

func infrastructureRef(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: kind, Name: name}
}

func ownerReference(t T, owner client.Object) metav1.OwnerReference {
	t.Helper()
	gvk, err := apiutil.GVKForObject(owner, Scheme)
	Must(t, err)
	return *metav1.NewControllerRef(owner, gvk)
}
