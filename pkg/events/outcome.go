package events

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// Outcome is the last event of a reconcile.
type Outcome struct {
	Reconcile  Reconcile `json:"pass"`
	RenderedAt time.Time `json:"renderedAt"`
	FinishedAt time.Time `json:"finishedAt"`

	Action  decision.Action `json:"action,omitempty"`
	Result  Result          `json:"result"`
	Effects []Effect        `json:"effects,omitempty"`
	// TokenID is the public half of the token in the data, where the reconcile wrote its record.
	TokenID string `json:"tokenID,omitempty"`
	// Report is the intended status of the config.
	Report conditions.Report `json:"report,omitzero"`

	// Wrote lists the versions that the watcher's caches must reach before it evaluates the object again. Otherwise it would
	// repeat completed work.
	Wrote []Write `json:"wrote,omitempty"`
	// Data is the data Secret as the reconcile read or left it.
	Data DataRevision `json:"data,omitzero"`
	// Unsaved is set if the data Secret did not store the reconcile's record or controller reference.
	Unsaved *UnsavedRecord `json:"unsaved,omitempty"`
	// WorkloadRestored is true if the reconcile found that the workload cluster has lost writes.
	WorkloadRestored bool `json:"workloadRestored,omitempty"`
}

// UnsavedRecord is the record that one version of a data Secret should have.
// The watcher keeps it, so that token renewal does not depend on that write.
type UnsavedRecord struct {
	Secret snapshot.Version `json:"secret"`
	Record *record.Record   `json:"record"`
}

// WroteData reports whether the reconcile changed the data Secret's content.
func (e *Outcome) WroteData() bool {
	return slices.Contains(e.Effects, SecretCreated) || slices.Contains(e.Effects, SecretUpdated)
}

// IsRoutine reports whether the outcome is logged as routine. It is false for a retry that finally published a change.
func (e *Outcome) IsRoutine() bool {
	return e.Reconcile.Routine && (e.Action.IsRenewal() || !e.WroteData())
}

// Result tells the watcher when to evaluate the object again.
type Result string

// The results.
const (
	// Applied: evaluate the object again once the informers have observed the writes.
	Applied Result = "Applied"
	// Settled: nothing more can be done until an input changes.
	Settled Result = "Settled"
	// Stale: the snapshot was out of date.
	Stale Result = "Stale"
	// Collision: the token cannot be used, as its ID is taken or it was revoked, so derive the next.
	Collision Result = "Collision"
	// Failed: a request failed with a transient error.
	Failed Result = "Failed"
	// Refused: a request was denied, and will be until a user fixes the cause.
	Refused Result = "Refused"
	// Unreachable: the workload cluster does not respond, for any of its configs.
	Unreachable Result = "Unreachable"
	// Lost is never published. The watcher assigns it to a reconcile whose outcome timed out.
	Lost Result = "Lost"
)

// ClassifyRequestError classifies a failed request to the management cluster.
func ClassifyRequestError(err error) Result {
	if kube.IsRefusal(err) {
		return Refused
	}
	return Failed
}

// Effect is one change that a reconcile made.
type Effect string

// The effects.
const (
	LockTaken             Effect = "LockTaken"
	LockReleased          Effect = "LockReleased"
	CertificatesGenerated Effect = "CertificatesGenerated"
	TokenCreated          Effect = "TokenCreated"
	TokenExtended         Effect = "TokenExtended"
	TokenRestored         Effect = "TokenRestored"
	TokenDeleted          Effect = "TokenDeleted"
	SecretCreated         Effect = "SecretCreated"
	SecretUpdated         Effect = "SecretUpdated"
	SecretAnnotated       Effect = "SecretAnnotated"
	StatusWritten         Effect = "StatusWritten"
	PoolAnnotated         Effect = "PoolAnnotated"
	OwnerWarned           Effect = "OwnerWarned"
)

// Write is an object, in the reconcile's namespace, as a write left it.
type Write struct {
	Kind            Kind   `json:"kind"`
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion"`
}

// The kinds of Write, beside KindConfig and the reconcile's own.
const (
	KindSecret    Kind = "Secret"
	KindConfigMap Kind = "ConfigMap"
)

// DataRevision is the content of one version of a Secret.
type DataRevision struct {
	Secret  snapshot.Version `json:"secret"`
	Content snapshot.Content `json:"content,omitzero"`
}

// NewDataRevision summarizes a data Secret.
func NewDataRevision(secret *corev1.Secret) DataRevision {
	content := snapshot.Content{Digest: record.Digest(secret.Data[kube.DataKey]), Format: string(secret.Data[kube.FormatKey])}
	// Anyone may write a long format, and events must stay small.
	content.Format = fmt.Sprintf("%.32s", strings.ToValidUTF8(content.Format, "?"))
	return DataRevision{Secret: snapshot.GetVersion(secret), Content: content}
}

// Describes reports whether the content of this version of the Secret is known.
func (d DataRevision) Describes(secret snapshot.Version) bool {
	return d.Secret == secret && d.Content.Digest != ""
}
