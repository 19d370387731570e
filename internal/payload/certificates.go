package payload

import (
	"encoding/pem"
	"math/rand/v2"
	"unicode/utf8"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/payload/plan"
)

// Certificates lists the certificates that a role reads, without their data.
func Certificates(role Role, spec *bootstrapv1.KubeadmConfigSpec) secret.Certificates {
	switch role {
	case Init:
		return secret.NewCertificatesForInitialControlPlane(&spec.ClusterConfiguration)
	case ControlPlaneJoin:
		return secret.NewControlPlaneJoinCerts(&spec.ClusterConfiguration)
	default:
		return secret.NewCertificatesForWorker(spec.JoinConfiguration.CACertPath)
	}
}

// buildCertificateFiles returns the cluster PKI files for a control plane node. A worker gets none.
func (b *builder) buildCertificateFiles() []plan.File {
	certificates := Certificates(b.Role, b.Spec)
	for _, certificate := range certificates {
		certificate.KeyPair = b.readKeyPair(certificate)
	}
	if b.Role == WorkerJoin {
		return nil
	}
	var files []plan.File
	for _, file := range certificates.AsFiles() {
		// External etcd's CA has no key path, and the node does not need that key.
		if file.Path != "" {
			files = append(files, plan.File{
				Field: specPath.Child("clusterConfiguration"),
				Path:  file.Path, Owner: file.Owner, Permissions: file.Permissions, Content: plan.EndLine(file.Content),
			})
		}
	}
	return files
}

// readKeyPair reads a certificate's Secret. A CA's key is optional for an init, which is kubeadm's
// external CA mode, and required for a control plane join.
func (b *builder) readKeyPair(certificate *secret.Certificate) *certs.KeyPair {
	source := Source{Secret, secret.Name(b.Cluster.Name, certificate.Purpose)}
	data, exists := b.Sources[source]
	pair := &certs.KeyPair{Cert: data[secret.TLSCrtDataName], Key: data[secret.TLSKeyDataName]}
	switch {
	case !exists:
		b.recordMissingCertificate(source, "does not exist")
	case len(pair.Cert) == 0:
		b.recordMissingCertificate(source, "has no "+secret.TLSCrtDataName)
	case len(pair.Key) == 0 && b.Role == ControlPlaneJoin && !certificate.External:
		b.recordMissingCertificate(source, "has no "+secret.TLSKeyDataName)
	case !utf8.Valid(pair.Cert) || b.Role != WorkerJoin && !utf8.Valid(pair.Key):
		b.recordMissingCertificate(source, "is not in PEM format")
	default:
		return pair
	}
	if b.Role != Init || certificate.External {
		return nil
	}
	return buildPlaceholderKeyPair(certificate)
}

func (b *builder) recordMissingCertificate(source Source, reason string) {
	if b.missingCertificate == nil {
		b.missingCertificate = problemf(MissingCertificate, "certificate %s %s", source, reason)
	}
}

// derSizes are a little under the sizes of a generated public key and private key.
var derSizes = map[bootstrapv1.EncryptionAlgorithmType]struct{ public, private int }{
	"":                                       {280, 1170},
	bootstrapv1.EncryptionAlgorithmRSA2048:   {280, 1170},
	bootstrapv1.EncryptionAlgorithmRSA3072:   {400, 1740},
	bootstrapv1.EncryptionAlgorithmRSA4096:   {530, 2320},
	bootstrapv1.EncryptionAlgorithmECDSAP256: {64, 100},
	bootstrapv1.EncryptionAlgorithmECDSAP384: {96, 140},
}

// buildPlaceholderKeyPair returns data of the size of a key pair that has not been generated yet, so
// that an oversized payload is detected before the init lock is acquired. It never appears in a
// payload that Render returns.
func buildPlaceholderKeyPair(certificate *secret.Certificate) *certs.KeyPair {
	var seed [32]byte
	copy(seed[:], certificate.Purpose)
	rng := rand.NewChaCha8(seed)
	block := func(size int) []byte {
		data := make([]byte, size)
		_, _ = rng.Read(data) // It cannot fail.
		return pem.EncodeToMemory(&pem.Block{Type: "STAND-IN", Bytes: data})
	}
	sizes := derSizes[certificate.KeyEncryptionAlgorithm]
	return &certs.KeyPair{Cert: block(sizes.public), Key: block(sizes.private)}
}
