package snapshot

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/platform/keyring"
)

// OwnerData is an owner and the Secret that it boots from, whichever bootstrap
// provider or user wrote that.
type OwnerData struct {
	Namespace string                      `json:"namespace"`
	Resource  schema.GroupVersionResource `json:"resource"`
	Owner     owner.Owner                 `json:"owner"`
	// OwnerVersion and ConfigVersion are the resourceVersions of the owner and of OurConfig.
	OwnerVersion  string `json:"ownerVersion,omitempty"`
	ConfigVersion string `json:"configVersion,omitempty"`
	// CurrentAnnotations are the pool's current annotation values.
	CurrentAnnotations PoolAnnotations `json:"announced,omitzero"`
	// Annotate is false where the Secret is only checked against the contract.
	Annotate bool `json:"announce,omitempty"`

	SecretName string     `json:"secretName"`
	Secret     DataSecret `json:"secret"`
	// Content is set if an Outcome has reported it to the watcher for this version of the Secret. Otherwise the renderer reads
	// the Secret.
	Content Content `json:"content,omitzero"`
	// OurConfig is the KubeadmConfig behind the Secret, where bootstream serves it.
	OurConfig string `json:"ourConfig,omitempty"`
	// ChecksumUnconfirmed is true unless the Secret is known to be made from the current inputs: it may be an earlier copy.
	ChecksumUnconfirmed bool `json:"checksumUnconfirmed,omitempty"`
}

// PoolAnnotations are the annotations that notify a pool's infrastructure provider of new data.
type PoolAnnotations struct {
	DataRevision   string `json:"dataRevision,omitempty"`
	ConfigChecksum string `json:"configChecksum,omitempty"`
}

// GetRevision returns the data-revision for the Secret's Content.
func (d *OwnerData) GetRevision(keys *keyring.Keyring) (string, error) {
	digest := keyring.Digest{Purpose: keyring.DataRevision, Namespace: d.Namespace, Name: d.SecretName, Hex: d.Content.Digest}
	return keys.GetFingerprint(digest, d.CurrentAnnotations.DataRevision)
}

// BuildAnnotations returns the annotations that the pool should have for data with this revision.
func (d *OwnerData) BuildAnnotations(revision string) PoolAnnotations {
	if !d.Annotate {
		return d.CurrentAnnotations
	}
	a := PoolAnnotations{DataRevision: revision}
	if d.ChecksumUnconfirmed && d.CurrentAnnotations.ConfigChecksum != "" {
		a.ConfigChecksum = d.CurrentAnnotations.ConfigChecksum
	} else if d.OurConfig != "" {
		// A Secret that has just been adopted has no checksum yet. Removing the pool's checksum would replace its instances.
		a.ConfigChecksum = cmp.Or(ptr.Deref(d.Secret.Record, record.Record{}).ConfigChecksum, d.CurrentAnnotations.ConfigChecksum)
	}
	return a
}

// InitLock is an init lock that still exists although its Cluster is initialized.
type InitLock struct {
	Version Version `json:"version"`
}
