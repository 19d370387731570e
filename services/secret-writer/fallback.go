package secretwriter

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

// isFallbackTokenMissing reports whether the plan would publish a deleted token. It returns false for
// any error except NotFound, so that an edit to a pool does not depend on the workload cluster's
// availability.
func (r *configReconcile) isFallbackTokenMissing(ctx context.Context) bool {
	fallback := r.plan.Fallback
	if fallback == nil || !fallback.IfTokenMissing {
		return false
	}
	cluster, err := r.getWorkload(ctx)
	if err != nil {
		return false
	}
	_, err = cluster.getToken(ctx, fallback.Record.Token.ID)
	return apierrors.IsNotFound(err)
}

// switchToFallback replaces the plan with its fallback. On success the status is left to the next
// reconcile, which observes the token's resulting state.
func (r *configReconcile) switchToFallback() {
	status := *r.plan.Status
	status.OnFailureOnly = true
	r.plan = r.plan.GetFallbackPlan()
	r.plan.Status = &status
	r.outcome.Action = r.plan.Action
}

// renewIfNotWritten extends the published token if renewal is due and the plan, which returned
// planErr, did not write the data Secret.
func (r *configReconcile) renewIfNotWritten(ctx context.Context, planErr error) {
	fallback := r.plan.Fallback
	if fallback == nil || !fallback.IfNotWritten || planErr == nil && r.plan.Record != nil {
		return
	}
	if planErr != nil && classifyError(planErr).cause.IsZero() {
		// The event lost a race, and the next reconcile starts immediately.
		return
	}
	// The renewal error is only logged: the config's condition reports planErr, which must be fixed first.
	if err := (&configReconcile{reconcile: r.reconcile, plan: r.plan.GetFallbackPlan()}).applyChanges(ctx); err != nil {
		klog.FromContext(ctx).V(4).Info("The fallback token renewal failed", append(r.LogValues(), "error", err)...)
	}
}
