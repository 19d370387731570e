// Package payload turns a KubeadmConfig's spec into the bytes that a machine
// boots from. It does no I/O, and equal inputs give equal bytes.
package payload

import (
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
)

// Role selects the kubeadm command that the node runs.
type Role string

// The three roles.
const (
	Init             Role = "Init"
	ControlPlaneJoin Role = "ControlPlaneJoin"
	WorkerJoin       Role = "WorkerJoin"
)

// Input is everything that a payload depends on. Render changes none of it.
type Input struct {
	Role    Role
	Spec    *bootstrapv1.KubeadmConfigSpec
	Options annotation.Options
	// KubernetesVersion is the owner's, and selects kubeadm's API version.
	KubernetesVersion string
	Cluster           Cluster
	// Token is the bootstrap token to join with. It must be set if NeedsToken returns true.
	Token string
	// Sources holds the data of each of References that exists.
	Sources Sources
}

// Cluster is what a payload takes from the Cluster and its control plane.
type Cluster struct {
	Name string `json:"name"`
	// Endpoint is host:port, or empty while the Cluster has none.
	Endpoint      string `json:"endpoint,omitempty"`
	ServiceDomain string `json:"serviceDomain,omitempty"`
	// ServiceSubnet and PodSubnet are comma-separated CIDR blocks.
	ServiceSubnet string `json:"serviceSubnet,omitempty"`
	PodSubnet     string `json:"podSubnet,omitempty"`
	// ControlPlaneVersion is the control plane's spec.version, where known.
	ControlPlaneVersion string `json:"controlPlaneVersion,omitempty"`
}

// SourceKind is the kind of object that a payload reads data from.
type SourceKind string

// The kinds of source.
const (
	Secret    SourceKind = "Secret"
	ConfigMap SourceKind = "ConfigMap"
)

// Source names a Secret or ConfigMap in the config's namespace.
type Source struct {
	Kind SourceKind `json:"kind"`
	Name string     `json:"name"`
}

// Sources holds the keys and values of each source.
type Sources map[Source]map[string][]byte

// Payload is the content of a data Secret.
type Payload struct {
	Format bootstrapv1.Format
	Data   []byte
}
