// Package conditions converts a report of a config's state into its status conditions.
package conditions

import (
	"fmt"

	"github.com/bootstream/bootstream/internal/payload"
)

// Report is one statement of a config's state. It is Ready unless it is
// Paused or has a Blocker.
type Report struct {
	// Paused says what pauses the config. The rest of the status is then left alone.
	Paused string `json:"paused,omitempty"`
	// Blocker is why the config is not Ready.
	Blocker Cause `json:"blocker,omitzero"`
	// Warning is a problem to fix that does not prevent a node from joining.
	Warning Cause `json:"warning,omitzero"`

	// DataSecretName and Published, once in a status, are never removed.
	DataSecretName string    `json:"dataSecretName,omitempty"`
	Published      Published `json:"published,omitzero"`
}

// Published identifies a single node's data. It is stored in the status so that the payload of a recreated Secret can be
// verified against the deleted one.
type Published struct {
	Role   payload.Role `json:"role"`
	Digest string       `json:"digest"`
}

// Cause is a reason, for machines, and a message that names what to fix.
type Cause struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// NewCause builds a Cause.
func NewCause(reason Reason, format string, args ...any) Cause {
	return Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// NewProblemCause restates why a payload cannot be rendered.
func NewProblemCause(problem *payload.Problem) Cause {
	return Cause{Reason: Reason(problem.Reason), Message: problem.Message}
}

// IsZero reports whether there is no cause.
func (c Cause) IsZero() bool { return c == Cause{} }

// Reason classifies a Cause. Each payload.Reason is one too.
type Reason string

// Reasons for the waits that are normal while a cluster is provisioned.
const (
	WaitingForOwner          Reason = "WaitingForOwner"
	WaitingForCluster        Reason = "WaitingForCluster"
	WaitingForInfrastructure Reason = "WaitingForClusterInfrastructure"
	WaitingForControlPlane   Reason = "WaitingForControlPlane"
	WaitingForInitLock       Reason = "WaitingForInitLock"
	WaitingForEndpoint              = Reason(payload.MissingEndpoint)
	// Superseded: the owner names another config.
	Superseded Reason = "Superseded"
)

// Reasons for the errors that a user must fix.
const (
	// KindUnreadable: the owner's or the control plane's kind cannot be watched.
	KindUnreadable    Reason = "KindUnreadable"
	ContractNotMet    Reason = "OwnerContractNotMet"
	InvalidAnnotation Reason = "InvalidAnnotation"
	UnknownField      Reason = "UnknownField"
	ForeignSecret     Reason = "ForeignSecret"
	ForeignLock       Reason = "ForeignLock"
	DataLost          Reason = "DataSecretLost"
	TokenRevoked      Reason = "TokenRevoked"
	// DataAltered: something else changes a pool's data Secret.
	DataAltered Reason = "DataSecretAltered"
	// MetadataRemoved: admission removes bootstream's annotations or owner reference from the data Secret.
	MetadataRemoved Reason = "SecretMetadataRemoved"

	InvalidKubeconfig   Reason = "InvalidKubeconfig"
	WorkloadUnreachable Reason = "WorkloadClusterUnreachable"
	// RequestFailed: the management cluster refused a request, or failed it.
	RequestFailed Reason = "RequestFailed"
	// EventTooLarge: the NATS server's max_payload is below what the config needs.
	EventTooLarge      Reason = "EventTooLarge"
	MissingCertificate        = Reason(payload.MissingCertificate)
	InvalidSpec               = Reason(payload.InvalidSpec)
)

// IsWait reports whether the reason resolves without intervention as a cluster is provisioned.
func (r Reason) IsWait() bool {
	switch r {
	case WaitingForOwner, WaitingForCluster, WaitingForInfrastructure, WaitingForControlPlane,
		WaitingForInitLock, WaitingForEndpoint, Superseded:
		return true
	default:
		return false
	}
}
