package secretwriter

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/pkg/events"
)

// configReconcile applies a WritePlan.
type configReconcile struct {
	*reconcile
	plan *events.WritePlan

	// requiresLiveRead forces a live read before a create, regardless of the snapshot's age.
	requiresLiveRead bool
	verifiedAt       time.Time
	// createdToken is the token Secret, if this reconcile created it.
	createdToken *corev1.Secret
}

func (r *configReconcile) applyPlan(ctx context.Context, redelivered bool) error {
	r.outcome.Action = r.plan.Action
	// A retry may come from a leader whose caches have not been updated since the first attempt.
	r.requiresLiveRead = redelivered || r.plan.RequiresLiveRead || r.Routine && r.createsSecret()
	if r.isFallbackTokenMissing(ctx) {
		r.switchToFallback()
	}
	err := r.applyChanges(ctx)
	r.renewIfNotWritten(ctx, err)
	if dataRecord := r.plan.Record; dataRecord != nil {
		r.outcome.TokenID = dataRecord.Token.ID
	}

	status := r.plan.Status
	switch {
	case status == nil:
		return err
	case err == nil && status.OnFailureOnly:
		return nil
	case err == nil:
		if err := r.writeStatus(ctx, status.Report); err != nil || r.plan.Retry == "" {
			return err
		}
		return &reconcileError{result: r.plan.Retry, cause: status.Report.Blocker}
	}
	if cause := classifyError(err).cause; !cause.IsZero() {
		// If the status write also fails, the watcher detects that the status lacks the cause.
		_ = r.writeStatus(ctx, conditions.Report{Blocker: cause})
	}
	return err
}

// applyChanges performs all of the plan's writes except the status. The phase order guarantees rule 5:
// a token exists before a data Secret references it.
func (r *configReconcile) applyChanges(ctx context.Context) error {
	if r.createsSecret() || r.plan.NewToken != "" || r.plan.Init != nil {
		if err := r.verifyBeforeCreate(ctx); err != nil {
			return err
		}
	}
	for _, phase := range []func(context.Context) error{
		r.acquireInitClaim, r.extendPreviousToken, r.createToken, r.renewToken, r.revokeTokens, r.removeToken, r.writeSecret,
	} {
		if err := phase(ctx); err != nil {
			r.rollbackToken(ctx, err)
			return err
		}
	}
	return nil
}

// hadNoEffect reports whether a failed write is certain not to have happened.
func hadNoEffect(err error) bool {
	return errors.Is(err, errStale) || classifyError(err).result == events.Refused
}
