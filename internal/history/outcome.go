package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/pkg/events"
)

// outcomeTimeout is the time after a snapshot at which a missing outcome is considered lost.
const outcomeTimeout = 10 * time.Second

// describe sets the type, message and other result fields of e from the entry's milestone or outcome.
func (p *reconcileEntry) describe(e *Event, now time.Time) {
	switch o := p.outcome; {
	case p.milestone == events.NodeJoined:
		e.Type = Joined
		e.Message = "The node of " + p.Owner + " joined"
	case p.milestone == events.OwnerDeleted:
		e.Type = Deleted
		e.Message = p.Owner + " was deleted"
	case p.milestone == events.ConfigDeleted:
		e.Type = Deleted
		e.Message = "KubeadmConfig " + p.Ref.Name + " was deleted"
	case p.milestone != "":
		e.Type = Observed
		e.Message = string(p.milestone)
	case o == nil && now.Sub(p.ObservedAt) < outcomeTimeout:
		e.Type = Running
		e.Message = "Waiting for a renderer and a writer to finish this reconcile"
	case o == nil:
		e.Type = Gap
		e.Message = "This reconcile has no outcome: no renderer or writer finished it, or the broker lost it"
	default:
		e.Type = classifyOutcome(o)
		e.Reason = o.Report.Blocker.Reason
		e.Effects = o.Effects
		e.Render.Duration = max(o.RenderedAt.Sub(p.ObservedAt), 0)
		e.Write.Duration = max(o.FinishedAt.Sub(o.RenderedAt), 0)
		messages := []string{p.describeEffects(), o.Report.Paused, o.Report.Blocker.Message, o.Report.Warning.Message, retryMessages[o.Result]}
		e.Message = cmp.Or(strings.Join(slices.DeleteFunc(messages, func(s string) bool { return s == "" }), ". "), defaultMessages[e.Type])
	}
}

var retryMessages = map[events.Result]string{
	events.Stale:     "The snapshot was out of date",
	events.Collision: "The token's ID was taken",
}

// defaultMessages are used for a reconcile that has no effect or condition message.
var defaultMessages = map[Type]string{Ready: "The data needs no change", Failed: "A request failed"}

func classifyOutcome(o *events.Outcome) Type {
	hasEffect := func(effect events.Effect) bool { return slices.Contains(o.Effects, effect) }
	switch blocker := o.Report.Blocker; {
	case o.Report.Paused != "":
		return Paused
	case blocker.Reason.IsWait():
		return Waiting
	case !blocker.IsZero() || o.Result == events.Failed || o.Result == events.Refused || o.Result == events.Unreachable:
		return Failed
	case o.Action == decision.Scrub && o.WroteData():
		return Scrubbed
	case o.Action == decision.RotateToken && o.WroteData():
		return TokenRotated
	case o.WroteData():
		return Applied
	case hasEffect(events.LockTaken) || hasEffect(events.CertificatesGenerated):
		return LockTaken
	case retryMessages[o.Result] != "":
		return Retried
	case o.Action == decision.Adopt:
		return Adopted
	case o.Action == decision.ExtendToken:
		return TokenExtended
	case hasEffect(events.TokenDeleted) || o.Action == decision.RemoveToken:
		return TokenDeleted
	default:
		return Ready
	}
}

// hasPublished reports whether the reconcile wrote a rendering of its own snapshot to the data Secret.
// A pool that cannot be rendered gets new tokens in its last valid data, and reports a blocker.
func (p *reconcileEntry) hasPublished() bool {
	o := p.outcome
	return o != nil && o.WroteData() && o.Action != decision.Scrub &&
		(o.Action != decision.RotateToken || o.Report.Blocker.IsZero() || o.Report.Blocker.Reason == conditions.RequestFailed)
}

// describeEffects describes the reconcile's effects, omitting the bookkeeping writes.
func (p *reconcileEntry) describeEffects() string {
	var descriptions []string
	for _, effect := range slices.Compact(slices.Clone(p.outcome.Effects)) {
		if description := p.describeEffect(effect); description != "" {
			descriptions = append(descriptions, description)
		}
	}
	if len(descriptions) == 0 {
		return ""
	}
	text := strings.Join(descriptions, ", ")
	return strings.ToUpper(text[:1]) + text[1:]
}

func (p *reconcileEntry) describeEffect(effect events.Effect) string {
	token := strings.TrimSpace("token " + p.outcome.TokenID)
	rendered := ""
	if p.hasPublished() && p.snapshot != nil {
		rendered = " with " + string(getRole(p.snapshot)) + " data"
	}
	if effect == events.TokenExtended && p.outcome.Action != decision.ExtendToken && slices.Contains(p.outcome.Effects, events.TokenCreated) {
		token = "the token before"
	}
	return map[events.Effect]string{
		events.LockTaken:             "took the init lock",
		events.LockReleased:          "released the init lock",
		events.CertificatesGenerated: "generated certificates",
		events.TokenCreated:          "created " + token,
		events.TokenExtended:         "extended " + token,
		events.TokenRestored:         "restored " + token + ", which had lapsed or was lost in a restore",
		events.TokenDeleted:          "deleted a token",
		events.SecretCreated:         "created the Secret" + rendered,
		events.SecretUpdated:         "updated the Secret" + rendered,
	}[effect]
}
