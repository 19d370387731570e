package secretwriter

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// reconcileError ends a reconcile early. result is sent to the watcher, and cause, unless it is zero,
// is written to the config's status.
type reconcileError struct {
	result events.Result
	cause  conditions.Cause
}

func (e *reconcileError) Error() string { return string(e.result) + ": " + e.cause.Message }

var (
	// errStale means that the event lost a race. The reconcile that won writes the status.
	errStale = &reconcileError{result: events.Stale}
	// errCollision means that the token's ID is in use or revoked, so another token must be derived.
	errCollision = &reconcileError{result: events.Collision}
)

// newBlockedError returns an error that is not retried until one of the config's inputs changes.
func newBlockedError(cause conditions.Cause) error {
	return &reconcileError{result: events.Settled, cause: cause}
}

func classifyError(err error) *reconcileError {
	if reconcileErr := (*reconcileError)(nil); errors.As(err, &reconcileErr) {
		return reconcileErr
	}
	return &reconcileError{result: events.ClassifyRequestError(err), cause: conditions.NewCause(conditions.RequestFailed, "%v", err)}
}

// wrapRequestError wraps the error of a request to the management cluster. Conflict, AlreadyExists and
// NotFound become errStale, because the object differs from the event's snapshot.
func wrapRequestError(err error, format string, args ...any) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return errStale
	}
	return kube.Failed(err, format, args...)
}
