package secretwriter

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// revokeTokens deletes a pool's previous tokens. It needs no precondition, because a pool never reuses a token.
func (r *configReconcile) revokeTokens(ctx context.Context) error {
	if len(r.plan.DeleteTokens) == 0 {
		return nil
	}
	cluster, err := r.getWorkload(ctx)
	if err != nil {
		return err
	}
	for _, id := range r.plan.DeleteTokens {
		if err := cluster.deleteToken(ctx, id, nil); err == nil {
			r.recordEffect(events.TokenDeleted)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return cluster.addRevocations(ctx, r.plan.DeleteTokens)
}

// removeToken deletes the token of a deleted owner. A recreated owner gets the same token, so a stale
// event must not delete it: the management cluster is read after the token, whose version is the
// deletion's precondition.
func (r *configReconcile) removeToken(ctx context.Context) error {
	removal := r.plan.RemoveToken
	if removal == nil {
		return nil
	}
	cluster, err := r.getWorkload(ctx)
	if err != nil {
		return err
	}
	existing, err := cluster.getToken(ctx, removal.ID)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := r.verifyOwnerDeleted(ctx, removal.Machine); err != nil {
		return err
	}
	if err := cluster.deleteToken(ctx, removal.ID, newVersionPreconditions(existing)); err != nil {
		return mapRaceToStale(err)
	}
	r.recordEffect(events.TokenDeleted)
	return nil
}

// verifyOwnerDeleted returns errStale if the data Secret has changed, or the Machine, if one is named, is in use.
func (r *configReconcile) verifyOwnerDeleted(ctx context.Context, machineName string) error {
	secret, err := r.getSecretVersion(ctx, r.Ref.Name)
	if err != nil {
		return err
	}
	if secret.Exists() && secret != r.plan.Secret {
		return errStale
	}
	if machineName == "" {
		return nil
	}
	machine, err := r.metadata.Resource(kube.Machines).Namespace(r.namespace).Get(ctx, machineName, metav1.GetOptions{})
	if err == nil && machine.DeletionTimestamp == nil {
		return errStale
	}
	return kube.Failed(client.IgnoreNotFound(err), "get Machine %s", machineName)
}

func newVersionPreconditions(object metav1.Object) *metav1.Preconditions {
	return &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
}
