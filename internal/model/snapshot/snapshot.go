// Package snapshot is the state that events carry: everything a decision
// depends on, so that a renderer needs no informer. It holds the versions of
// Secrets and ConfigMaps, never their content.
package snapshot

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
)

// Snapshot is one KubeadmConfig and its related objects at one moment.
type Snapshot struct {
	Time   time.Time      `json:"time"`
	Tokens token.Settings `json:"tokens"`
	Config Config         `json:"config"`
	// Session identifies the watcher's leader session. A restore of the management
	// cluster ends the session, so within one a Version always has the same content.
	Session string `json:"session,omitempty"`

	// Owner and Cluster are nil if they could not be resolved. Unresolved then has the cause.
	Owner      *owner.Owner     `json:"owner,omitempty"`
	Cluster    *Cluster         `json:"cluster,omitempty"`
	Unresolved conditions.Cause `json:"unresolved,omitzero"`

	// DataSecret is the Secret with the config's name, whoever it belongs to.
	DataSecret *DataSecret `json:"dataSecret,omitempty"`
	// FormerRecord is the record of a data Secret that the watcher saw before it was deleted or lost its annotations.
	FormerRecord *record.Record `json:"formerRecord,omitempty"`

	// The remaining fields are collected only while they can affect the result.

	Sources    []Source   `json:"sources,omitempty"`
	Kubeconfig Kubeconfig `json:"kubeconfig,omitzero"`
	// ControlPlaneUnreadable is why a version that a template needs is unknown.
	ControlPlaneUnreadable conditions.Cause `json:"controlPlaneUnreadable,omitzero"`
	// InitLock and ControlPlaneMachines let a config that waits for the init lock detect that the lock was released, or that
	// its holder was deleted.
	InitLock             Version               `json:"initLock,omitzero"`
	ControlPlaneMachines []ControlPlaneMachine `json:"controlPlaneMachines,omitempty"`
	// Inputs are the versions of the objects that a pool's data is rendered from.
	Inputs record.Inputs `json:"inputs,omitzero"`
	// PoolUnwritable is why the pool's data-revision cannot be set.
	PoolUnwritable conditions.Cause `json:"poolUnwritable,omitzero"`
	// ClusterWarning describes a problem with the Cluster's annotations.
	ClusterWarning conditions.Cause `json:"clusterWarning,omitzero"`
	// Collisions counts the derived token IDs that were already in use.
	Collisions uint64 `json:"collisions,omitempty"`
	// Restore is set from a restore until the token has been checked.
	Restore Restore `json:"restore,omitempty"`
	// Repairs counts the recent repairs of a pool's altered data.
	Repairs Repairs `json:"repairs,omitzero"`
	// PoolChecksum is the pool's config-checksum annotation, where the record has no checksum.
	PoolChecksum string `json:"poolChecksum,omitempty"`
}

// Restore identifies what was restored to an earlier state, so that a record may no longer match its token.
type Restore string

// The kinds of Restore.
const (
	RecordRestored   Restore = "Record"
	WorkloadRestored Restore = "Workload"
)

// Repairs is a series of repairs of one Secret.
type Repairs struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// Version identifies one state of one object. It is zero for an absent object.
type Version struct {
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
}

// Exists reports whether there is such an object.
func (v Version) Exists() bool { return v.UID != "" }

// Config is a KubeadmConfig.
type Config struct {
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	Version    Version   `json:"version"`
	Generation int64     `json:"generation"`
	Created    time.Time `json:"created"`
	Paused     bool      `json:"paused,omitempty"`
	// Deleting is also true for the last known state of a config that is gone.
	Deleting bool `json:"deleting,omitempty"`
	// Annotations are those under bootstream's prefix.
	Annotations map[string]string `json:"annotations,omitempty"`
	Spec        Spec              `json:"spec,omitempty"`
	// ProviderWrote identifies the spec's discovery values whose field manager
	// is a provider: they are not the user's.
	ProviderWrote record.Inherited                `json:"providerWrote,omitzero"`
	Status        bootstrapv1.KubeadmConfigStatus `json:"status,omitzero"`
}

// DataSecret is the metadata of a Secret that holds, or may hold, bootstrap data.
type DataSecret struct {
	Version Version `json:"version"`
	// ClusterName is its cluster-name label.
	ClusterName string         `json:"clusterName,omitempty"`
	Controller  Controller     `json:"controller,omitzero"`
	Record      *record.Record `json:"record,omitempty"`
	// Unsaved is true if the last write of Record and the controller reference failed or
	// was not stored. Record then comes from the watcher's memory.
	Unsaved bool `json:"unsaved,omitempty"`
	// Altered is true if a pool's Secret does not hold what Record describes.
	Altered bool `json:"altered,omitempty"`
}

// Content summarizes a data Secret's data. It is zero while that is unknown.
type Content struct {
	// Digest is unkeyed, like a record's.
	Digest string `json:"digest"`
	Format string `json:"format,omitempty"`
}

// Matches reports whether the content is what rec describes. A version 1 record may lack the format.
func (c Content) Matches(rec *record.Record) bool {
	return c.Digest == rec.Digest && c.Format != "" && (rec.Format == "" || c.Format == rec.Format)
}

// Controller is an object's controller reference. It is zero if there is none.
type Controller struct {
	Kind string    `json:"kind"`
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// Source is a Secret or ConfigMap that the payload reads.
type Source struct {
	payload.Source
	Version Version `json:"version,omitzero"`
}

// Kubeconfig says how to reach the workload cluster.
type Kubeconfig struct {
	SecretName string  `json:"secretName,omitempty"`
	Key        string  `json:"key,omitempty"`
	Version    Version `json:"version,omitzero"`
	// Problem is why no kubeconfig could be selected.
	Problem conditions.Cause `json:"problem,omitzero"`
}

// ControlPlaneMachine is another control plane Machine of the same cluster.
type ControlPlaneMachine struct {
	Name    string    `json:"name"`
	UID     types.UID `json:"uid"`
	HasData bool      `json:"hasData,omitempty"`
}

// Record returns the data Secret's record, or that of its deleted predecessor, or an empty one.
func (s *Snapshot) Record() record.Record {
	switch {
	case s.DataSecret != nil && s.DataSecret.Record != nil:
		return *s.DataSecret.Record
	case s.DataSecret == nil && s.FormerRecord != nil:
		return *s.FormerRecord
	default:
		return record.Record{}
	}
}

// Schedule returns the schedule of the config's token.
func (s *Snapshot) Schedule() token.Schedule {
	return token.Schedule{Settings: s.Tokens, Config: s.Config.Version.UID, Pool: s.Owner.Pool}
}

// Role returns the role that the node's payload would have if it were rendered now.
func (s *Snapshot) Role() payload.Role {
	switch {
	case !s.Owner.ControlPlane:
		return payload.WorkerJoin
	case s.Cluster.ControlPlaneInitialized:
		return payload.ControlPlaneJoin
	default:
		return payload.Init
	}
}
