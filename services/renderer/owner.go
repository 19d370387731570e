package renderer

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// buildOwnerPlan computes the revision of the Secret that an owner boots from.
func (r *Renderer) buildOwnerPlan(ctx context.Context, state *snapshot.OwnerData) (plan *events.OwnerPlan, err error) {
	plan = &events.OwnerPlan{State: *state}
	if state.Content.Digest == "" {
		secret, err := r.objects.getSecret(ctx, state.Namespace, state.SecretName, state.Secret.Version)
		if err != nil {
			return nil, err
		}
		plan.State.Content = events.NewDataRevision(secret).Content
		plan.ContractViolation = describeContractViolations(state, secret)
	}
	plan.Revision, err = plan.State.GetRevision(r.keys)
	return plan, err
}

// describeContractViolations checks a Secret that the user supplied against Cluster API's contract.
func describeContractViolations(state *snapshot.OwnerData, secret *corev1.Secret) string {
	var violations []string
	if state.Secret.ClusterName == "" {
		violations = append(violations, fmt.Sprintf("lacks the label %s=%s", clusterv1.ClusterNameLabel, state.Owner.ClusterName))
	}
	if len(secret.Data[kube.DataKey]) == 0 {
		violations = append(violations, fmt.Sprintf("has no data under the key %q", kube.DataKey))
	}
	if len(violations) == 0 || !state.Owner.BringsOwnData() {
		return ""
	}
	return fmt.Sprintf("Bootstrap data Secret %s %s", secret.Name, strings.Join(violations, " and "))
}
