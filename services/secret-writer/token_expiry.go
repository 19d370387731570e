package secretwriter

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootstream/bootstream/pkg/events"
)

// Kubernetes' token cleaner reads from its cache and deletes with only a UID precondition. If it has
// not observed an extension by the old expiry, it deletes the token, which would look like a
// revocation. So a token counts as near expiry from TokenMargin before it expires, and must then be
// recreated with a new UID.

// getExpiryThreshold returns the current time plus TokenMargin. A token that expires earlier is near expiry.
func (r *configReconcile) getExpiryThreshold() time.Time {
	return r.clock.Now().Add(r.plan.TokenMargin)
}

// isRecordedTokenNearExpiry reports whether the token cleaner, and not only a revocation, may have
// deleted the record's token.
func (r *configReconcile) isRecordedTokenNearExpiry() bool {
	return r.plan.Record.Token.Expires.Before(r.getExpiryThreshold())
}

// needsReplacement reports whether token expires before until and is too near expiry to be extended in place.
func (r *configReconcile) needsReplacement(token *corev1.Secret, until time.Time) bool {
	return expiresBefore(token, until) && expiresBefore(token, r.getExpiryThreshold())
}

// extendInPlace updates token to expire no earlier than until. An extension times out half of
// TokenMargin before the old expiry, so that the token cleaner has time to observe it.
func (r *configReconcile) extendInPlace(ctx context.Context, cluster *workload, token *corev1.Secret, until time.Time) error {
	if expiry := getExpiry(token); extendExpiry(token, until) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, expiry.Add(-r.plan.TokenMargin/2).Sub(r.clock.Now()))
		defer cancel()
	}
	return mapRaceToStale(cluster.updateToken(ctx, token))
}

// replaceToken deletes expiringToken and recreates it with the same content and a new expiry.
func (r *configReconcile) replaceToken(ctx context.Context, cluster *workload, expiringToken *corev1.Secret) error {
	if expiry := getExpiry(expiringToken); !expiry.IsZero() && (!r.plan.Secret.Exists() || r.plan.Record.Token.Expires.IsZero()) {
		// Persist the expiry before delete-and-recreate; otherwise a crash between them looks like a
		// revocation. The next reconcile replaces the token.
		return r.adoptToken(ctx, cluster, expiringToken, expiry)
	}
	if err := r.deleteTokenIfUnchanged(ctx, cluster, expiringToken); err != nil {
		return err
	}
	r.plan.Record.Token.Expires = r.plan.RenewToken.Until
	return r.ensureToken(ctx, &corev1.Secret{
		Name: expiringToken.Name, Labels: expiringToken.Labels, Annotations: expiringToken.Annotations,
		Type: expiringToken.Type,
		Data: expiringToken.Data,
	}, events.TokenRestored)
}

// getExpiry returns the zero time if the token's expiration is absent or malformed.
func getExpiry(token *corev1.Secret) time.Time {
	expiry, _ := time.Parse(time.RFC3339, string(token.Data[tokenapi.BootstrapTokenExpirationKey]))
	return expiry
}

func setExpiry(token *corev1.Secret, expiry time.Time) {
	token.Data[tokenapi.BootstrapTokenExpirationKey] = []byte(expiry.UTC().Format(time.RFC3339))
}

// expiresBefore reports whether token expires before threshold. It is false for a token without an expiration.
func expiresBefore(token *corev1.Secret, threshold time.Time) bool {
	return len(token.Data[tokenapi.BootstrapTokenExpirationKey]) > 0 && getExpiry(token).Before(threshold)
}

// extendExpiry sets the token's expiry to until and reports whether it changed. It never shortens the
// expiry, which a stale event would otherwise do.
func extendExpiry(token *corev1.Secret, until time.Time) bool {
	if !expiresBefore(token, until) {
		return false
	}
	setExpiry(token, until)
	return true
}
