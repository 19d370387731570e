package conditions

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// setV1Beta1 keeps the deprecated conditions, which Cluster API still mirrors
// onto Machines and MachinePools.
func (e *statusEditor) setV1Beta1(blocker Cause) {
	config := bootstrapv1.KubeadmConfig{Status: e.status}
	conditions := config.GetV1Beta1Conditions()
	set := func(conditionType clusterv1.ConditionType, desired clusterv1.Condition) {
		desired.Type = conditionType
		desired.LastTransitionTime = e.now
		i := slices.IndexFunc(conditions, func(c clusterv1.Condition) bool { return c.Type == conditionType })
		if i < 0 {
			conditions = append(conditions, desired)
			e.changed = true
			return
		}
		if conditions[i].Status == desired.Status {
			desired.LastTransitionTime = conditions[i].LastTransitionTime
		}
		assignField(e, &conditions[i], desired)
	}

	state := buildV1Beta1Condition(blocker)
	set(clusterv1.ReadyV1Beta1Condition, state)
	if blocker.IsZero() || blocker.Reason == MissingCertificate {
		set(bootstrapv1.CertificatesAvailableV1Beta1Condition, state)
	} else {
		before := len(conditions)
		conditions = slices.DeleteFunc(conditions, func(c clusterv1.Condition) bool {
			return c.Type == bootstrapv1.CertificatesAvailableV1Beta1Condition && c.Status != corev1.ConditionTrue
		})
		e.changed = e.changed || len(conditions) != before
	}
	set(bootstrapv1.DataSecretAvailableV1Beta1Condition, state)

	config.SetV1Beta1Conditions(conditions)
	e.status = config.Status
}

func buildV1Beta1Condition(blocker Cause) clusterv1.Condition {
	if blocker.IsZero() {
		return clusterv1.Condition{Status: corev1.ConditionTrue}
	}
	state := clusterv1.Condition{Status: corev1.ConditionFalse, Severity: clusterv1.ConditionSeverityInfo, Message: truncateMessage(blocker.Message)}
	switch {
	case blocker.Reason == WaitingForControlPlane || blocker.Reason == WaitingForInitLock:
		state.Reason = clusterv1.WaitingForControlPlaneAvailableV1Beta1Reason
	case blocker.Reason.IsWait():
		state.Reason = string(blocker.Reason)
	case blocker.Reason == MissingCertificate:
		state.Reason, state.Severity = bootstrapv1.CertificatesCorruptedV1Beta1Reason, clusterv1.ConditionSeverityError
	default:
		state.Reason, state.Severity = bootstrapv1.DataSecretGenerationFailedV1Beta1Reason, clusterv1.ConditionSeverityWarning
	}
	return state
}
