package snapshot

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
)

// GetVersion identifies the object's current state.
func GetVersion(object metav1.Object) Version {
	return Version{UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}
}

// GetController is zero for an object that has no controller.
func GetController(object metav1.Object) Controller {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return Controller{}
	}
	return Controller{Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
}

// NewConfig extracts what a snapshot holds of a KubeadmConfig.
func NewConfig(object *metav1.ObjectMeta, spec Spec, status bootstrapv1.KubeadmConfigStatus) Config {
	c := Config{
		Namespace: object.Namespace, Name: object.Name, Version: GetVersion(object),
		Generation: object.Generation, Created: object.CreationTimestamp.Time,
		Paused:   metav1.HasAnnotation(*object, clusterv1.PausedAnnotation),
		Deleting: object.DeletionTimestamp != nil,
		Spec:     spec, Status: status,
	}
	for name, value := range object.Annotations {
		// Skip data-revision: bootstream writes it itself, only to trigger other controllers' reconciles.
		if strings.HasPrefix(name, annotation.Prefix) && name != annotation.DataRevision {
			if c.Annotations == nil {
				c.Annotations = map[string]string{}
			}
			c.Annotations[name] = value
		}
	}
	if strings.Contains(string(spec), `"discovery"`) {
		c.ProviderWrote = ProviderWrote(spec, object.ManagedFields)
	}
	return c
}
