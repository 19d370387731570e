package conditions

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/payload"
)

// Conditions that bootstream adds to upstream's, whose types and reasons stay
// as dashboards know them. Each is present only while it is true.
const (
	// BlockedCondition gives the precise Reason why a config is not Ready.
	BlockedCondition = "Blocked"
	// DegradedCondition carries a Report's Warning.
	DegradedCondition = "Degraded"
	// DataPublishedCondition has a single node's role as its reason, and the
	// digest of its data as its message.
	DataPublishedCondition = "DataPublished"
)

// maxMessageLength keeps a message within the CRD's limit, and readable.
const maxMessageLength = 2048

// Apply returns the status that reflects the report, and whether it differs from the current one.
func (r Report) Apply(current *bootstrapv1.KubeadmConfigStatus, generation int64, now time.Time) (bootstrapv1.KubeadmConfigStatus, bool) {
	e := statusEditor{status: *current.DeepCopy(), generation: generation, now: metav1.NewTime(now.Truncate(time.Second))}
	if r.Paused != "" {
		e.setCondition(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason, r.Paused)
		return e.status, e.changed
	}

	e.setReadiness(r.Blocker)
	e.setV1Beta1(r.Blocker)
	e.setCondition(clusterv1.PausedCondition, metav1.ConditionFalse, clusterv1.NotPausedReason, "")
	e.syncCauseCondition(BlockedCondition, r.Blocker)
	e.syncCauseCondition(DegradedCondition, r.Warning)
	if r.Published != (Published{}) {
		e.setCondition(DataPublishedCondition, metav1.ConditionTrue, string(r.Published.Role), r.Published.Digest)
	}
	assignField(&e, &e.status.ObservedGeneration, generation)
	if r.DataSecretName != "" {
		assignField(&e, &e.status.DataSecretName, r.DataSecretName)
		e.changed = e.changed || !HasData(&e.status)
		e.status.Initialization.DataSecretCreated = new(true)
	}
	return e.status, e.changed
}

// IsShownBy reports whether the status already reflects the report.
func (r Report) IsShownBy(status *bootstrapv1.KubeadmConfigStatus, generation int64) bool {
	_, changed := r.Apply(status, generation, time.Time{})
	return !changed
}

// HasData reports whether the status says that a data Secret was created.
func HasData(status *bootstrapv1.KubeadmConfigStatus) bool {
	return ptr.Deref(status.Initialization.DataSecretCreated, false)
}

// GetPublished returns what a status says was published, or the zero value.
func GetPublished(status *bootstrapv1.KubeadmConfigStatus) Published {
	if c := meta.FindStatusCondition(status.Conditions, DataPublishedCondition); c != nil {
		return Published{Role: payload.Role(c.Reason), Digest: c.Message}
	}
	return Published{}
}

// GetBlocker returns why a status says that its config is not Ready, or the zero value.
func GetBlocker(status *bootstrapv1.KubeadmConfigStatus) Cause {
	if c := meta.FindStatusCondition(status.Conditions, BlockedCondition); c != nil {
		return Cause{Reason: Reason(c.Reason), Message: c.Message}
	}
	return Cause{}
}

// statusEditor modifies a status and tracks whether any value changed.
type statusEditor struct {
	status     bootstrapv1.KubeadmConfigStatus
	generation int64
	now        metav1.Time
	changed    bool
}

func (e *statusEditor) setReadiness(blocker Cause) {
	const (
		ready        = bootstrapv1.KubeadmConfigReadyCondition
		data         = bootstrapv1.KubeadmConfigDataSecretAvailableCondition
		certificates = bootstrapv1.KubeadmConfigCertificatesAvailableCondition
	)
	if blocker.IsZero() {
		e.setCondition(ready, metav1.ConditionTrue, bootstrapv1.KubeadmConfigReadyReason, "")
		e.setCondition(data, metav1.ConditionTrue, bootstrapv1.KubeadmConfigDataSecretAvailableReason, "")
		e.setCondition(certificates, metav1.ConditionTrue, bootstrapv1.KubeadmConfigCertificatesAvailableReason, "")
		return
	}
	e.setCondition(ready, metav1.ConditionFalse, bootstrapv1.KubeadmConfigNotReadyReason, blocker.Message)
	e.setCondition(data, metav1.ConditionFalse, bootstrapv1.KubeadmConfigDataSecretNotAvailableReason, blocker.Message)
	if blocker.Reason == MissingCertificate {
		e.setCondition(certificates, metav1.ConditionFalse, clusterv1.NotAvailableReason, blocker.Message)
	} else if !meta.IsStatusConditionTrue(e.status.Conditions, certificates) {
		e.removeCondition(certificates)
	}
}

func (e *statusEditor) setCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	e.changed = meta.SetStatusCondition(&e.status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: truncateMessage(message),
		ObservedGeneration: e.generation, LastTransitionTime: e.now,
	}) || e.changed
}

// syncCauseCondition keeps a condition present for as long as it has a cause. Its
// transition time is that of the current reason.
func (e *statusEditor) syncCauseCondition(conditionType string, cause Cause) {
	if c := meta.FindStatusCondition(e.status.Conditions, conditionType); c != nil && c.Reason != string(cause.Reason) {
		e.removeCondition(conditionType)
	}
	if !cause.IsZero() {
		e.setCondition(conditionType, metav1.ConditionTrue, string(cause.Reason), cause.Message)
	}
}

func (e *statusEditor) removeCondition(conditionType string) {
	before := len(e.status.Conditions)
	e.status.Conditions = slices.DeleteFunc(e.status.Conditions, func(c metav1.Condition) bool { return c.Type == conditionType })
	e.changed = e.changed || len(e.status.Conditions) != before
}

func assignField[T comparable](e *statusEditor, field *T, value T) {
	e.changed = e.changed || *field != value
	*field = value
}

func truncateMessage(message string) string {
	if len(message) > maxMessageLength {
		message = message[:maxMessageLength] + "…"
	}
	// The API server would replace invalid bytes, so the stored status would never match the report.
	return strings.ToValidUTF8(message, "")
}
