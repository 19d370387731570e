package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestARenewedCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), harness.FreePort(t)
	for _, name := range []string{"tls.crt", "tls.key"} {
		harness.Must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	handshake := func(roots *x509.CertPool) error {
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
		connection, err := dialer.DialContext(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err
		}
		return connection.Close()
	}

	first := mountCertificate(t, dir)
	startWebhook(t, port, dir)
	harness.Must(t, handshake(first))

	second := mountCertificate(t, dir)
	harness.WaitUntil(t, "the new certificate", func() error { return handshake(second) })
	if handshake(first) == nil {
		t.Error("the old certificate is still served")
	}
}

// mountCertificate swaps a new certificate into dir as the kubelet does for a Secret's volume.
func mountCertificate(t *testing.T, dir string) *x509.CertPool {
	t.Helper()
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	harness.Must(t, err)
	version, link := t.TempDir(), filepath.Join(dir, "..data")
	harness.Must(t, os.WriteFile(filepath.Join(version, "tls.crt"), certificate, 0o600))
	harness.Must(t, os.WriteFile(filepath.Join(version, "tls.key"), key, 0o600))
	previous, _ := os.Readlink(link)
	harness.Must(t, os.Symlink(version, link+"_tmp"))
	harness.Must(t, os.Rename(link+"_tmp", link))
	harness.Must(t, os.RemoveAll(previous))

	roots, err := certutil.NewPoolFromBytes(certificate)
	harness.Must(t, err)
	return roots
}
