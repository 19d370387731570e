package snapshot

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/payload"
)

// Cluster holds the fields of a Cluster that bootstream uses.
type Cluster struct {
	payload.Cluster
	UID                       types.UID `json:"uid"`
	Paused                    bool      `json:"paused,omitempty"`
	InfrastructureProvisioned bool      `json:"infrastructureProvisioned,omitempty"`
	ControlPlaneInitialized   bool      `json:"controlPlaneInitialized,omitempty"`
	// HasControlPlaneProvider is true if a control plane provider generates the certificates.
	HasControlPlaneProvider bool `json:"hasControlPlaneProvider,omitempty"`
}

// NewCluster extracts those fields from cluster, except for ControlPlaneVersion.
func NewCluster(cluster *clusterv1.Cluster) Cluster {
	network := &cluster.Spec.ClusterNetwork
	c := Cluster{
		Name: cluster.Name, ServiceDomain: network.ServiceDomain,
		ServiceSubnet: network.Services.String(), PodSubnet: network.Pods.String(),
		UID:                       cluster.UID,
		Paused:                    ptr.Deref(cluster.Spec.Paused, false),
		InfrastructureProvisioned: ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false),
		ControlPlaneInitialized:   meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition),
		HasControlPlaneProvider:   cluster.Spec.ControlPlaneRef.IsDefined(),
	}
	if cluster.Spec.ControlPlaneEndpoint.IsValid() {
		c.Endpoint = cluster.Spec.ControlPlaneEndpoint.String()
	}
	return c
}
