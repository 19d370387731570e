package containers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"path/filepath"
	"testing"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// certificateAuthority simulates cert-manager.
type certificateAuthority struct {
	t           *testing.T
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

func newCertificateAuthority(t *testing.T) *certificateAuthority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "bootstream-ca"}, key)
	harness.Must(t, err)
	return &certificateAuthority{t: t, key: key, certificate: certificate}
}

// issue returns a directory like the Secret of a Certificate.
func (a *certificateAuthority) issue(commonName string, hosts ...string) string {
	a.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(a.t, err)
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, DNSNames: hosts,
		NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.certificate, key.Public(), a.key)
	harness.Must(a.t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	harness.Must(a.t, err)

	dir := filepath.Join(stateDir, "tls", commonName)
	writeFile(a.t, dir+"/tls.key", keyPEM)
	writeFile(a.t, dir+"/tls.crt", pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: signed}))
	writeFile(a.t, dir+"/ca.crt", pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: a.certificate.Raw}))
	return dir
}
