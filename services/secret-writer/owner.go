package secretwriter

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// applyOwnerPlan annotates an owner and warns about a contract violation in its data Secret. It never
// modifies the Secret.
func (r *reconcile) applyOwnerPlan(ctx context.Context, plan *events.OwnerPlan) error {
	r.outcome.Data = plan.GetData()
	if err := r.annotatePool(ctx, plan); err != nil || plan.ContractViolation == "" {
		return err
	}
	state := &plan.State
	err := r.createWarningEvent(ctx,
		corev1.ObjectReference{APIVersion: state.Resource.GroupVersion().String(), Kind: state.Owner.Kind, Name: state.Owner.Name, UID: state.Owner.UID},
		state.Secret.Version.ResourceVersion, conditions.Cause{Reason: "InvalidBootstrapData", Message: plan.ContractViolation})
	if err == nil {
		r.recordEffect(events.OwnerWarned)
	}
	return err
}

// annotatePool triggers a reconcile in a pool's infrastructure provider, which does not watch Secrets.
// Providers replace instances when config-checksum changes, so the checksum must never revert: the
// pool's resourceVersion rejects a stale event, and a live read of the Secret rejects an event from a
// watcher whose Secret cache lags.
func (r *reconcile) annotatePool(ctx context.Context, plan *events.OwnerPlan) error {
	state := &plan.State
	desired := state.BuildAnnotations(plan.Revision)
	if desired == state.CurrentAnnotations {
		return nil
	}
	if currentChecksum := state.CurrentAnnotations.ConfigChecksum; currentChecksum != "" && currentChecksum != desired.ConfigChecksum {
		if current, err := r.getSecretVersion(ctx, state.SecretName); err != nil {
			return err
		} else if current != state.Secret.Version {
			return errStale
		}
	}
	// The pool is patched last, because its annotations tell the watcher that both patches succeeded. The
	// first revision needs no config patch: the config's status has just changed.
	if state.OurConfig != "" && state.CurrentAnnotations.DataRevision != "" {
		configAnnotations := map[string]*string{annotation.DataRevision: &desired.DataRevision}
		if _, err := r.patchAnnotations(ctx, kube.Configs, state.OurConfig, state.ConfigVersion, configAnnotations); err != nil {
			return err
		}
	}
	annotations := map[string]*string{annotation.DataRevision: &desired.DataRevision, annotation.ConfigChecksum: nil}
	if desired.ConfigChecksum != "" {
		annotations[annotation.ConfigChecksum] = &desired.ConfigChecksum
	}
	resourceVersion, err := r.patchAnnotations(ctx, state.Resource, state.Owner.Name, state.OwnerVersion, annotations)
	if err != nil {
		return err
	}
	r.recordWrite(events.PoolAnnotated, r.Ref.Kind, state.Owner.Name, resourceVersion)
	return nil
}

// patchAnnotations sets annotations, and removes those with a nil value, with resourceVersion as the precondition.
func (r *reconcile) patchAnnotations(ctx context.Context, resource schema.GroupVersionResource, name, resourceVersion string, annotations map[string]*string) (string, error) {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {ResourceVersion: resourceVersion, Annotations: annotations}})
	if err != nil {
		return "", err
	}
	written, err := r.metadata.Resource(resource).Namespace(r.namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return "", wrapRequestError(err, "set %s on %s %s", annotation.DataRevision, resource.GroupResource(), name)
	}
	return written.ResourceVersion, nil
}
