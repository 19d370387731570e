// Package kube provides the Kubernetes API clients, transports and errors that the services and commands share.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// IsRefusal reports whether the server processed a request and rejected it, so that the request had no
// effect and an immediate retry would fail too.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsMethodNotSupported(err)
}

// RequestError is a failed request, formatted for a condition or a log. Its message is the same for
// every occurrence of the same failure, so a retry causes no status update, and it never includes the
// request's content.
type RequestError struct {
	operation string
	err       error
}

// Failed wraps a non-nil err with a description of the operation, such as "get Secret ca". It returns nil for nil.
func Failed(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &RequestError{operation: fmt.Sprintf(format, args...), err: err}
}

func (e *RequestError) Error() string {
	return "Could not " + e.operation + ": " + describeError(e.err)
}
func (e *RequestError) Unwrap() error { return e.err }

func describeError(err error) string {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		message := status.Status().Message
		// A proxy's error page may echo the request, including its credentials.
		if code := int(status.Status().Code); apierrors.IsUnexpectedServerError(err) {
			return fmt.Sprintf("the response was HTTP %d %s", code, http.StatusText(code))
		}
		// An admission webhook's or policy's message may quote the object after the webhook's or policy's name.
		if before, _, found := strings.Cut(message, " denied "); found {
			return before + " denied the request"
		}
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return "the API server found the request invalid"
		}
		return message
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "the request timed out"
	}
	// The messages of these errors include a stream ID, which differs for each request.
	if errors.As(err, &http2.StreamError{}) || errors.As(err, &http2.GoAwayError{}) { //nolint:staticcheck // client-go still returns it.
		return "the server broke off the request"
	}
	for next := errors.Unwrap(err); next != nil; next = errors.Unwrap(err) {
		err = next
	}
	return err.Error()
}
