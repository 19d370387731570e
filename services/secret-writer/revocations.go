package secretwriter

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// A restore of the management cluster restores records that reference revoked tokens, and a missing
// token past its recorded expiry is recreated. So the IDs of revoked tokens are also listed in the
// workload cluster. The list is a Secret, because that is the only kind that the kubeconfig's user
// must be able to write.
const (
	revocationsSecret = "bootstream-revoked-tokens"
	revocationsKey    = "token-ids"
	// maxRevocations bounds the list. The oldest IDs are dropped first.
	maxRevocations = 10_000
)

// isRevoked reports whether the token with this ID was deleted by `bootstream rotate --revoke`, or found revoked.
func (w *workload) isRevoked(ctx context.Context, id string) (bool, error) {
	_, ids, err := w.getRevocations(ctx)
	return slices.Contains(ids, id), err
}

func (w *workload) addRevocations(ctx context.Context, revoked []string) error {
	isWriteConflict := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, isWriteConflict, func() error {
		secret, ids, err := w.getRevocations(ctx)
		if err != nil {
			return err
		}
		ids = append(slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(revoked, id) }), revoked...)
		ids = ids[max(0, len(ids)-maxRevocations):]
		secret.Data = map[string][]byte{revocationsKey: []byte(strings.Join(ids, "\n"))}
		return w.sendRequest(ctx, "write Secret "+revocationsSecret, func(core *corev1client.CoreV1Client) error {
			if secret.UID == "" {
				_, err = core.Secrets(metav1.NamespaceSystem).Create(ctx, secret, metav1.CreateOptions{})
			} else {
				_, err = core.Secrets(metav1.NamespaceSystem).Update(ctx, secret, metav1.UpdateOptions{})
			}
			return err
		})
	})
	if isWriteConflict(err) {
		return errStale
	}
	return mapRaceToStale(err)
}

// getRevocations returns a Secret without a UID if there is no list yet.
func (w *workload) getRevocations(ctx context.Context) (secret *corev1.Secret, ids []string, err error) {
	err = w.sendRequest(ctx, "get Secret "+revocationsSecret, func(core *corev1client.CoreV1Client) error {
		secret, err = core.Secrets(metav1.NamespaceSystem).Get(ctx, revocationsSecret, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return &corev1.Secret{Name: revocationsSecret}, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	list := secret.Data[revocationsKey]
	// Each ID has six characters and a separator. The workload cluster is untrusted, so only the last
	// maxRevocations entries are decoded.
	return secret, strings.Fields(string(list[max(0, len(list)-7*maxRevocations):])), nil
}
