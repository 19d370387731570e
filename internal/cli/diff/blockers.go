package diff

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// checkSize reports a payload that is within its cloud's limit now, and would exceed it if bootstream rendered it.
func (e *comparison) checkSize() {
	path := []string{"spec", "infrastructureRef", "kind"}
	if e.Pool {
		path = append([]string{"spec", "template"}, path...)
	}
	kind, _, _ := unstructured.NestedString(e.m.OwnerObject.Object, path...)
	for _, cloud := range payload.Clouds {
		if cloud.Serves(kind) && e.m.Secret != nil && e.PublishedBytes <= cloud.Limit && e.RenderedBytes > cloud.Limit {
			e.findings.Add(migration.Blocker, e.m.Ref(), "the payload would grow from %d to %d bytes, past the %d that %s takes: shorten it, or set %s",
				e.PublishedBytes, e.RenderedBytes, cloud.Limit, cloud.Name, annotation.Compression)
		}
	}
}

// checkSecret finds a Secret that upstream would write and bootstream would not.
func (e *comparison) checkSecret() {
	switch blocker := decision.Decide(e.m.Snapshot).Report.Blocker; blocker.Reason {
	case conditions.ForeignSecret:
		e.findings.Add(migration.Blocker, e.m.Ref(), "%s", blocker.Message)
	case conditions.DataLost:
		e.findings.Add(migration.Warning, e.m.Ref(), "%s", blocker.Message)
	}
}

// checkToken reports a token that upstream renews and bootstream would not.
func (e *comparison) checkToken() {
	spec, _ := e.m.Config.Spec.Parse()
	id := token.ID(spec.JoinConfiguration.Discovery.BootstrapToken.Token)
	if e.m.MayYetJoin() && e.Role != payload.Init && e.m.MayBeUsersToken(id) && e.m.Inherited().TokenID == "" {
		e.findings.Add(migration.Warning, e.m.Ref(),
			"the token in its spec does not seem to be upstream's. Upstream keeps any token alive; bootstream leaves a user's to the user")
	}
}

// checkExternalScaling reports a pool whose new instances may boot with a token that is not renewed
// after migration.
func (e *comparison) checkExternalScaling() {
	join, _ := payload.ReadJoin(e.m.Data())
	if !e.m.Owner.ExternallyScaled || join.Token == "" {
		return
	}
	e.findings.Add(migration.Warning, e.m.Ref(), "%s is an autoscaled Azure pool: its scale set keeps the token of its last model change, "+
		"which may be older than token %s in the data Secret. bootstream renews only that one, so new instances may fail to join: "+
		"after the takeover, change the scale set's image, identity, zones or SKU, so that the provider writes the current data",
		e.m.Owner, token.ID(join.Token))
}

// checkKubeconfig also checks a cluster that needs no token now, because its next node will need one.
func (e *comparison) checkKubeconfig(ctx context.Context) error {
	m := e.m
	secret, err := m.ReadKubeconfig(ctx)
	cluster := migration.RefTo("Cluster", m.ClusterObject)
	switch problem := m.Kubeconfig.Problem; {
	case err != nil:
		return err
	case problem.Reason == conditions.InvalidKubeconfig && !m.Cluster.ControlPlaneInitialized:
		// The kubeconfig Secret is created with the control plane.
	case !problem.IsZero():
		e.findings.Add(migration.Blocker, cluster, "%s", problem.Message)
	default:
		if _, rejection := kube.WorkloadConfig(secret, m.Kubeconfig.Key); rejection != nil {
			e.findings.Add(migration.Blocker, cluster, "Kubeconfig Secret %s: %v", secret.Name, rejection)
		}
	}
	return nil
}
