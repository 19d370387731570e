package secretwriter

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestDescribeFailureOmitsServerText(t *testing.T) {
	const serverText = "text from the server"
	errServer := errors.New(serverText)
	for _, test := range []struct {
		err      error
		expected string
	}{
		{apierrors.NewBadRequest(serverText), "it answers 400 Bad Request"},
		{&net.DNSError{Err: serverText}, "its name does not resolve"},
		{&tls.CertificateVerificationError{Err: errServer}, "its certificate has expired, is for another name, or is not from the kubeconfig's CA"},
		{errors.Join(errServer, context.DeadlineExceeded), "the request timed out"},
		{&net.OpError{Op: "remote error", Err: errServer}, "it refuses the TLS handshake or the client certificate"},
		{errServer, "the connection broke, or the response is not a Kubernetes API server's"},
	} {
		if actual := describeFailure(test.err); actual != test.expected {
			t.Errorf("describeFailure(%T) is %q, expected %q", test.err, actual, test.expected)
		}
	}
}
