package watcher

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// cachedCluster is the cached form of a Cluster.
type cachedCluster struct {
	snapshot.Cluster
	controlPlane clusterv1.ContractVersionedObjectReference
	watchLabel   string
	kubeconfig   snapshot.KubeconfigChoice
}

func compactCluster(object *clusterv1.Cluster) cachedCluster {
	return cachedCluster{
		Cluster: snapshot.NewCluster(object), controlPlane: object.Spec.ControlPlaneRef,
		watchLabel: object.Labels[clusterv1.WatchLabel], kubeconfig: snapshot.NewKubeconfigChoice(object),
	}
}

// cachedSecret is the cached form of a Secret. It is nil for most that have nothing to do with Cluster API.
type cachedSecret struct {
	clusterName string
	controller  snapshot.Controller
	record      *record.Record
}

func compactSecret(object *metav1.PartialObjectMetadata) *cachedSecret {
	s := cachedSecret{clusterName: object.Labels[clusterv1.ClusterNameLabel], controller: snapshot.GetController(object)}
	if metav1.HasAnnotation(object.ObjectMeta, annotation.Record) {
		s.record = record.Parse(object.Annotations)
	}
	if s == (cachedSecret{}) {
		return nil
	}
	return &s
}

func newDataSecret(e *entry[*cachedSecret]) *snapshot.DataSecret {
	if e == nil {
		return nil
	}
	s := &snapshot.DataSecret{Version: e.version}
	if e.value != nil {
		s.ClusterName = e.value.clusterName
		s.Controller = e.value.controller
		s.Record = e.value.record
	}
	return s
}

// getSecretGroup groups a cluster's Secrets by the bootstrap config, of
// any kind, that may control them. A KubeadmConfig's is found by its name.
func getSecretGroup(e *entry[*cachedSecret]) events.Ref {
	if e.value == nil || e.value.clusterName == "" || e.value.controller.Kind == "" || e.value.controller.Kind == string(events.KindConfig) {
		return events.Ref{}
	}
	return newSecretGroupRef(e.namespace, e.value.controller.Kind, e.value.controller.Name)
}

func newSecretGroupRef(namespace, kind, name string) events.Ref {
	return events.Ref{Kind: events.Kind("Secrets of " + kind), Namespace: namespace, Name: name}
}

// cachedConfigMap is the cached form of a ConfigMap.
type cachedConfigMap struct {
	clusterName string
	created     time.Time
}

func compactConfigMap(object *metav1.PartialObjectMetadata) cachedConfigMap {
	return cachedConfigMap{clusterName: object.Labels[clusterv1.ClusterNameLabel], created: object.CreationTimestamp.Time}
}

// cachedOwner is the cached form of an object whose kind is known only at run time: an owner, or a control plane,
// whose version is read through the owner contract too.
type cachedOwner struct {
	owner.Owner
	annotations   snapshot.PoolAnnotations
	watchLabel    string
	kubeconfigKey string
}

func compactOwner(object *unstructured.Unstructured) cachedOwner {
	annotations := object.GetAnnotations()
	watchLabel, _, _ := unstructured.NestedString(object.Object, "metadata", "labels", clusterv1.WatchLabel)
	return cachedOwner{
		Owner:       owner.Read(object),
		annotations: snapshot.PoolAnnotations{DataRevision: annotations[annotation.DataRevision], ConfigChecksum: annotations[annotation.ConfigChecksum]},
		watchLabel:  watchLabel, kubeconfigKey: snapshot.KamajiKey(annotations),
	}
}

func getMachineGroup(e *entry[cachedOwner]) events.Ref {
	if !e.value.ControlPlane {
		return events.Ref{}
	}
	return newMachineGroupRef(e.namespace, e.value.ClusterName)
}

func newMachineGroupRef(namespace, cluster string) events.Ref {
	return events.Ref{Kind: "control plane Machines of", Namespace: namespace, Name: cluster}
}
