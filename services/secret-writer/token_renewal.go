package secretwriter

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// renewToken extends the record's token, and stores its observed state in the record.
func (r *configReconcile) renewToken(ctx context.Context) error {
	if r.plan.RenewToken == nil {
		return nil
	}
	cluster, err := r.getWorkload(ctx)
	if err != nil {
		return err
	}
	dataRecord := r.plan.Record
	existing, err := cluster.getToken(ctx, dataRecord.Token.ID)
	if err == nil && record.IsOlder(existing.ResourceVersion, dataRecord.Token.ResourceVersion) {
		r.reportWorkloadRestore()
	}
	renewal := r.plan.RenewToken
	switch notFound := apierrors.IsNotFound(err); {
	case notFound && renewal.MayBeUsers && renewal.Pool:
		// Upstream also gives the pool a new token in this case.
		return r.recordRevocation()
	case notFound && renewal.MayBeUsers:
		dataRecord.Token = record.Token{}
		return nil
	case notFound:
		return r.restoreToken(ctx, cluster, nil)
	case err != nil:
		return err
	case dataRecord.Token.Expires.IsZero() && !isProviderToken(existing):
		// The token is user-supplied, in data that upstream published, so the user is responsible for renewing it.
		dataRecord.Token = record.Token{}
		dataRecord.Inherited.TokenID = ""
		return nil
	case dataRecord.Token.UID != "" && getOrigin(existing).IsDuplicateOf(dataRecord.Token.Origin) && !r.isRecordedTokenNearExpiry():
		return r.deleteRecreatedToken(ctx, cluster, existing)
	case r.needsReplacement(existing, renewal.Until):
		return r.restoreToken(ctx, cluster, existing)
	default:
		return r.extendToken(ctx, cluster, existing)
	}
}

func (r *configReconcile) extendToken(ctx context.Context, cluster *workload, existing *corev1.Secret) error {
	until := r.plan.RenewToken.Until
	if recorded := r.plan.Record.Token; recorded.UID != existing.UID && !recorded.Expires.IsZero() && !expiresBefore(existing, until) {
		// The token was recreated by a backup tool, or by another reconcile that may still roll it back.
		return r.adoptToken(ctx, cluster, existing, until)
	}
	if expiresBefore(existing, until) {
		if err := r.extendInPlace(ctx, cluster, existing, until); err != nil {
			return err
		}
		r.recordEffect(events.TokenExtended)
	}
	r.recordToken(existing, until)
	return nil
}

// deleteRecreatedToken deletes a revoked token that a stale event recreated and failed to roll back.
func (r *configReconcile) deleteRecreatedToken(ctx context.Context, cluster *workload, recreated *corev1.Secret) error {
	if err := r.verifyVersions(ctx); err != nil {
		return err
	}
	if err := cluster.deleteToken(ctx, r.plan.Record.Token.ID, metav1.NewUIDPreconditions(string(recreated.UID))); err != nil {
		return mapRaceToStale(err)
	}
	r.recordEffect(events.TokenDeleted)
	return r.restoreToken(ctx, cluster, nil)
}

// restoreToken recreates a token that is near expiry, or missing if expiringToken is nil, unless it
// was consumed or revoked.
func (r *configReconcile) restoreToken(ctx context.Context, cluster *workload, expiringToken *corev1.Secret) error {
	// The live record may be newer than this event and contain a revocation.
	if err := r.verifyVersions(ctx); err != nil {
		return err
	}
	renewal := r.plan.RenewToken
	recorded := &r.plan.Record.Token
	// After a restore, a joined Machine has no nodeRef, so check for its Node.
	if joined, err := cluster.hasNode(ctx, renewal.ProviderID, r.ObservedAt); err != nil {
		return err
	} else if joined {
		recorded.State = record.Consumed
		return nil
	}
	if expiringToken != nil {
		return r.replaceToken(ctx, cluster, expiringToken)
	}
	switch revoked, err := r.wasRevoked(ctx, cluster); {
	case err != nil:
		return err
	case revoked:
		// The record stops renewal. The revocation list only matters after a restore, so a failure to write it
		// must not delay the record.
		if err := cluster.addRevocations(ctx, []string{recorded.ID}); err != nil {
			klog.FromContext(ctx).V(2).Info("Could not list a revoked token in the workload cluster", append(r.LogValues(), "error", err)...)
		}
		return r.recordRevocation()
	case !r.plan.Secret.Exists():
		// The token's latest expiry was lost with the data Secret.
		return newBlockedError(decision.NewLostCause(r.Ref.Name, r.Owner, "its token is gone too, and may have been revoked"))
	}
	value, err := r.getPublishedToken(ctx)
	if err != nil {
		return err
	}
	if token.ID(value) != recorded.ID {
		// The token was also removed from the bootstrap data.
		return r.recordRevocation()
	}
	recorded.Expires = renewal.Until
	return r.ensureToken(ctx, r.buildTokenSecret(value), events.TokenRestored)
}

// wasRevoked reports whether the record's token, which is missing, must not be created again.
func (r *configReconcile) wasRevoked(ctx context.Context, cluster *workload) (bool, error) {
	if r.plan.RenewToken.Pool && !r.plan.Secret.Exists() {
		return true, nil
	}
	if !r.isRecordedTokenNearExpiry() {
		if lost, err := r.wasLostInRestore(ctx, cluster); err != nil || !lost {
			return true, err
		}
	}
	return cluster.isRevoked(ctx, r.plan.Record.Token.ID)
}

// recordRevocation marks the record's token as permanently revoked. For a pool, the next reconcile creates a new token.
func (r *configReconcile) recordRevocation() error {
	recorded := &r.plan.Record.Token
	recorded.State = record.Revoked
	if r.plan.RenewToken.Pool && !r.plan.Secret.Exists() {
		// No data Secret exists to store the revocation, and a new one must not reference this token.
		return errCollision
	} else if r.plan.RenewToken.Pool {
		return nil
	}
	revoked := decision.NewRevokedCause(recorded.ID, r.Owner)
	if !r.plan.Secret.Exists() {
		// A deleted data Secret is not restored with a token that does not exist.
		return newBlockedError(revoked)
	}
	r.plan.Status.Report.Blocker = revoked
	return nil
}

// getPublishedToken reads the token from the published bootstrap data, because the node's token may not be derivable.
func (r *configReconcile) getPublishedToken(ctx context.Context) (string, error) {
	secret, err := r.core.Secrets(r.namespace).Get(ctx, r.Ref.Name, metav1.GetOptions{})
	if err != nil {
		return "", wrapRequestError(err, "get Secret %s", r.Ref.Name)
	}
	join, _ := payload.ReadJoin(secret.Data[kube.DataKey]) // Unparsable data contains no token.
	return join.Token, nil
}

// extendPreviousToken extends a token that nodes still use because it was superseded late or its data
// Secret was lost. It never recreates the token, because a recreated revoked token would be
// undetectable.
func (r *configReconcile) extendPreviousToken(ctx context.Context) error {
	previous := r.plan.ExtendPreviousToken
	if previous == nil {
		return nil
	}
	cluster, err := r.getWorkload(ctx)
	if err != nil {
		return err
	}
	existing, err := cluster.getToken(ctx, previous.ID)
	if err == nil && extendExpiry(existing, previous.Expires) {
		if err = cluster.updateToken(ctx, existing); err == nil {
			r.recordEffect(events.TokenExtended)
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return mapRaceToStale(err)
}

func isProviderToken(token *corev1.Secret) bool {
	description := string(token.Data[tokenapi.BootstrapTokenDescriptionKey])
	return description == upstreamDescription || strings.HasPrefix(description, bootstreamDescription)
}
