package renderer

import (
	"context"
	"errors"
	"slices"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// updatePoolData renders a pool's current inputs with its existing token.
func (p *planBuilder) updatePoolData(ctx context.Context) error {
	rec := p.snapshot.Record()
	if p.snapshot.Inputs.Predates(rec.Inputs) {
		return errStale
	}
	in, err := p.buildInput(ctx)
	if err != nil {
		return err
	}
	switch {
	case !payload.NeedsToken(in.Role, in.Spec):
		p.retireToken(&rec)
	case rec.Token.ID == "":
		in.Token, err = p.issueToken(&rec)
	default:
		in.Token, err = p.getPublishedToken(ctx, &rec)
	}
	if err != nil {
		return err
	}
	return p.renderPayload(ctx, in, rec)
}

// rotateToken issues a new token for a pool. It renders the current inputs with that token, or, if they cannot be
// rendered, replaces the token in the last valid data.
func (p *planBuilder) rotateToken(ctx context.Context) error {
	rec := p.snapshot.Record()
	if p.snapshot.Inputs.Predates(rec.Inputs) {
		return errStale
	}
	p.supersedeToken(&rec)
	err := p.renderWithNewToken(ctx, rec)
	if problem := (*payload.Problem)(nil); errors.As(err, &problem) {
		p.plan.Status.Report.Blocker = describeUnrenderablePool(p.snapshot, problem)
		return p.replaceToken(ctx, rec)
	}
	return err
}

// replaceToken replaces the token in the published data with a new one.
func (p *planBuilder) replaceToken(ctx context.Context, rec record.Record) error {
	if p.snapshot.DataSecret.Altered {
		// Recording a new digest would make the altered data appear to be bootstream's own.
		p.plan = newBlockedPlan(p.snapshot, p.plan.Status.Report.Blocker)
		return nil
	}
	secret, err := p.getDataSecret(ctx)
	if err != nil {
		return err
	}
	value, err := p.issueToken(&rec)
	if err != nil {
		return err
	}
	join, err := payload.ReadJoin(secret.Data[kube.DataKey])
	if err == nil {
		p.plan.Data, err = payload.ReplaceToken(secret.Data[kube.DataKey], join.Token, value)
	}
	if err != nil {
		// The data has no token to renew, so the plan only reports what the user must fix.
		p.plan = newBlockedPlan(p.snapshot, conditions.NewCause(conditions.DataLost,
			"The config cannot be rendered, and Secret %s was altered so that its token cannot be replaced: fix the config", secret.Name))
		return nil //nolint:nilerr // The plan's status reports the error.
	}
	rec.Digest = record.Digest(p.plan.Data)
	p.plan.Record = &rec
	p.plan.Format = bootstrapv1.Format(secret.Data[kube.FormatKey])
	return nil
}

// supersedeToken retires the current token before a new one is issued, and marks any rotation request as served.
func (p *planBuilder) supersedeToken(rec *record.Record) {
	p.retireToken(rec)
	if request := decision.GetRotationRequest(p.snapshot); request != nil && request.Revoke {
		p.plan.ExtendPreviousToken = nil
		for i := range rec.PreviousTokens {
			rec.PreviousTokens[i].State = record.PendingRevocation
		}
	}
	rec.Rotation = p.snapshot.Config.Annotations[annotation.Rotate]
}

// retireToken moves the current token to rec.PreviousTokens, and extends it if it would expire within the overlap.
func (p *planBuilder) retireToken(rec *record.Record) {
	old := rec.Token
	rec.Token = record.Token{}
	rec.RotationOverdue = false
	rec.PreviousTokens = slices.DeleteFunc(slices.Clone(rec.PreviousTokens), func(t record.Token) bool { return !p.snapshot.Time.Before(t.Expires) })
	if !old.IsActive() || !p.snapshot.Time.Before(old.Expires) {
		return
	}
	if end := p.snapshot.Schedule().GetOverlapEnd(p.snapshot.Time); old.Expires.Before(end) {
		old.Expires = end
		p.plan.ExtendPreviousToken = &old
	}
	rec.PreviousTokens = append(rec.PreviousTokens, record.Token{ID: old.ID, Expires: old.Expires})
}

// getPublishedToken returns the value of the pool's token. The value cannot be derived if upstream created the token, or
// if the config's UID or the installation key has changed, so it is then read from the data Secret. If the data no longer
// contains it, a new token is issued.
func (p *planBuilder) getPublishedToken(ctx context.Context, rec *record.Record) (string, error) {
	if value, err := p.deriveToken(rec.Counter); err != nil || token.ID(value) == rec.Token.ID {
		return value, err
	}
	secret, err := p.getDataSecret(ctx)
	if err != nil {
		return "", err
	}
	if join, err := payload.ReadJoin(secret.Data[kube.DataKey]); err == nil && token.ID(join.Token) == rec.Token.ID {
		return join.Token, nil
	}
	p.retireToken(rec)
	return p.issueToken(rec)
}
