package secretwriter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// writeSecret creates the data Secret, or patches it with the snapshot's resourceVersion as the
// precondition. Both fail after a concurrent write.
func (r *configReconcile) writeSecret(ctx context.Context) error {
	if r.plan.Record == nil {
		return nil
	}
	desired, err := r.buildDataSecret()
	if err != nil {
		return err
	}
	var written *corev1.Secret
	effect := events.SecretCreated
	if r.plan.Secret.Exists() {
		effect = events.SecretAnnotated
		if desired.Data != nil {
			effect = events.SecretUpdated
		}
		written, err = r.patchSecret(ctx, desired)
	} else {
		if err := r.verifyBeforeCreate(ctx); err != nil {
			return err
		}
		written, err = r.core.Secrets(r.namespace).Create(ctx, desired, metav1.CreateOptions{})
	}
	if err != nil {
		return r.handleFailedWrite(err)
	}
	r.recordWrite(effect, events.KindSecret, written.Name, written.ResourceVersion)
	r.outcome.Data = events.NewDataRevision(written)
	if status := r.plan.Status; status != nil && status.Report.Warning.Reason == conditions.DataAltered && !r.outcome.Data.Content.Matches(r.plan.Record) {
		// A webhook also altered the repaired data, so the config must not become Ready until the next reconcile.
		status.Report.Blocker = cmp.Or(status.Report.Blocker, status.Report.Warning)
	}
	r.reportRemovedMetadata(desired, written)
	return nil
}

// writesRecordOnly reports whether the plan leaves an existing Secret's data unchanged.
func (r *configReconcile) writesRecordOnly() bool {
	return r.plan.Secret.Exists() && r.plan.Data == nil
}

// handleFailedWrite classifies err. If only the record was to be written, it returns the record to the
// watcher in Outcome.Unsaved.
func (r *configReconcile) handleFailedWrite(err error) error {
	if cause, ok := apierrors.StatusCause(err, metav1.CauseTypeForbidden); ok && cause.Field == "data" {
		return &reconcileError{result: events.Refused, cause: conditions.NewCause(conditions.RequestFailed,
			"Could not write Secret %s, which is immutable: delete it, and stop whatever sets its immutable field", r.Ref.Name)}
	}
	err = wrapRequestError(err, "write Secret %s", r.Ref.Name)
	if r.writesRecordOnly() && !errors.Is(err, errStale) {
		r.outcome.Unsaved = &events.UnsavedRecord{Secret: r.plan.Secret, Record: r.plan.Record}
	}
	return err
}

// reportRemovedMetadata detects a mutating admission webhook that removes the annotations or owner
// reference that the next reconcile needs.
func (r *configReconcile) reportRemovedMetadata(desired, written *corev1.Secret) {
	var removed string
	if snapshot.GetController(written).UID != r.plan.Config.UID {
		removed = "owner reference to the KubeadmConfig"
	}
	for name, value := range desired.Annotations {
		if written.Annotations[name] != value {
			removed = annotation.Prefix + "* annotations"
		}
	}
	if removed == "" {
		return
	}
	r.outcome.Unsaved = &events.UnsavedRecord{Secret: snapshot.GetVersion(written), Record: r.plan.Record}
	r.plan.Retry = events.Refused
	if status := r.plan.Status; status != nil {
		status.OnFailureOnly = false
		status.Report.Warning = conditions.NewCause(conditions.MetadataRemoved,
			"The API server stores Secret %s without its %s: exempt the Secret from the mutating webhook or policy that changes it", r.Ref.Name, removed)
	}
}

func (r *configReconcile) buildDataSecret() (*corev1.Secret, error) {
	annotations, err := r.plan.Record.Annotations()
	secret := &corev1.Secret{
		Name:            r.Ref.Name,
		Labels:          map[string]string{clusterv1.ClusterNameLabel: r.ClusterName},
		Annotations:     annotations,
		OwnerReferences: []metav1.OwnerReference{r.newControllerReference()},
		Type:            clusterv1.ClusterSecretType,
	}
	if r.plan.Data != nil {
		secret.Data = map[string][]byte{kube.DataKey: r.plan.Data, kube.FormatKey: []byte(r.plan.Format)}
	}
	return secret, err
}

func (r *configReconcile) newControllerReference() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: bootstrapv1.GroupVersion.String(), Kind: "KubeadmConfig",
		Name: r.Ref.Name, UID: r.plan.Config.UID, Controller: new(true),
	}
}

// ownerPatch is an entry of ownerReferences in a strategic merge patch.
type ownerPatch struct {
	metav1.OwnerReference
	Directive string `json:"$patch,omitempty"`
}

// patchSecret preserves the labels, annotations, owner references and data keys that other clients added.
func (r *configReconcile) patchSecret(ctx context.Context, desired *corev1.Secret) (*corev1.Secret, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string            `json:"resourceVersion"`
			Labels          map[string]string `json:"labels"`
			Annotations     map[string]string `json:"annotations"`
			Owners          []ownerPatch      `json:"ownerReferences"`
		} `json:"metadata"`
		Data map[string][]byte `json:"data,omitempty"`
	}
	patch.Metadata.ResourceVersion = r.plan.Secret.ResourceVersion
	patch.Metadata.Labels = desired.Labels
	patch.Metadata.Annotations = desired.Annotations
	patch.Data = desired.Data
	patch.Metadata.Owners = []ownerPatch{{OwnerReference: r.newControllerReference()}}
	if previousUID := r.plan.SecretController; previousUID != "" && previousUID != r.plan.Config.UID {
		patch.Metadata.Owners = append(patch.Metadata.Owners, ownerPatch{metav1.OwnerReference{UID: previousUID}, "delete"})
	}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return r.core.Secrets(r.namespace).Patch(ctx, desired.Name, types.StrategicMergePatchType, encoded, metav1.PatchOptions{})
}
