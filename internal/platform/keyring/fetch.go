package keyring

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// NewFetchingKeyring returns a Keyring that reads the key Secret with GET requests instead of a watch.
func NewFetchingKeyring(core corev1client.SecretsGetter, systemNamespace string) *Keyring {
	return NewKeyring(func(ctx context.Context) (*corev1.Secret, error) {
		return core.Secrets(systemNamespace).Get(ctx, SecretName, metav1.GetOptions{})
	})
}
