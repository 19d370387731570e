package watcher

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/services/watcher/internal/informer"
)

// watchKey keeps the keyring current. This is the one Secret whose content
// the watcher reads. If it is deleted, the key in memory stays in use.
func (w *Watcher) watchKey(ctx context.Context) {
	source := informer.NewSource(w.client.CoreV1().Secrets(w.options.SystemNamespace), &corev1.Secret{}, kube.Named(keyring.SecretName))
	informer.New(source, func(_, after any) {
		if secret, ok := after.(*corev1.Secret); ok {
			if err := w.keys.Set(secret); err != nil {
				klog.FromContext(ctx).Error(err, "Ignoring the installation key's Secret")
			}
		}
	}).Run(ctx)
}
