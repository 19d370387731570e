package keyring

import (
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
)

const (
	// SecretName is the Secret, in the system namespace, that stores the keys.
	SecretName = "bootstream-installation-key"
	// CurrentEntry is the data key of the current key in that Secret. Any other entry is a retired key,
	// which is used only to decrypt history.
	CurrentEntry = "current"
)

// NewSecret returns the Secret for a new installation, with a fresh key.
func NewSecret(namespace string) *corev1.Secret {
	material := make([]byte, keySize)
	_, _ = rand.Read(material) // Never fails.
	return &corev1.Secret{
		Namespace: namespace, Name: SecretName,
		Data: map[string][]byte{CurrentEntry: material},
	}
}
