package renderer

import (
	"context"
	"slices"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// adoptSecret takes ownership of a Secret without changing its data. The writer sets the controller reference and the
// record in one write.
func (p *planBuilder) adoptSecret(ctx context.Context) error {
	// The next reconcile determines the config's next action, and therefore its status.
	p.plan.Status.OnFailureOnly = !p.snapshot.DataSecret.Unsaved
	if rec := p.snapshot.DataSecret.Record; rec != nil {
		p.plan.Record = new(*rec)
		return nil
	}
	published, err := p.getDataSecret(ctx)
	if err != nil {
		return err
	}
	data := published.Data[kube.DataKey]
	if former := p.snapshot.FormerRecord; former != nil && published.Type == clusterv1.ClusterSecretType && former.Digest == record.Digest(data) {
		p.plan.Record = new(*former)
		return nil
	}
	join, err := payload.ReadJoin(data)
	readable := err == nil
	if p.snapshot.DataSecret.Controller.Kind == "" && (!readable || published.Type != clusterv1.ClusterSecretType) {
		p.plan = newPlan(p.snapshot, decision.Report, decision.ReportForeignSecret(p.snapshot))
		return nil
	}

	rec := &record.Record{Config: p.snapshot.Config.Name, Role: join.Role, Digest: record.Digest(data)}
	if !readable {
		rec.Role = p.snapshot.Role()
	}
	// Upstream renews any token in the data. The first renewal determines whether the user supplied this one.
	rec.Token.ID = token.ID(join.Token)
	p.plan.Record = rec
	if !p.snapshot.Owner.Pool {
		return p.setFingerprint(rec)
	}
	// bootstream may have managed the pool before, since upstream drops the record when it renders. Mark the existing rotation
	// request as served, so that it is not served twice.
	rec.Rotation = p.snapshot.Config.Annotations[annotation.Rotate]
	// Only the CA is read, so that an unreadable file source cannot delay token renewal.
	ca := payload.Source{Kind: payload.Secret, Name: secret.Name(p.snapshot.Cluster.Name, secret.ClusterCA)}
	withCA := *p.snapshot
	withCA.Sources = slices.DeleteFunc(slices.Clone(p.snapshot.Sources), func(source snapshot.Source) bool { return source.Source != ca })
	sources, err := p.objects.readSources(ctx, &withCA)
	rec.Inherited = p.snapshot.FindUpstreamValues(sources)
	return err
}

// scrubData removes the secret values from a joined node's data.
func (p *planBuilder) scrubData(ctx context.Context) error {
	published, err := p.getDataSecret(ctx)
	if err != nil {
		return err
	}
	spec, _ := p.snapshot.Config.Spec.Parse()
	options, _ := annotation.Parse(p.snapshot.Config.Annotations)
	data, err := payload.Scrub(published.Data[kube.DataKey], spec, options)
	if err != nil {
		p.plan.Status.Report.Warning = conditions.NewCause(conditions.InvalidSpec, "Secret %s could not be scrubbed: %v", published.Name, err)
		return nil
	}
	rec := p.snapshot.Record()
	rec.Scrubbed = true
	p.plan.Record = &rec
	p.plan.Data = data
	p.plan.Format = bootstrapv1.Format(published.Data[kube.FormatKey])
	return nil
}
