package offline

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"math/rand/v2"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

const (
	placeholderClusterName = "placeholder"
	placeholderEndpoint    = "placeholder.invalid:6443"
	placeholderVersion     = "v1.34.0"
	placeholderToken       = "notatk.placeholdertoken"
)

// buildPlaceholderValue returns the value for a key of a missing source. The value is a comment, which
// is valid in most files, in the encoding that its reader expects.
func buildPlaceholderValue(key annotation.Key, encoding bootstrapv1.Encoding) []byte {
	value := fmt.Appendf(nil, "# placeholder for key %s of %s\n", key.Key, payload.SourceOf(key))
	if encoding == bootstrapv1.Gzip || encoding == bootstrapv1.GzipBase64 {
		value = plan.Gzip(value)
	}
	if encoding == bootstrapv1.Base64 || encoding == bootstrapv1.GzipBase64 {
		value = base64.StdEncoding.AppendEncode(nil, value)
	}
	return value
}

// derSizes are those of the keys that Cluster API generates, in bytes.
type derSizes struct {
	// public is an RSA modulus or a point on a curve.
	public, signature, private int
}

var sizesByAlgorithm = map[bootstrapv1.EncryptionAlgorithmType]derSizes{
	"":                                       {256, 256, 1191},
	bootstrapv1.EncryptionAlgorithmRSA2048:   {256, 256, 1191},
	bootstrapv1.EncryptionAlgorithmRSA3072:   {384, 384, 1767},
	bootstrapv1.EncryptionAlgorithmRSA4096:   {512, 512, 2348},
	bootstrapv1.EncryptionAlgorithmECDSAP256: {65, 72, 138},
	bootstrapv1.EncryptionAlgorithmECDSAP384: {97, 104, 185},
}

type pairKind struct {
	purpose   secret.Purpose
	algorithm bootstrapv1.EncryptionAlgorithmType
}

// placeholderPairs caches the results of buildPlaceholderPair, which signs a certificate.
var placeholderPairs sync.Map

// buildPlaceholderPair returns the data of a certificate Secret. The data is deterministic, is not a
// usable credential, and has the size of a real key pair before and after gzip.
func buildPlaceholderPair(certificate *secret.Certificate) map[string][]byte {
	kind := pairKind{certificate.Purpose, certificate.KeyEncryptionAlgorithm}
	if data, found := placeholderPairs.Load(kind); found {
		return data.(map[string][]byte)
	}
	sizes, known := sizesByAlgorithm[kind.algorithm]
	if !known {
		sizes = sizesByAlgorithm[""]
	}
	var seed [32]byte
	copy(seed[:], kind.purpose)
	rng := randomSource{rand.NewChaCha8(seed)}

	modulus := rng.bytes(sizes.public)
	public := &pem.Block{Type: "PLACEHOLDER PUBLIC KEY", Bytes: append(modulus, rng.bytes(38)...)}
	if kind.purpose != secret.ServiceAccount {
		public = &pem.Block{Type: "CERTIFICATE", Bytes: buildPlaceholderCertificate(modulus, rng.bytes(sizes.signature-ed25519.SignatureSize))}
	}
	// Like a real private key, it repeats its public half.
	private := &pem.Block{Type: "PLACEHOLDER KEY", Bytes: append(bytes.Clone(modulus), rng.bytes(sizes.private-sizes.public)...)}
	data := map[string][]byte{secret.TLSCrtDataName: pem.EncodeToMemory(public), secret.TLSKeyDataName: pem.EncodeToMemory(private)}
	placeholderPairs.Store(kind, data)
	return data
}

// buildPlaceholderCertificate returns a certificate that parses, because a join pins its hash, but
// that has never been valid.
func buildPlaceholderCertificate(modulus, padding []byte) []byte {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "placeholder"}, SubjectKeyId: padding,
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	key := &rsa.PublicKey{N: new(big.Int).SetBytes(modulus), E: 65537}
	der, err := x509.CreateCertificate(nil, template, template, key, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	utilruntime.Must(err) // No input comes from the user.
	return der
}

type randomSource struct{ *rand.ChaCha8 }

func (n randomSource) bytes(size int) []byte {
	data := make([]byte, size)
	_, _ = n.Read(data) // It cannot fail.
	return data
}
