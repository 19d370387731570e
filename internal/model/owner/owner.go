// Package owner is the contract between bootstream and whatever owns a
// KubeadmConfig. It is the only package that distinguishes one kind of owner from
// another; docs/owners.md describes the contract to those who implement it.
package owner

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
)

// The two kinds of owner that Cluster API itself defines.
var (
	Machine     = clusterv1.GroupVersion.WithKind("Machine")
	MachinePool = clusterv1.GroupVersion.WithKind("MachinePool")
)

// Owner is all that bootstream knows of a Machine, a MachinePool or any other
// kind that follows the contract. Two equal Owners give the same result.
type Owner struct {
	Kind string    `json:"kind"`
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	// Pool is true if many nodes boot from the same data, indefinitely.
	Pool bool `json:"pool,omitempty"`

	ClusterName    string    `json:"clusterName,omitempty"`
	Version        string    `json:"version,omitempty"`
	DataSecretName string    `json:"dataSecretName,omitempty"`
	ConfigRef      ConfigRef `json:"configRef,omitzero"`
	Deleting       bool      `json:"deleting,omitempty"`

	// These fields apply only to a single node.
	ControlPlane bool   `json:"controlPlane,omitempty"`
	Joined       bool   `json:"joined,omitempty"`
	ProviderID   string `json:"providerID,omitempty"`

	// HasPendingReplicas is true while a pool may have instances that hold its
	// token and have yet to use it.
	HasPendingReplicas bool `json:"shortOfNodes,omitempty"`
	// ExternallyScaled is true for a pool that gains instances, booted from old
	// data, without its infrastructure provider's knowledge.
	ExternallyScaled bool `json:"growsUnseen,omitempty"`
}

// ConfigRef is the bootstrap config, of any provider, that an owner names.
type ConfigRef struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// Read extracts the contract's fields. One that is absent or of the wrong
// type reads as empty.
func Read(object *unstructured.Unstructured) Owner {
	o := Owner{
		Kind:        object.GetKind(),
		Name:        object.GetName(),
		UID:         object.GetUID(),
		Deleting:    object.GetDeletionTimestamp() != nil,
		ClusterName: getString(object.Object, "spec", "clusterName"),
	}
	if o.ClusterName == "" {
		o.ClusterName = getString(object.Object, "metadata", "labels", clusterv1.ClusterNameLabel)
	}

	kind := object.GroupVersionKind().GroupKind()
	node := getMap(object.Object, "spec", "template", "spec")
	o.Pool = kind == MachinePool.GroupKind() || hasNodeFields(node) ||
		hasField(object.Object, "spec", "template") && !hasNodeFields(getMap(object.Object, "spec"))
	if o.Pool {
		o.HasPendingReplicas = hasPendingReplicas(kind, object.Object)
		o.ExternallyScaled = getString(node, "infrastructureRef", "kind") == "AzureMachinePool" && isExternallyScaled(object.Object)
	} else {
		node = getMap(object.Object, "spec")
		o.ControlPlane = kind == Machine.GroupKind() && hasField(object.Object, "metadata", "labels", clusterv1.MachineControlPlaneLabel)
		o.Joined = len(getMap(object.Object, "status", "nodeRef")) > 0
		o.ProviderID = getString(node, "providerID")
	}
	o.Version = getString(node, "version")
	o.DataSecretName = getString(node, "bootstrap", "dataSecretName")
	o.ConfigRef = ConfigRef{Kind: getString(node, "bootstrap", "configRef", "kind"), Name: getString(node, "bootstrap", "configRef", "name")}
	return o
}

// Uses reports whether the owner boots from the named KubeadmConfig. An owner
// with no configRef uses every config that it controls, except for a MachinePool
// that names a user-supplied Secret.
func (o Owner) Uses(config string) bool {
	if o.Kind == MachinePool.Kind && o.BringsOwnData() {
		return o.DataSecretName == config
	}
	ref := o.ConfigRef
	return ref.Name == "" || ref.Name == config && (ref.Kind == "" || ref.Kind == "KubeadmConfig")
}

// BringsOwnData reports whether the user, not a bootstrap provider, supplies the data Secret.
func (o Owner) BringsOwnData() bool {
	return o.ConfigRef.Name == "" && o.DataSecretName != ""
}

// Field gives the path of a per-node contract field, such as "version", in this owner's shape.
func (o Owner) Field(name string) string {
	if o.Pool {
		return "spec.template.spec." + name
	}
	return "spec." + name
}

// TokenPolicy returns the owner's token policy, which applies if its config specifies none.
func (o Owner) TokenPolicy(defaultPolicy annotation.Policy) annotation.Policy {
	if o.ExternallyScaled {
		return annotation.PolicyExtend
	}
	return defaultPolicy
}

func (o Owner) String() string { return fmt.Sprintf("%s %s", o.Kind, o.Name) }

func hasNodeFields(spec map[string]any) bool {
	return hasField(spec, "version") || hasField(spec, "bootstrap")
}

func hasPendingReplicas(kind schema.GroupKind, object map[string]any) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(object, "status", "nodeRefs")
	nodes, reportsNodes := value.([]any)
	if !reportsNodes && kind != MachinePool.GroupKind() {
		// Other kinds need not list their nodes, and would then never rotate.
		return false
	}
	replicas, found, _ := unstructured.NestedInt64(object, "spec", "replicas")
	if !found {
		replicas = 1
	}
	return int64(len(nodes)) < replicas
}

func isExternallyScaled(object map[string]any) bool {
	path := []string{"metadata", "annotations", clusterv1.ReplicasManagedByAnnotation}
	return hasField(object, path...) && getString(object, path...) != "false"
}

func getString(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}

func getMap(object map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	fields, _ := value.(map[string]any)
	return fields
}

func hasField(object map[string]any, path ...string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(object, path...)
	return found
}
