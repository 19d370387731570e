package secretwriter

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// createWarningEvent creates a warning Event for object. It is idempotent, because the Event's name is
// derived from the object's UID and deduplicationKey.
func (r *reconcile) createWarningEvent(ctx context.Context, object corev1.ObjectReference, deduplicationKey string, cause conditions.Cause) error {
	now := metav1.NewTime(r.clock.Now())
	object.Namespace = r.namespace
	_, err := r.core.Events(r.namespace).Create(ctx, &corev1.Event{
		Name:           "bootstream." + record.Digest([]byte(string(object.UID)+deduplicationKey)),
		InvolvedObject: object,
		Type:           corev1.EventTypeWarning, Reason: string(cause.Reason), Message: cause.Message,
		Source: corev1.EventSource{Component: "bootstream"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return kube.Failed(err, "create an Event on %s %s", object.Kind, object.Name)
}
