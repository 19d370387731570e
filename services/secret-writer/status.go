package secretwriter

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// writeStatus patches the config's status if state changes it. It is a reconcile's only write to the config.
func (r *configReconcile) writeStatus(ctx context.Context, state conditions.Report) error {
	r.outcome.Report = state
	status, changed := state.Apply(&r.plan.Status.Current, r.plan.Status.Generation, r.clock.Now())
	if !changed {
		return nil
	}
	// The resourceVersion precondition keeps a stale event from overwriting a newer status.
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta               `json:"metadata"`
		Status   bootstrapv1.KubeadmConfigStatus `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: r.plan.Config.ResourceVersion}, status})
	if err != nil {
		return err
	}
	written, err := r.metadata.Resource(kube.Configs).Namespace(r.namespace).
		Patch(ctx, r.Ref.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return wrapRequestError(err, "write the status of KubeadmConfig %s", r.Ref.Name)
	}
	r.recordWrite(events.StatusWritten, events.KindConfig, written.Name, written.ResourceVersion)
	r.warnOnNewFailure(ctx, &status, written.ResourceVersion)
	return nil
}

// warnOnNewFailure creates a warning Event when a failure reason first appears in the status.
func (r *configReconcile) warnOnNewFailure(ctx context.Context, status *bootstrapv1.KubeadmConfigStatus, resourceVersion string) {
	blocker := conditions.GetBlocker(status)
	if blocker.IsZero() || blocker.Reason.IsWait() || blocker.Reason == conditions.GetBlocker(&r.plan.Status.Current).Reason {
		return
	}
	config := r.newControllerReference()
	object := corev1.ObjectReference{APIVersion: config.APIVersion, Kind: config.Kind, Name: config.Name, UID: config.UID}
	if err := r.createWarningEvent(ctx, object, resourceVersion, blocker); err != nil {
		klog.FromContext(ctx).Error(err, "The fault is in the config's conditions only", r.LogValues()...)
	}
}
