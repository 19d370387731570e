package renderer

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/telemetry"
)

var payloadSize = telemetry.Metrics.NewHistogramVec(prometheus.HistogramOpts{
	Name:    "bootstream_payload_size_bytes",
	Help:    "Sizes of rendered payloads. AWS accepts 16 KiB, and a Secret holds 1 MiB.",
	Buckets: prometheus.ExponentialBuckets(1<<10, 2, 11),
}, []string{"format", "role"})

// buildInput returns the payload's input with the content of its sources. The caller sets the token.
func (p *planBuilder) buildInput(ctx context.Context) (payload.Input, error) {
	in, problem := p.snapshot.Input()
	if !problem.IsZero() {
		return in, newProblem(problem)
	}
	var err error
	in.Sources, err = p.objects.readSources(ctx, p.snapshot)
	return in, err
}

// renderWithNewToken renders the current inputs, with a new token if they need one.
func (p *planBuilder) renderWithNewToken(ctx context.Context, rec record.Record) error {
	in, err := p.buildInput(ctx)
	if err != nil {
		return err
	}
	if payload.NeedsToken(in.Role, in.Spec) {
		if in.Token, err = p.issueToken(&rec); err != nil {
			return err
		}
	}
	return p.renderPayload(ctx, in, rec)
}

// renderPayload adds the rendered payload to the plan, with rec updated to describe it.
func (p *planBuilder) renderPayload(ctx context.Context, in payload.Input, rec record.Record) error {
	rendered, err := payload.Render(in)
	if err != nil {
		return err
	}
	payloadSize.WithLabelValues(string(rendered.Format), string(in.Role)).Observe(float64(len(rendered.Data)))
	if rec.ConfigChecksum, err = p.getConfigChecksum(ctx, rendered.Data, in.Token); err != nil {
		return err
	}
	rec.Config = p.snapshot.Config.Name
	rec.Role = in.Role
	rec.Inputs = p.snapshot.Inputs
	rec.IdempotencyKey = p.snapshot.IdempotencyKey(rec.Token.ID)
	rec.Digest = record.Digest(rendered.Data)
	p.plan.Record = &rec
	p.plan.Data = rendered.Data
	p.plan.Format = rendered.Format
	if p.snapshot.Owner.Pool {
		rec.Format = string(rendered.Format)
		return nil
	}
	return p.setFingerprint(&rec)
}
