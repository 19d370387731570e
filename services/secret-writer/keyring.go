package secretwriter

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/platform/keyring"
)

// Keyring returns the writer's keyring, which creates the installation key Secret if none exists at startup.
func (w *Writer) Keyring(systemNamespace string) *keyring.Keyring {
	secrets := w.core.Secrets(systemNamespace)
	var keys *keyring.Keyring
	keys = keyring.NewKeyring(func(ctx context.Context) (*corev1.Secret, error) {
		secret, err := secrets.Get(ctx, keyring.SecretName, metav1.GetOptions{})
		// A Secret deleted after the key was loaded is not recreated, because an operator may be about to restore it.
		if _, loadErr := keys.Current(); !apierrors.IsNotFound(err) || loadErr == nil {
			return secret, err
		}
		secret, err = secrets.Create(ctx, keyring.NewSecret(systemNamespace), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			// Another writer created the Secret first.
			return secrets.Get(ctx, keyring.SecretName, metav1.GetOptions{})
		}
		return secret, err
	})
	return keys
}
