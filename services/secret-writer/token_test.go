package secretwriter

import (
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

func TestHandleCreatesJoinData(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.planDataSecret()
		e.recordToken(15 * time.Minute)
		e.plan.NewToken = tokenValue
		e.planStatus()
	}, map[string]handleCase{
		"creates the token, then the data Secret, then the status": {
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: create secrets/config token=uid-101 ttl=15m0s",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"skips the live read for a snapshot of exactly maxSnapshotAge": {
			setup: func(e *testEnv) {
				e.event.Reconcile.ObservedAt = testTime.Add(-maxSnapshotAge)
				e.management.faults["get kubeadmconfigs"] = errInternal
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: create secrets/config token=uid-101 ttl=15m0s",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"writes nothing if an older snapshot has an outdated config": {
			setup: func(e *testEnv) {
				e.event.Reconcile.ObservedAt = testTime.Add(-maxSnapshotAge - time.Nanosecond)
				e.plan.Config.ResourceVersion = "9"
			},
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"writes nothing if a redelivered event has an outdated config": {
			setup: func(e *testEnv) {
				e.redelivered = true
				e.plan.Config.ResourceVersion = "9"
			},
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"writes nothing if a source Secret has changed": {
			setup: func(e *testEnv) {
				e.plan.RequiresLiveRead = true
				e.plan.Record.Inputs.Versions = map[string]string{"Secret/kubeconfig": "9"}
			},
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"writes nothing if the planned token has already expired": {
			setup:          func(e *testEnv) { e.recordToken(0) },
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"adopts the token of an earlier attempt without shortening its expiry": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(20 * time.Minute)) },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s -> AlreadyExists",
				"workload: update secrets/bootstrap-token-abcdef ifVersion=10 ttl=20m0s claimed",
				"management: create secrets/config token=token-uid ttl=20m0s",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"deletes the token of an earlier attempt if it is near expiry": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(time.Second)) },
			expectedResult: events.Stale,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s -> AlreadyExists",
				"workload: delete secrets/bootstrap-token-abcdef ifVersion=10 ifUID=token-uid",
			},
		},
		"reports a collision if another token has the same ID": {
			setup: func(e *testEnv) {
				token := newToken(time.Hour)
				token.Data[tokenapi.BootstrapTokenSecretKey] = []byte("other")
				e.workload.storeObject(token)
			},
			expectedResult: events.Collision,
			expectedWrites: []string{"workload: create secrets/bootstrap-token-abcdef ttl=15m0s -> AlreadyExists"},
		},
		"rolls back the token if another writer created the data Secret": {
			setup: func(e *testEnv) {
				e.storeDataSecret()
				e.plan.Secret = snapshot.Version{}
			},
			expectedResult: events.Stale,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: create secrets/config token=uid-101 ttl=15m0s -> AlreadyExists",
				"workload: delete secrets/bootstrap-token-abcdef ifVersion=101 ifUID=uid-101",
			},
		},
		"rolls back the token if the data Secret is forbidden": {
			setup:          func(e *testEnv) { e.management.faults["create secrets"] = errForbidden },
			expectedResult: events.Refused,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: create secrets/config token=uid-101 ttl=15m0s -> Forbidden",
				"workload: delete secrets/bootstrap-token-abcdef ifVersion=101 ifUID=uid-101",
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=RequestFailed",
				"management: create event RequestFailed on KubeadmConfig/config",
			},
		},
		"keeps the token if the data Secret may have been written": {
			setup:          func(e *testEnv) { e.management.faults["create secrets"] = errInternal },
			expectedResult: events.Failed,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: create secrets/config token=uid-101 ttl=15m0s -> InternalError",
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=RequestFailed",
				"management: create event RequestFailed on KubeadmConfig/config",
			},
		},
		"creates no data Secret if the workload cluster is unreachable": {
			setup:          func(e *testEnv) { e.workload.faults["create secrets"] = syscall.ECONNREFUSED },
			expectedResult: events.Unreachable,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s -> network error",
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=WorkloadClusterUnreachable",
				"management: create event WorkloadClusterUnreachable on KubeadmConfig/config",
			},
		},
		"creates no data Secret if the token is forbidden": {
			setup:          func(e *testEnv) { e.workload.faults["create secrets"] = errForbidden },
			expectedResult: events.Refused,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s -> Forbidden",
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=InvalidKubeconfig",
				"management: create event InvalidKubeconfig on KubeadmConfig/config",
			},
		},
		"only reports a kubeconfig Secret without the key": {
			setup:          func(e *testEnv) { e.plan.Kubeconfig.Key = "missing" },
			expectedResult: events.Settled,
			expectedWrites: []string{
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=InvalidKubeconfig",
				"management: create event InvalidKubeconfig on KubeadmConfig/config",
			},
		},
		"writes nothing if the kubeconfig Secret was deleted": {
			setup:          func(e *testEnv) { e.plan.Kubeconfig.SecretName = "missing" },
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"uses the in-cluster address for a self-hosted cluster": {
			setup: func(e *testEnv) {
				e.options.Pod = Pod{Namespace: "system", Name: "writer"}
				pod := &corev1.Pod{APIVersion: "v1", Kind: "Pod", Namespace: "system", Name: "writer"}
				e.workload.storeObject(pod)
				e.management.storeObject(pod)
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: create secrets/config token=uid-101 ttl=15m0s",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"uses the external address if only the workload cluster reports the Pod": {
			setup: func(e *testEnv) {
				e.options.Pod = Pod{Namespace: "system", Name: "writer"}
				pod := &corev1.Pod{APIVersion: "v1", Kind: "Pod", Namespace: "system", Name: "writer"}
				e.workload.storeObject(pod)
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: create secrets/config token=uid-101 ttl=15m0s",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
	})
}

func TestHandleDeletesTokens(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.storeDataSecret()
		e.workload.storeObject(newToken(time.Hour))
	}, map[string]handleCase{
		"deletes revoked tokens and lists their IDs": {
			setup:          func(e *testEnv) { e.plan.DeleteTokens = []string{tokenID, "absent"} },
			expectedResult: events.Settled,
			expectedWrites: []string{
				"workload: delete secrets/bootstrap-token-abcdef",
				"workload: delete secrets/bootstrap-token-absent -> NotFound",
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef,absent",
			},
		},
		"appends to an existing revocation list without duplicates": {
			setup: func(e *testEnv) {
				e.plan.DeleteTokens = []string{tokenID}
				e.workload.storeObject(newSecret(metav1.NamespaceSystem, revocationsSecret, revocationsKey, "abcdef\nghijkl"))
			},
			expectedResult: events.Settled,
			expectedWrites: []string{
				"workload: delete secrets/bootstrap-token-abcdef",
				"workload: update secrets/bootstream-revoked-tokens ifVersion=10 ids=ghijkl,abcdef",
			},
		},
		"deletes the token of a deleted Machine": {
			setup:          func(e *testEnv) { e.plan.RemoveToken = &events.RemoveToken{ID: tokenID, Machine: "machine"} },
			expectedResult: events.Settled,
			expectedWrites: []string{"workload: delete secrets/bootstrap-token-abcdef ifVersion=10 ifUID=token-uid"},
		},
		"keeps the token of a recreated Machine": {
			setup: func(e *testEnv) {
				e.plan.RemoveToken = &events.RemoveToken{ID: tokenID, Machine: "machine"}
				e.storeMachine("machine")
			},
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"keeps the token if the data Secret has changed": {
			setup: func(e *testEnv) {
				e.plan.RemoveToken = &events.RemoveToken{ID: tokenID}
				e.plan.Secret.ResourceVersion = "9"
			},
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"writes nothing if the token is already deleted": {
			setup:          func(e *testEnv) { e.plan.RemoveToken = &events.RemoveToken{ID: "absent"} },
			expectedResult: events.Settled,
			expectedWrites: nil,
		},
	})
}
