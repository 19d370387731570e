package watcher

import (
	"encoding/json"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// configObject is a KubeadmConfig with its spec left as JSON. One spec that
// does not decode then cannot break the watch for all.
type configObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage                 `json:"spec"`
	Status            bootstrapv1.KubeadmConfigStatus `json:"status"`
}

type configList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []configObject `json:"items"`
}

func (c *configObject) DeepCopyObject() runtime.Object { return new(c.deepCopy()) }

func (c *configObject) deepCopy() configObject {
	copied := configObject{TypeMeta: c.TypeMeta, Spec: slices.Clone(c.Spec), Status: *c.Status.DeepCopy()}
	c.DeepCopyInto(&copied.ObjectMeta)
	return copied
}

func (l *configList) DeepCopyObject() runtime.Object {
	list := &configList{TypeMeta: l.TypeMeta}
	l.DeepCopyInto(&list.ListMeta)
	for i := range l.Items {
		list.Items = append(list.Items, l.Items[i].deepCopy())
	}
	return list
}

// cachedConfig is the cached form of a KubeadmConfig.
type cachedConfig struct {
	snapshot.Config
	// owner has no name if there is none.
	owner owner.Reference
	// sharedSpec keeps one copy of the spec for all the Machines of a deployment.
	sharedSpec unique.Handle[snapshot.Spec]
}

func compactConfig(object *configObject) cachedConfig {
	c := cachedConfig{sharedSpec: unique.Make(snapshot.Spec(object.Spec))}
	c.owner, _ = owner.FindReference(object.OwnerReferences)
	compactStatus(&object.Status)
	c.Config = snapshot.NewConfig(&object.ObjectMeta, c.sharedSpec.Value(), object.Status)
	return c
}

// getConfigGroup groups configs by their owner, where that may have no configRef to find them by.
func getConfigGroup(e *entry[cachedConfig]) events.Ref {
	ref := e.value.owner
	if ref.Name == "" || ref.Kind == owner.Machine || ref.Kind == owner.MachinePool {
		return events.Ref{}
	}
	return newConfigGroupRef(events.Ref{Kind: getKindName(ref.Kind.GroupKind()), Namespace: e.namespace, Name: ref.Name})
}

func newConfigGroupRef(owner events.Ref) events.Ref {
	owner.Kind = "configs of " + owner.Kind
	return owner
}
