package secretwriter

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/pkg/events"
)

func TestHandleWritesDataSecretAndStatus(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.planStatus()
	}, map[string]handleCase{
		"writes only the status if the plan has no record": {
			expectedResult: events.Settled,
			expectedWrites: []string{"management: patch kubeadmconfigs/config/status ifVersion=10"},
		},
		"writes nothing if the status is current": {
			setup: func(e *testEnv) {
				e.plan.Status.Current, _ = e.plan.Status.Report.Apply(&e.plan.Status.Current, 1, testTime)
			},
			expectedResult: events.Settled,
			expectedWrites: nil,
		},
		"does not overwrite a newer status": {
			setup:          func(e *testEnv) { e.plan.Config.ResourceVersion = "9" },
			expectedResult: events.Stale,
			expectedWrites: []string{"management: patch kubeadmconfigs/config/status ifVersion=9 -> Conflict"},
		},
		"returns the retry result of a plan that reports a failure": {
			setup: func(e *testEnv) {
				e.plan.Retry = events.Failed
				e.plan.Status.Report.Blocker = conditions.NewCause(conditions.RequestFailed, "failure")
			},
			expectedResult: events.Failed,
			expectedWrites: []string{
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=RequestFailed",
				"management: create event RequestFailed on KubeadmConfig/config",
			},
		},
		"patches an existing data Secret": {
			setup: func(e *testEnv) {
				e.storeDataSecret()
				e.planDataSecret()
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: patch secrets/config ifVersion=10",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"does not overwrite a newer data Secret": {
			setup: func(e *testEnv) {
				e.storeDataSecret()
				e.planDataSecret()
				e.plan.Secret.ResourceVersion = "9"
			},
			expectedResult: events.Stale,
			expectedWrites: []string{"management: patch secrets/config ifVersion=9 -> Conflict"},
		},
		"retries if a webhook removes the annotations": {
			setup: func(e *testEnv) {
				e.planDataSecret()
				e.management.mutate = func(object *unstructured.Unstructured) { object.SetAnnotations(nil) }
			},
			expectedResult: events.Refused,
			expectedWrites: []string{
				"management: create secrets/config",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
	})
}
