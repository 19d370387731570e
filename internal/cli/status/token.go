package status

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/output"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
)

// buildTokenStatus returns the token's state from the data Secret's record, or nil if there is no token.
func (m *configInfo) buildTokenStatus(isPaused bool, now time.Time) *Token {
	if m.record == nil || m.record.Token.ID == "" {
		return nil
	}
	recorded := m.record.Token
	if !recorded.IsActive() {
		return &Token{ID: recorded.ID, Ended: string(recorded.State)}
	}
	t := &Token{ID: recorded.ID, Expires: recorded.Expires, isRequired: m.owner != nil && !m.owner.Deleting && m.owner.Uses(m.Name)}
	if t.Expires.IsZero() {
		return t
	}
	// Upstream extends the token that it finds in the spec, and does not update the record.
	if m.specTokenID == t.ID && (m.wasHandedBack() || t.Expires.Before(now)) {
		t.InSpec = true
		if t.Expires.Before(now) {
			t.Expires = time.Time{}
		}
	}
	t.Paused = isPaused
	if settings := m.record.Settings; t.isRequired && settings.TTL > 0 && !t.Paused && !t.InSpec {
		renewalTime := token.Schedule{Settings: settings, Pool: true}.GetRenewalTime(t.Expires)
		if options, _ := annotation.Parse(m.Annotations); decision.GetScheduledAction(m.owner, options, settings) == decision.RotateToken {
			t.Rotates = renewalTime
		} else {
			t.Extends = renewalTime
		}
	}
	return t
}

// wasHandedBack reports whether `bootstream handback` has written to the config's spec.
func (m *configInfo) wasHandedBack() bool {
	return slices.ContainsFunc(m.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == annotation.HandbackFieldManager && entry.Subresource == ""
	})
}

// explainToken returns the operator's warning for a token that a node still needs, or "".
func (m *configInfo) explainToken(t *Token, now time.Time) string {
	switch {
	case t == nil:
		return ""
	case t.Ended == string(record.Revoked) && m.owner != nil && !m.owner.Pool:
		return decision.NewRevokedCause(t.ID, m.owner.String()).Message
	case !t.isRequired:
		return ""
	case t.InSpec && t.Paused:
		return "The token is not renewed during the pause. " + formatExpiryLocation(t)
	case t.InSpec && t.Expires.IsZero():
		return "bootstream no longer renews the token. It is in the spec, where the kubeadm bootstrap provider renews it if that runs. " + formatExpiryLocation(t)
	case !t.Paused:
		return ""
	case t.Expires.Before(now):
		return "The token expired at " + output.FormatTime(t.Expires) + " because of the pause, so no node can join until the pause ends"
	default:
		return "The token expires at " + output.FormatTime(t.Expires) + " because it is not renewed during the pause"
	}
}

func formatExpiryLocation(t *Token) string {
	return "Its expiry is in Secret kube-system/bootstrap-token-" + t.ID + " of the workload cluster"
}
