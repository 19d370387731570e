package decision

import (
	"time"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

// decideForNode returns the decision for a single node with published data, which is never updated.
func decideForNode(s *snapshot.Snapshot, options annotation.Options) Decision {
	result := Decision{Action: Report, Report: buildReadyReport(s)}
	rec := s.Record()
	switch revoked := getRevocationCause(s); {
	case s.Owner.Joined:
		if options.ScrubAfterJoin && !rec.Scrubbed {
			result.Action = Scrub
		}
	case !revoked.IsZero():
		result.Report.Blocker = revoked
	case rec.Token.IsActive() && !rec.Scrubbed:
		if at := s.Schedule().GetRenewalTime(rec.Token.Expires); s.Time.Before(at) && s.Restore == "" {
			result.RequeueAt = at
		} else {
			result.Action = ExtendToken
		}
	}
	return result
}

// getRevocationCause returns zero unless the record or the status shows that the token was revoked. Both are checked
// because the Secret can be deleted, and the cache of either can lag.
func getRevocationCause(s *snapshot.Snapshot) conditions.Cause {
	if t := s.Record().Token; t.State == record.Revoked {
		return NewRevokedCause(t.ID, s.Owner.String())
	}
	if blocker := conditions.GetBlocker(&s.Config.Status); blocker.Reason == conditions.TokenRevoked {
		return blocker
	}
	return conditions.Cause{}
}

// NewRevokedCause returns the blocker for a single node whose token someone deleted.
func NewRevokedCause(tokenID, owner string) conditions.Cause {
	return conditions.NewCause(conditions.TokenRevoked,
		"Bootstrap token %s was deleted from the workload cluster before it expired, so the node cannot join: replace %s", tokenID, owner)
}

func decideForDeletedSecret(s *snapshot.Snapshot) Decision {
	result := Decision{Action: Report, Report: buildReadyReport(s)}
	switch rec, revoked := s.Record(), getRevocationCause(s); {
	case s.Owner.Joined:
		// A joined node no longer needs its data Secret.
	case !revoked.IsZero():
		result.Report.Blocker = revoked
	case conditions.GetPublished(&s.Config.Status) == conditions.Published{}:
		result.Report.Blocker = NewLostCause(s.Config.Name, s.Owner.String(), "nothing records what it held")
	default:
		result.Action = Restore
		if at := s.Schedule().GetRenewalTime(rec.Token.Expires); rec.Token.IsActive() && s.Time.Before(at) {
			result.RequeueAt = at
		} else if rec.Token.IsActive() {
			result.FallbackAction = ExtendToken
		}
	}
	return result
}

// NewLostCause returns the blocker for a single node whose Secret is deleted and cannot be recreated.
func NewLostCause(secret, owner, detail string) conditions.Cause {
	return conditions.NewCause(conditions.DataLost, "Secret %s is lost and cannot be made again, as %s: restore it from a backup, or replace %s",
		secret, detail, owner)
}

// decideForDeletedOwner removes a token that no node will use.
func decideForDeletedOwner(s *snapshot.Snapshot) Decision {
	if expiry := getUnusedTokenExpiry(s); !expiry.IsZero() {
		return Decision{Action: RemoveToken, RequeueAt: expiry}
	}
	// A leader that never saw the owner reports its absence with another message. Keep that message, so that successive
	// leaders do not overwrite each other's status.
	if conditions.HasData(&s.Config.Status) || conditions.GetBlocker(&s.Config.Status).Reason == conditions.WaitingForOwner {
		return Decision{}
	}
	return newBlockedDecision(conditions.NewCause(conditions.WaitingForOwner, "%s is deleted or being deleted", s.Owner))
}

// getUnusedTokenExpiry returns the expiry of the valid token of a single node that has not joined. It returns zero if
// there is no such token, or no Cluster to delete it from.
func getUnusedTokenExpiry(s *snapshot.Snapshot) time.Time {
	t := s.Record().Token
	isOwned := s.DataSecret == nil || s.DataSecret.Unsaved || s.DataSecret.Controller.Kind == "" || s.DataSecret.Controller.UID == s.Config.Version.UID
	if isOwned && s.Cluster != nil && !s.Owner.Pool && !s.Owner.Joined && t.IsActive() && s.Time.Before(t.Expires) {
		return t.Expires
	}
	return time.Time{}
}
