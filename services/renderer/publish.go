package renderer

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/pkg/events"
)

// publishData plans the creation of a data Secret: a config's first one, or the replacement of a pool's deleted one.
func (p *planBuilder) publishData(ctx context.Context) error {
	if p.snapshot.Role() == payload.Init {
		p.plan.Init = &events.InitClaim{Machine: p.snapshot.Owner.Name, MachineUID: p.snapshot.Owner.UID, ClusterUID: p.snapshot.Cluster.UID}
	}
	if value := p.getReusableToken(); value != "" {
		return p.republishData(ctx, value)
	}
	var rec record.Record
	if p.snapshot.Owner.Pool {
		rec = p.snapshot.Record()
		p.supersedeToken(&rec)
	}

	err := p.renderWithNewToken(ctx, rec)
	if problem := (*payload.Problem)(nil); errors.As(err, &problem) && problem.Reason == payload.MissingCertificate && p.canGenerateCertificates() {
		// Only the certificates are missing. Creating their Secrets triggers another reconcile, which renders the payload.
		p.plan.Init.GenerateFor = &p.snapshot.Config.Spec
		p.plan.Status.OnFailureOnly = true
		return nil
	}
	// A lagging cache is indistinguishable from a deleted Secret, and so is a stale event. Without a live read, the writer can
	// detect a stale event only through a token that every leader derives identically, which has counter 0.
	p.plan.RequiresLiveRead = conditions.HasData(&p.snapshot.Config.Status) || p.snapshot.FormerRecord != nil || p.plan.NewToken == "" || p.getNextCounter() != 0
	if err == nil && !p.snapshot.Owner.Pool {
		p.plan.Status.Report.Published = conditions.Published{Role: p.plan.Record.Role, Digest: p.plan.Record.Fingerprint}
	}
	return err
}

// getReusableToken returns the token of a pool's deleted Secret if instances may be booting from the old data and the
// token is still valid for reuse. Otherwise it returns "".
func (p *planBuilder) getReusableToken() string {
	rec := p.snapshot.Record()
	if !p.snapshot.Owner.Pool || !rec.Token.IsActive() || !p.snapshot.Time.Before(rec.Token.Expires) || p.snapshot.Collisions > 0 || decision.GetRotationRequest(p.snapshot) != nil {
		return ""
	}
	in, _ := p.snapshot.Input()
	value, err := p.deriveToken(rec.Counter)
	if err != nil || token.ID(value) != rec.Token.ID || !payload.NeedsToken(in.Role, in.Spec) || decision.GetScheduledAction(p.snapshot.Owner, in.Options, p.snapshot.Tokens) != decision.ExtendToken {
		return ""
	}
	return value
}

func (p *planBuilder) republishData(ctx context.Context, value string) error {
	in, err := p.buildInput(ctx)
	if err != nil {
		return err
	}
	in.Token = value
	p.plan.RequiresLiveRead = true
	if err := p.renderPayload(ctx, in, p.snapshot.Record()); err != nil {
		return err
	}
	p.renewToken(*p.plan.Record)
	return nil
}

// canGenerateCertificates reports whether certificates are missing and bootstream is responsible for generating all of
// them.
func (p *planBuilder) canGenerateCertificates() bool {
	if p.plan.Init == nil || p.snapshot.Cluster.HasControlPlaneProvider {
		return false
	}
	spec, _ := p.snapshot.Config.Spec.Parse()
	missing := slices.DeleteFunc(payload.Certificates(payload.Init, spec), func(c *secret.Certificate) bool {
		source := payload.Source{Kind: payload.Secret, Name: secret.Name(p.snapshot.Cluster.Name, c.Purpose)}
		return !slices.Contains(p.snapshot.Sources, snapshot.Source{Source: source})
	})
	return len(missing) > 0 && !slices.ContainsFunc(missing, func(c *secret.Certificate) bool { return c.External })
}

// maxRestoreCounters bounds the search for the counter of a deleted Secret's token.
const maxRestoreCounters = 4

// restoreData recreates a single node's deleted Secret if the rendered payload is identical to the published one.
func (p *planBuilder) restoreData(ctx context.Context) error {
	in, err := p.buildInput(ctx)
	if problem := (*payload.Problem)(nil); errors.As(err, &problem) {
		return p.newDataLostError("the config cannot be rendered now: " + problem.Message)
	} else if err != nil {
		return err
	}
	published := conditions.GetPublished(&p.snapshot.Config.Status)
	rec := p.snapshot.Record()
	in.Role = published.Role
	p.plan.RequiresLiveRead = true
	if p.snapshot.FormerRecord == nil {
		// The recorded expiry was deleted with the Secret, so use the earliest possible one: a token that is missing before that
		// time was revoked.
		rec.Token.Expires = p.snapshot.Schedule().GetExpiry(p.snapshot.Config.Created)
	}
	for counter := range uint64(maxRestoreCounters) {
		if payload.NeedsToken(in.Role, in.Spec) {
			if in.Token, err = p.deriveToken(counter); err != nil {
				return err
			}
			rec.Counter = counter
			rec.Token.ID = token.ID(in.Token)
		}
		if err := p.renderPayload(ctx, in, rec); err != nil {
			return p.newDataLostError("the config cannot be rendered now: " + err.Error())
		}
		if p.plan.Record.Fingerprint == published.Digest {
			if in.Token != "" {
				p.renewToken(*p.plan.Record)
			}
			return nil
		}
	}
	return p.newDataLostError("its inputs, the installation key or the payload encoding have changed")
}

func (p *planBuilder) newDataLostError(detail string) error {
	return newProblem(decision.NewLostCause(p.snapshot.Config.Name, p.snapshot.Owner.String(), detail))
}
