package watcher

import (
	"slices"
	"unique"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

// internStrings deduplicates strings that thousands of objects have in common. No handle is retained, so one copy
// is allocated per garbage collection cycle.
func internStrings(values ...*string) {
	for _, value := range values {
		*value = unique.Make(*value).Value()
	}
}

// compactStatus drops the spare slice capacity and duplicate strings that decoding leaves in a status, which is
// otherwise the largest cached value.
func compactStatus(status *bootstrapv1.KubeadmConfigStatus) {
	status.Conditions = slices.Clone(status.Conditions)
	for i := range status.Conditions {
		c := &status.Conditions[i]
		internStrings(&c.Type, &c.Reason, (*string)(&c.Status))
	}
	if status.Deprecated == nil || status.Deprecated.V1Beta1 == nil {
		return
	}
	deprecated := status.Deprecated.V1Beta1
	deprecated.Conditions = slices.Clone(deprecated.Conditions)
	for i := range deprecated.Conditions {
		c := &deprecated.Conditions[i]
		internStrings((*string)(&c.Type), &c.Reason, (*string)(&c.Status))
	}
}
