package conditions

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// State summarizes a config's conditions, for the metrics and `bootstream status` alike.
type State string

// The states.
const (
	Failed State = "Failed"
	// Waiting resolves without intervention as the cluster is provisioned.
	Waiting State = "Waiting"
	// New: no bootstrap provider has written a status.
	New    State = "New"
	Paused State = "Paused"
	// Ready: the data is published.
	Ready State = "Ready"
)

// States lists the states in descending order of severity.
var States = []State{Failed, Waiting, New, Paused, Ready}

// StateSummary is a State with its cause and its start time.
type StateSummary struct {
	State State
	// Cause has a Reason only where the config is blocked.
	Cause
	Since metav1.Time
}

// SummarizeState reads the conditions of a config that was created at a given time.
func SummarizeState(conditions []metav1.Condition, created metav1.Time) StateSummary {
	findCondition := func(kind string) *metav1.Condition { return meta.FindStatusCondition(conditions, kind) }
	summarize := func(c *metav1.Condition, state State, reason Reason) StateSummary {
		return StateSummary{State: state, Reason: reason, Message: c.Message, Since: c.LastTransitionTime}
	}
	ready, paused, blocked := findCondition(bootstrapv1.KubeadmConfigReadyCondition), findCondition(clusterv1.PausedCondition), findCondition(BlockedCondition)
	switch {
	case paused != nil && paused.Status == metav1.ConditionTrue:
		return summarize(paused, Paused, "")
	case ready == nil:
		return StateSummary{State: New, Since: created}
	case ready.Status == metav1.ConditionTrue:
		return summarize(ready, Ready, "")
	case blocked == nil:
		// Upstream's status has no precise reason.
		return summarize(ready, Waiting, "")
	case Reason(blocked.Reason).IsWait():
		return summarize(blocked, Waiting, Reason(blocked.Reason))
	default:
		return summarize(blocked, Failed, Reason(blocked.Reason))
	}
}
