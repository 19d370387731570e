package renderer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
)

// planBuilder builds the write plan for one config.
type planBuilder struct {
	keys     *keyring.Keyring
	objects  *objectReader
	snapshot *snapshot.Snapshot
	plan     *events.WritePlan
}

func (r *Renderer) buildConfigPlan(ctx context.Context, s *snapshot.Snapshot) (*events.WritePlan, error) {
	next := decision.Decide(s)
	plan, err := r.buildPlanForDecision(ctx, s, next)
	if err == nil {
		plan.Fallback = buildFallback(s, next)
	}
	return plan, err
}

// buildFailurePlan returns a plan that reports a retryable failure and keeps the config's token valid until the retry.
func buildFailurePlan(s *snapshot.Snapshot, cause conditions.Cause, retry events.Result) *events.WritePlan {
	next := decision.Decide(s)
	plan := buildUnrenderablePlan(s, next, cause)
	plan.Retry = retry
	plan.Fallback = buildFallback(s, next)
	return plan
}

// buildUnrenderablePlan returns the plan for a decision whose payload cannot be rendered.
func buildUnrenderablePlan(s *snapshot.Snapshot, next decision.Decision, cause conditions.Cause) *events.WritePlan {
	plan := newBlockedPlan(s, cause)
	if next.Action == decision.Restore && next.FallbackAction == decision.ExtendToken {
		// The Secret is lost, but the machine may have booted from it.
		plan.ExtendPreviousToken = &record.Token{ID: s.Record().Token.ID, Expires: s.Schedule().GetExpiry(s.Time)}
	}
	return plan
}

// buildFallback returns nil unless the decision could leave a pool with a missing or expiring token.
func buildFallback(s *snapshot.Snapshot, next decision.Decision) *events.Fallback {
	rec := s.Record()
	republishesToken := next.Action == decision.Update && rec.Token.IsActive()
	if !republishesToken && !next.RenewOnFailure {
		return nil
	}
	rec.RotationOverdue = rec.RotationOverdue || next.Action == decision.RotateToken || next.FallbackAction == decision.RotateToken
	return &events.Fallback{Record: rec, RenewToken: *buildRenewal(s, rec.Token), IfTokenMissing: republishesToken, IfNotWritten: next.RenewOnFailure}
}

func (r *Renderer) buildPlanForDecision(ctx context.Context, s *snapshot.Snapshot, next decision.Decision) (*events.WritePlan, error) {
	plan, err := r.buildPlanForAction(ctx, s, next.Action, next.Report)
	problem := (*payload.Problem)(nil)
	if !errors.As(err, &problem) {
		return plan, err
	}
	if next.Action != decision.Update {
		return buildUnrenderablePlan(s, next, conditions.NewProblemCause(problem)), nil
	}
	next.Report.Blocker = describeUnrenderablePool(s, problem)
	return r.buildPlanForAction(ctx, s, cmp.Or(next.FallbackAction, decision.Report), next.Report)
}

// buildPlanForAction returns a *payload.Problem if the config's current inputs do not allow the action.
func (r *Renderer) buildPlanForAction(ctx context.Context, s *snapshot.Snapshot, action decision.Action, report conditions.Report) (*events.WritePlan, error) {
	p := &planBuilder{keys: r.keys, objects: r.objects, snapshot: s, plan: newPlan(s, action, report)}
	var err error
	switch action {
	case decision.Nothing:
		p.plan.Status = nil
	case decision.Report:
	case decision.Publish:
		err = p.publishData(ctx)
	case decision.Restore:
		err = p.restoreData(ctx)
	case decision.Adopt:
		err = p.adoptSecret(ctx)
	case decision.Update:
		err = p.updatePoolData(ctx)
	case decision.Scrub:
		err = p.scrubData(ctx)
	case decision.RotateToken:
		err = p.rotateToken(ctx)
	case decision.ExtendToken:
		p.renewToken(s.Record())
	case decision.RevokeTokens:
		p.revokeTokens()
	case decision.RemoveToken:
		p.removeToken()
	}
	if rec := p.plan.Record; rec != nil && s.Owner.Pool {
		rec.Settings = s.Tokens
		if action != decision.Adopt {
			// Persist which values are inherited, because the evidence is temporary: the token rotates, and a restore drops managed
			// fields.
			rec.Inherited = s.Inherited()
		}
	}
	return p.plan, err
}

func newPlan(s *snapshot.Snapshot, action decision.Action, report conditions.Report) *events.WritePlan {
	plan := &events.WritePlan{
		Action: action, Config: s.Config.Version, Kubeconfig: s.Kubeconfig, TokenMargin: s.Tokens.Margin(),
		Status: &events.StatusPlan{Current: s.Config.Status, Generation: s.Config.Generation, Report: report},
	}
	if s.DataSecret != nil {
		plan.Secret = s.DataSecret.Version
		plan.SecretController = s.DataSecret.Controller.UID
	}
	return plan
}

func newBlockedPlan(s *snapshot.Snapshot, cause conditions.Cause) *events.WritePlan {
	return newPlan(s, decision.Report, conditions.Report{Blocker: cause})
}

func newProblem(cause conditions.Cause) *payload.Problem {
	return &payload.Problem{Reason: payload.Reason(cause.Reason), Message: cause.Message}
}

// describeUnrenderablePool returns the blocker for a pool whose inputs cannot be rendered.
func describeUnrenderablePool(s *snapshot.Snapshot, problem *payload.Problem) conditions.Cause {
	if s.DataSecret.Altered {
		return conditions.NewCause(conditions.DataAltered,
			"Something else changed Secret %s, and it cannot be repaired until the config can be rendered: %s", s.Config.Name, problem.Message)
	}
	return conditions.NewCause(conditions.Reason(problem.Reason), "%s. The pool keeps its last good data, and token renewal continues", problem.Message)
}

// getDataSecret reads the config's data Secret.
func (p *planBuilder) getDataSecret(ctx context.Context) (*corev1.Secret, error) {
	return p.objects.getSecret(ctx, p.snapshot.Config.Namespace, p.snapshot.Config.Name, p.snapshot.DataSecret.Version)
}

func (p *planBuilder) renewToken(rec record.Record) {
	p.plan.Record = &rec
	p.plan.RenewToken = buildRenewal(p.snapshot, rec.Token)
}

func buildRenewal(s *snapshot.Snapshot, token record.Token) *events.TokenRenewal {
	return &events.TokenRenewal{
		Until: s.Schedule().GetExpiry(s.Time), Pool: s.Owner.Pool, ProviderID: s.Owner.ProviderID,
		MayBeUsers:       token.Expires.IsZero() && s.MayBeUsersToken(token.ID),
		WorkloadRestored: s.Restore == snapshot.WorkloadRestored,
	}
}

func (p *planBuilder) revokeTokens() {
	rec := p.snapshot.Record()
	rec.PreviousTokens = slices.DeleteFunc(slices.Clone(rec.PreviousTokens), func(t record.Token) bool {
		if t.State == record.PendingRevocation {
			p.plan.DeleteTokens = append(p.plan.DeleteTokens, t.ID)
		}
		return t.State == record.PendingRevocation
	})
	p.plan.Record = &rec
}

// removeToken plans the token's deletion and records it as expired, not revoked, so that the token is recreated if the
// owner is recreated under the same name.
func (p *planBuilder) removeToken() {
	rec := p.snapshot.Record()
	p.plan.Status = nil
	p.plan.RemoveToken = &events.RemoveToken{ID: rec.Token.ID}
	if p.snapshot.Owner.Kind == owner.Machine.Kind {
		p.plan.RemoveToken.Machine = p.snapshot.Owner.Name
	}
	if p.snapshot.DataSecret != nil && !p.snapshot.Config.Deleting {
		rec.Token.Expires = p.snapshot.Time.Truncate(time.Second).UTC()
		p.plan.Record = &rec
	}
}
