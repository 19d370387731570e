package decision

import (
	"cmp"
	"time"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
)

// decideForPool returns the decision that keeps a pool's data current and its token valid. An update takes priority,
// because it does not depend on the workload cluster.
func decideForPool(s *snapshot.Snapshot, options annotation.Options) Decision {
	rec := s.Record()
	result := Decision{Report: buildReadyReport(s)}
	result.Action, result.RequeueAt = decidePoolRenewal(s, &rec, options)

	usable := rec.Token.ID == "" || rec.Token.IsActive() && s.Time.Before(rec.Token.Expires)
	outdated := isOutdated(s)
	if repair := planRepair(s, &result); usable && (outdated || repair) {
		result.FallbackAction = result.Action
		result.Action = Update
	}
	if rec.Token.IsActive() && result.Action != Nothing && result.Action != ExtendToken {
		if deadline := s.Schedule().GetRenewalDeadline(rec.Token.Expires); s.Time.Before(deadline) {
			result.requeueNoLaterThan(deadline)
		} else {
			result.RenewOnFailure = true
		}
	}
	result.Action = cmp.Or(result.Action, Report)
	return result
}

func decidePoolRenewal(s *snapshot.Snapshot, rec *record.Record, options annotation.Options) (Action, time.Time) {
	t := rec.Token
	switch at := s.Schedule().GetRenewalTime(t.Expires); {
	case rec.HasPendingRevocations():
		return RevokeTokens, time.Time{}
	case t.ID == "":
		return Nothing, time.Time{}
	case t.IsActive() && t.Expires.IsZero():
		// The token was adopted: only its Secret in the workload cluster shows its creator and its expiry.
		return ExtendToken, time.Time{}
	case !t.IsActive() || GetRotationRequest(s) != nil:
		return RotateToken, time.Time{}
	case s.Restore != "" && s.Time.Before(at):
		return ExtendToken, time.Time{}
	case rec.RotationOverdue && GetScheduledAction(s.Owner, options, s.Tokens) == RotateToken:
		return RotateToken, time.Time{}
	case s.Time.Before(at):
		return Nothing, at
	default:
		return GetScheduledAction(s.Owner, options, s.Tokens), time.Time{}
	}
}

// GetScheduledAction returns the action to apply to a pool's token at its rotation time.
func GetScheduledAction(pool *owner.Owner, options annotation.Options, settings token.Settings) Action {
	if pool.HasPendingReplicas || cmp.Or(options.TokenPolicy, pool.TokenPolicy(settings.Policy)) == annotation.PolicyExtend {
		return ExtendToken
	}
	return RotateToken
}

// ChangesPool reports whether a token renewal would also serve a rotation request, or publish an edit that was made while
// the token was unusable.
func ChangesPool(s *snapshot.Snapshot) bool {
	return s.Owner.Pool && (GetRotationRequest(s) != nil || isOutdated(s))
}

// HasCurrentPoolData reports whether the snapshot is a pool's, with unaltered data from its current inputs.
func HasCurrentPoolData(s *snapshot.Snapshot) bool {
	return s.Cluster != nil && s.Owner.Pool && s.DataSecret != nil && !s.DataSecret.Altered && !isOutdated(s)
}

// GetRotationRequest returns the request from `bootstream rotate` that has yet to be served, if any.
func GetRotationRequest(s *snapshot.Snapshot) *annotation.Rotation {
	value := s.Config.Annotations[annotation.Rotate]
	if value == "" || value == s.Record().Rotation {
		return nil
	}
	request, err := annotation.ParseRotation(value)
	if err != nil {
		return nil
	}
	return &request
}

// isOutdated reports whether a pool's inputs have changed since its data was rendered.
func isOutdated(s *snapshot.Snapshot) bool {
	rec := s.Record()
	return rec.IdempotencyKey != s.IdempotencyKey(rec.Token.ID)
}
