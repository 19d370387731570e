package status

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

var clusterKind = clusterv1.GroupVersion.WithKind("Cluster")

// listPausedClusters reads spec.paused from the Clusters themselves, because a
// config gets its Paused condition only while a provider runs.
func (r *Reader) listPausedClusters(ctx context.Context) (sets.Set[client.ObjectKey], error) {
	var list struct {
		Items []struct {
			Metadata struct{ Namespace, Name string } `json:"metadata"`
			Spec     struct{ Paused bool }            `json:"spec"`
		} `json:"items"`
	}
	if err := decode(ctx, r.get(kube.Clusters, r.Namespace), &list); err != nil {
		return nil, fmt.Errorf("listing Clusters: %w", err)
	}
	paused := sets.New[client.ObjectKey]()
	for _, cluster := range list.Items {
		if cluster.Spec.Paused {
			paused.Insert(client.ObjectKey{Namespace: cluster.Metadata.Namespace, Name: cluster.Metadata.Name})
		}
	}
	return paused, nil
}

// getPauseCause returns what pauses the config according to its Cluster and annotations, or "".
func (m *configInfo) getPauseCause() string {
	switch {
	case m.isClusterPaused:
		return "Cluster " + m.getClusterName().Name + " has spec.paused set"
	case metav1.HasAnnotation(m.ObjectMeta, clusterv1.PausedAnnotation):
		return "The config has the annotation " + clusterv1.PausedAnnotation
	default:
		return ""
	}
}
