package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// certificateSpec is the part of cert-manager's Certificate that the manifests rely on.
type certificateSpec struct {
	SecretName string   `json:"secretName"`
	CommonName string   `json:"commonName"`
	DNSNames   []string `json:"dnsNames"`
	Usages     []string `json:"usages"`
	IsCA       bool     `json:"isCA"`
	IssuerRef  struct {
		Name string `json:"name"`
	} `json:"issuerRef"`
}

// credential is what cert-manager would put in a Certificate's Secret.
type credential struct {
	tls.Certificate
	authority *x509.Certificate
}

// issue simulates cert-manager. It issues each installed Certificate, by
// its Secret's name, from a new authority for each Issuer. rename maps their DNS names.
func issue(t *testing.T, c client.Client, rename func([]string) []string) map[string]*credential {
	t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("cert-manager.io/v1")
	list.SetKind("CertificateList")
	harness.Must(t, c.List(t.Context(), list, client.InNamespace(systemNamespace)))
	var certificates struct {
		Items []struct {
			Spec certificateSpec `json:"spec"`
		} `json:"items"`
	}
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &certificates))

	issued, authorities := map[string]*credential{}, map[string]*credential{}
	for _, item := range certificates.Items {
		issuer := item.Spec.IssuerRef.Name
		if authorities[issuer] == nil {
			authorities[issuer] = sign(t, certificateSpec{CommonName: issuer, IsCA: true}, nil)
		}
		item.Spec.DNSNames = rename(item.Spec.DNSNames)
		issued[item.Spec.SecretName] = sign(t, item.Spec, authorities[issuer])
	}
	return issued
}

func sign(t *testing.T, spec certificateSpec, issuer *credential) *credential {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: spec.CommonName}, DNSNames: spec.DNSNames,
		NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(time.Hour),
		IsCA: spec.IsCA, BasicConstraintsValid: true,
	}
	for name, usage := range map[string]x509.ExtKeyUsage{"server auth": x509.ExtKeyUsageServerAuth, "client auth": x509.ExtKeyUsageClientAuth} {
		if slices.Contains(spec.Usages, name) {
			template.ExtKeyUsage = append(template.ExtKeyUsage, usage)
		}
	}
	if issuer == nil {
		issuer = &credential{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	harness.Must(t, err)
	leaf, err := x509.ParseCertificate(der)
	harness.Must(t, err)
	return &credential{Certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, authority: issuer.Leaf}
}

func (c *credential) files(t *testing.T) map[string]string {
	t.Helper()
	key, err := keyutil.MarshalPrivateKeyToPEM(c.PrivateKey)
	harness.Must(t, err)
	return map[string]string{"tls.key": string(key), "tls.crt": string(encodePEM(c.Leaf)), "ca.crt": string(encodePEM(c.authority))}
}

func (c *credential) clientConfig() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(c.authority)
	return &tls.Config{Certificates: []tls.Certificate{c.Certificate}, RootCAs: roots, ServerName: "localhost"}
}

// as returns clientConfig with another's certificate, which is sent whatever the server asks for.
func (c *credential) as(other *credential) *tls.Config {
	config := c.clientConfig()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &other.Certificate, nil }
	return config
}

func encodePEM(certificate *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
}
