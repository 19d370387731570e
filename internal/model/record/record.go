// Package record defines the state that bootstream stores on a data Secret. The Secret is the only durable state: it is
// moved and restored with the cluster, and the API server serializes every change to it.
package record

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
)

// Record describes the data in a Secret. It holds nothing secret.
type Record struct {
	// IdempotencyKey and ConfigChecksum are annotations of their own.
	IdempotencyKey string `cbor:"idempotencyKey,omitempty" json:"-"`
	ConfigChecksum string `cbor:"configChecksum,omitempty" json:"-"`

	// Config is the config's name. It distinguishes a Secret that lost its owner reference in a restore from a copy under
	// another name.
	Config string       `json:"config"`
	Role   payload.Role `json:"role"`
	// Digest is that of a single node's data as first published, or of a pool's current data.
	// It is not keyed, so it must not appear outside the Secret.
	Digest string `json:"digest,omitempty"`
	// Fingerprint is the keyed form of a single node's Digest, for the config's status.
	Fingerprint string `json:"fingerprint,omitempty"`
	Scrubbed    bool   `json:"scrubbed,omitempty"`

	// Token is zero where the data holds no token that bootstream renews.
	Token Token `json:"token,omitzero"`
	// Counter is the value that the latest token was derived from.
	Counter uint64 `json:"counter,omitempty"`

	// The remaining fields are for pools.

	// PreviousTokens lists superseded tokens that may still be valid.
	PreviousTokens []Token `json:"earlier,omitempty"`
	// Settings are those that the token was scheduled with. `bootstream status` computes the next rotation time from them.
	Settings token.Settings `json:"settings,omitzero"`
	// Rotation is the last request from `bootstream rotate` that was served.
	Rotation string `json:"rotation,omitempty"`
	// RotationOverdue is true if the token was extended because its rotation failed.
	RotationOverdue bool `json:"rotationOverdue,omitempty"`
	// Format is the Secret's format key as published.
	Format string `json:"format,omitempty"`

	Inputs    Inputs    `json:"inputs,omitzero"`
	Inherited Inherited `json:"inherited,omitzero"`
}

// Token is the public side of a bootstrap token.
type Token struct {
	ID string `json:"id"`
	// UID, ResourceVersion and Origin are those of the token's Secret, as the writer of this record left it.
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	Origin          Origin    `json:"origin,omitempty"`
	// Expires is never later than the token's real expiry. It is zero for an
	// adopted token that has not been read yet.
	Expires time.Time  `json:"expires,omitzero"`
	State   TokenState `json:"state,omitempty"`
}

// TokenState is why a token is no longer renewed. It is empty for an active token.
type TokenState string

// The terminal states of a token.
const (
	// Revoked: the token was deleted before its expiry, and is never recreated.
	Revoked TokenState = "Revoked"
	// Consumed: a Node has the owner's provider ID.
	Consumed TokenState = "Spent"
	// PendingRevocation: a previous token that `bootstream rotate --revoke` is to delete.
	PendingRevocation TokenState = "Condemned"
)

// IsActive reports whether there is a token to renew.
func (t Token) IsActive() bool { return t.ID != "" && t.State == "" }

// Inherited identifies the values that upstream wrote into a pool's spec, where
// they look like the user's. A spec value that still matches counts as unset.
type Inherited struct {
	TokenID string `json:"tokenID,omitempty"`
	// Endpoint and CA are digests.
	Endpoint string `json:"endpoint,omitempty"`
	CA       string `json:"ca,omitempty"`
}

// Parse reads a Secret's record. It returns nil if the record is absent or malformed; such a Secret is adopted again from
// its data.
func Parse(annotations map[string]string) *Record {
	var r Record
	if json.Unmarshal([]byte(annotations[annotation.Record]), &r) != nil || r.Role == "" {
		return nil
	}
	r.IdempotencyKey = annotations[annotation.IdempotencyKey]
	r.ConfigChecksum = annotations[annotation.ConfigChecksum]
	return &r
}

// Annotations is the inverse of Parse.
func (r *Record) Annotations() (map[string]string, error) {
	encoded, err := json.Marshal(r)
	return map[string]string{
		annotation.Record:         string(encoded),
		annotation.IdempotencyKey: r.IdempotencyKey,
		annotation.ConfigChecksum: r.ConfigChecksum,
	}, err
}

// Digest returns 128 bits of SHA-256, in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// HasPendingRevocations reports whether a revocation has yet to be carried out.
func (r *Record) HasPendingRevocations() bool {
	return slices.ContainsFunc(r.PreviousTokens, func(t Token) bool { return t.State == PendingRevocation })
}
