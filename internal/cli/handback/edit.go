package handback

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// edit is the change that a config needs before upstream can reconcile it. The data Secret needs no
// change: its record stays valid until upstream renders again, which removes the record.
type edit struct {
	// before and after hold only the discovery settings and the conditions.
	before, after *bootstrapv1.KubeadmConfig
	descriptions  []string
}

func planEdit(ctx context.Context, m *migration.ConfigInfo) (*edit, error) {
	spec, _ := m.Config.Spec.Parse()
	before := &bootstrapv1.KubeadmConfig{}
	before.ResourceVersion = m.Config.Version.ResourceVersion
	before.Spec.JoinConfiguration.Discovery = spec.JoinConfiguration.Discovery
	before.Status.Conditions = m.Config.Status.Conditions
	e := &edit{before: before, after: before.DeepCopy()}

	if m.MayYetJoin() && isServedByUpstream(m) {
		if err := e.dropStaleValues(ctx, m); err != nil {
			return nil, err
		}
		e.writeToken(m)
	}
	e.dropConditions()
	return e, nil
}

// dropStaleValues removes the discovery values that upstream wrote before migration and bootstream has
// ignored since. Upstream would treat them as user input and render them.
func (e *edit) dropStaleValues(ctx context.Context, m *migration.ConfigInfo) error {
	if m.Secret != nil && !m.Owner.Pool {
		// Upstream will not render this config again.
		return nil
	}
	inputs, err := m.ReadInputs(ctx, m.Role())
	if err != nil {
		return err
	}
	var stale record.Inherited
	inherited, current := m.Inherited(), m.FindUpstreamValues(inputs.Sources)
	if inherited.Endpoint != "" && current.Endpoint == "" {
		stale.Endpoint = inherited.Endpoint
		e.descriptions = append(e.descriptions, "dropped a former endpoint")
	}
	if inherited.CA != "" && current.CA == "" {
		stale.CA = inherited.CA
		e.descriptions = append(e.descriptions, "dropped a former CA")
	}
	if inherited.TokenID != "" && m.Secret == nil && conditions.GetBlocker(&m.Config.Status) != (conditions.Cause{}) && !conditions.HasData(&m.Config.Status) {
		stale.TokenID = inherited.TokenID
		e.descriptions = append(e.descriptions, "dropped the unused token "+inherited.TokenID)
	}
	discovery := &e.after.Spec.JoinConfiguration.Discovery
	*discovery = snapshot.RemoveInherited(*discovery, stale)
	return nil
}

// writeToken copies the token from the published data to the spec, if bootstream renews that token.
// Upstream fills in the endpoint and the CA hashes when it renders.
func (e *edit) writeToken(m *migration.ConfigInfo) {
	join, _ := payload.ReadJoin(m.Data()) // Data that cannot be read holds no token.
	byToken := &e.after.Spec.JoinConfiguration.Discovery.BootstrapToken
	if join.Token == "" || join.Token == byToken.Token || !ownsSecret(m) {
		return
	}
	in, _ := m.Input()
	kept := m.Record().Token
	switch {
	case m.Owner.Pool && !payload.NeedsToken(join.Role, in.Spec):
		// The user has since configured another discovery method.
	case !m.Owner.Pool && (kept.State != "" || !getRevocation(m).IsZero()):
		// Upstream would retry the lookup of a revoked token indefinitely.
	default:
		byToken.Token = join.Token
		e.descriptions = append(e.descriptions, "wrote the token "+token.ID(join.Token))
	}
}

func ownsSecret(m *migration.ConfigInfo) bool {
	controller := m.DataSecret.Controller
	return controller.Kind == migration.ConfigKind.Kind && controller.Name == m.Config.Name || m.Record().Config == m.Config.Name
}

// dropConditions removes the conditions that upstream would not clear once their cause is resolved.
func (e *edit) dropConditions() {
	e.after.Status.Conditions = slices.DeleteFunc(e.after.Status.Conditions, func(c metav1.Condition) bool {
		isOwnCondition := c.Type == conditions.BlockedCondition || c.Type == conditions.DegradedCondition
		if isOwnCondition {
			e.descriptions = append(e.descriptions, "dropped the condition "+c.Type)
		}
		return isOwnCondition
	})
}

// apply patches the spec and then the status, each only if it changes, and only if the config has not
// been modified since it was read.
func (e *edit) apply(ctx context.Context, c client.Client, m *migration.ConfigInfo) error {
	step := e.before.DeepCopy()
	step.Spec = e.after.Spec
	if patch, err := buildMergePatch(e.before, step); err != nil {
		return err
	} else if patch != nil {
		if err := c.Patch(ctx, m.ConfigObject, patch); err != nil {
			return kube.Failed(err, "write its spec")
		}
	}
	step.ResourceVersion = m.ConfigObject.GetResourceVersion()
	e.after.ResourceVersion = step.ResourceVersion
	patch, err := buildMergePatch(step, e.after)
	if patch == nil {
		return err
	}
	return kube.Failed(c.Status().Patch(ctx, m.ConfigObject, patch), "write its status")
}

// buildMergePatch returns nil if there is nothing to patch.
func buildMergePatch(before, after *bootstrapv1.KubeadmConfig) (client.Patch, error) {
	if equality.Semantic.DeepEqual(before, after) {
		return nil, nil //nolint:nilnil // No patch is an answer.
	}
	data, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	return client.RawPatch(types.MergePatchType, data), err
}
