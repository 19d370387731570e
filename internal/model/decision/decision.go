// Package decision computes a config's next action from its snapshot alone. The watcher uses it to determine whether and
// when to start a reconcile; the renderer uses it to select the plan.
package decision

import (
	"cmp"
	"strings"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
)

// Action is a kind of work.
type Action string

// The kinds of work.
const (
	// Nothing means that no action is needed before the decision's RequeueAt.
	Nothing Action = ""
	// Report: only the status is out of date.
	Report Action = "Report"
	// Publish data where there is none.
	Publish Action = "Publish"
	// Restore a single node's deleted Secret, if the same bytes can be rendered.
	Restore Action = "Restore"
	// Adopt a Secret that upstream created, or that lost its owner reference.
	Adopt Action = "Adopt"
	// Update a pool's data to follow its inputs, or to undo someone else's change.
	Update Action = "Update"
	// Scrub a joined node's Secret.
	Scrub Action = "Scrub"

	// ExtendToken extends the token's expiry, or recreates a token that has expired.
	ExtendToken Action = "ExtendToken"
	// RotateToken gives a pool a new token.
	RotateToken Action = "RotateToken"
	// RevokeTokens deletes a pool's tokens that are pending revocation.
	RevokeTokens Action = "RevokeTokens"
	// RemoveToken deletes the token of a node that will never join.
	RemoveToken Action = "RemoveToken"
)

// IsRenewal reports whether the action keeps a token from expiring.
func (a Action) IsRenewal() bool { return a == ExtendToken || a == RotateToken }

// Decision is a config's next action, its resulting status and its requeue time.
type Decision struct {
	Action Action
	// FallbackAction is the token work to do if an Update or a Restore cannot be
	// rendered, so that the data that nodes hold stays usable.
	FallbackAction Action
	// RenewOnFailure is true if a pool's token must be extended should the action fail.
	RenewOnFailure bool
	// Report is the config's state once the action has succeeded.
	Report conditions.Report
	// RequeueAt is when the decision changes even if no input does. It is zero if that never happens.
	RequeueAt time.Time
}

// ownerGracePeriod is how long a new config may lack its owner before that is
// reported: five seconds, and one more since creation times are rounded down.
const ownerGracePeriod = 6 * time.Second

// requeueNoLaterThan sets RequeueAt to deadline, unless it is already earlier.
func (d *Decision) requeueNoLaterThan(deadline time.Time) {
	if d.RequeueAt.IsZero() || deadline.Before(d.RequeueAt) {
		d.RequeueAt = deadline
	}
}

// IsNew reports whether the config is younger than ownerGracePeriod and has no status, and so cannot have come from a
// backup.
func IsNew(s *snapshot.Snapshot) bool {
	return len(s.Config.Status.Conditions) == 0 && s.Time.Before(s.Config.Created.Add(ownerGracePeriod))
}

// Decide returns the decision for the config at the snapshot's time.
func Decide(s *snapshot.Snapshot) Decision {
	result := selectAction(s)
	if result.Action == Report && (s.Config.Deleting || result.Report.IsShownBy(&s.Config.Status, s.Config.Generation)) {
		result.Action = Nothing
	}
	return result
}

func selectAction(s *snapshot.Snapshot) Decision {
	if cause := describePause(s); cause != "" {
		return Decision{Action: Report, Report: conditions.Report{Paused: cause}}
	}
	o := s.Owner
	switch {
	case o != nil && o.Deleting:
		return decideForDeletedOwner(s)
	case s.Config.Deleting:
		// The owner may be deleted next, and the token must then be removed, so keep tracking the config until the token expires.
		return Decision{RequeueAt: getUnusedTokenExpiry(s)}
	case o == nil:
		return decideUnresolved(s, s.Unresolved)
	case !o.Uses(s.Config.Name):
		return decideUnresolved(s, conditions.NewCause(conditions.Superseded, "%s does not boot from this config: its %s names %s",
			o, o.Field("bootstrap"), cmp.Or(o.ConfigRef.Name, o.DataSecretName)))
	case !o.Pool && o.DataSecretName != "" && o.DataSecretName != s.Config.Name:
		return Decision{Action: Report, Report: conditions.Report{DataSecretName: o.DataSecretName}}
	case s.Cluster == nil:
		return decideUnresolved(s, s.Unresolved)
	case s.DataSecret == nil:
		return decideWithoutSecret(s)
	default:
		return decideWithSecret(s)
	}
}

// GetActiveTokenExpiry returns the expiry of the token that bootstream must renew, or zero if there is none.
func GetActiveTokenExpiry(s *snapshot.Snapshot) time.Time {
	o := s.Owner
	t := s.Record().Token
	if o == nil || o.Joined || o.Deleting || !o.Uses(s.Config.Name) || s.DataSecret == nil || !t.IsActive() {
		return time.Time{}
	}
	return t.Expires
}

func describePause(s *snapshot.Snapshot) string {
	var causes []string
	if s.Cluster != nil && s.Cluster.Paused {
		causes = append(causes, "Cluster spec.paused is set to true")
	}
	if s.Config.Paused {
		causes = append(causes, "KubeadmConfig has the "+clusterv1.PausedAnnotation+" annotation")
	}
	return strings.Join(causes, ", ")
}

// decideUnresolved reports cause, but defers a wait for a new config, whose owner is usually created just after it.
func decideUnresolved(s *snapshot.Snapshot, cause conditions.Cause) Decision {
	if cause.Reason.IsWait() && IsNew(s) {
		return Decision{RequeueAt: s.Config.Created.Add(ownerGracePeriod)}
	}
	return newBlockedDecision(cause)
}

func newBlockedDecision(cause conditions.Cause) Decision {
	return Decision{Action: Report, Report: conditions.Report{Blocker: cause}}
}

func decideWithoutSecret(s *snapshot.Snapshot) Decision {
	if !s.Owner.Pool && (conditions.HasData(&s.Config.Status) || s.Owner.DataSecretName != "") {
		return decideForDeletedSecret(s)
	}
	if cause := checkPrerequisites(s); !cause.IsZero() {
		return newBlockedDecision(cause)
	}
	return Decision{Action: Publish, Report: buildReadyReport(s)}
}

// checkPrerequisites returns what a config must wait for before it may have data.
func checkPrerequisites(s *snapshot.Snapshot) conditions.Cause {
	cluster := s.Cluster
	switch {
	case !cluster.InfrastructureProvisioned:
		return conditions.NewCause(conditions.WaitingForInfrastructure,
			"Waiting for the infrastructure of Cluster %s (status.initialization.infrastructureProvisioned)", cluster.Name)
	case cluster.ControlPlaneInitialized:
		return conditions.Cause{}
	case s.Role() != payload.Init:
		return conditions.NewCause(conditions.WaitingForControlPlane, "Waiting for the control plane of Cluster %s to be initialized", cluster.Name)
	}
	for _, other := range s.ControlPlaneMachines {
		if other.HasData {
			return NewInitLockCause(other.Name, cluster.Name)
		}
	}
	return conditions.Cause{}
}

// NewInitLockCause returns the blocker for a control plane Machine while another runs kubeadm init.
func NewInitLockCause(machine, cluster string) conditions.Cause {
	return conditions.NewCause(conditions.WaitingForInitLock,
		"Waiting for Machine %s, which holds the init lock, to initialize the control plane of Cluster %s", machine, cluster)
}
