package secretwriter

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

// Anyone who can write a kubeconfig Secret chooses its server, which may be any address that the
// writer's Pod can reach. So no response text is copied into a condition or a log.
// kube.NewWorkloadClient bounds and verifies the responses.

// sanitizeStatusError rebuilds an AlreadyExists, Conflict or NotFound error without the server's text.
// It returns nil for any other error.
func sanitizeStatusError(err error) error {
	const name = "bootstrap token"
	secrets := corev1.Resource("secrets")
	switch {
	case apierrors.IsAlreadyExists(err):
		return apierrors.NewAlreadyExists(secrets, name)
	case apierrors.IsConflict(err):
		return apierrors.NewConflict(secrets, name, errors.New("it has changed"))
	case apierrors.IsNotFound(err):
		return apierrors.NewNotFound(secrets, name)
	}
	return nil
}

// describeFailure describes err without quoting the server's response.
func describeFailure(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return describeStatus(status.ErrStatus)
	}
	if limit, ok := errors.AsType[*kube.ResponseLimitError](err); ok {
		return limit.Error()
	}
	if unrelated, ok := errors.AsType[*kube.UnrelatedResponseError](err); ok {
		return unrelated.Error()
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its name does not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate has expired, is for another name, or is not from the kubeconfig's CA"
	}
	network, isNetwork := errors.AsType[net.Error](err)
	if errors.Is(err, context.DeadlineExceeded) || isNetwork && network.Timeout() {
		return "the request timed out"
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return "it refuses the TLS handshake or the client certificate"
	}
	return "the connection broke, or the response is not a Kubernetes API server's"
}

func describeStatus(status metav1.Status) string {
	text := http.StatusText(int(status.Code))
	if text == "" {
		return "it responds with an error"
	}
	return fmt.Sprintf("it answers %d %s", status.Code, text)
}
