package secretwriter

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

func TestHandleAcquiresInitLock(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.storeCluster(false)
		e.storeMachine("machine")
		e.planDataSecret()
		e.planStatus()
		e.plan.Init = &events.InitClaim{Machine: "machine", MachineUID: "machine-uid", ClusterUID: "cluster-uid"}
	}, map[string]handleCase{
		"acquires the lock before it creates the data Secret": {
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: create configmaps/cluster-lock holder=machine/machine-uid",
				"management: create secrets/config",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"generates only the missing certificates, under the lock": {
			setup: func(e *testEnv) {
				e.plan.Init.GenerateFor = new(snapshot.Spec)
				for _, name := range []string{"cluster-ca", "cluster-etcd", "cluster-proxy"} {
					e.management.storeObject(newSecret(testNamespace, name, corev1.TLSCertKey, ""))
				}
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: create configmaps/cluster-lock holder=machine/machine-uid",
				"management: create secrets/cluster-sa",
				"management: create secrets/config",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"does not rewrite a lock that the Machine holds": {
			setup:          func(e *testEnv) { e.storeLock("machine", "machine-uid") },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: create secrets/config",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"adopts a lock that has the name of the Machine and another UID": {
			setup:          func(e *testEnv) { e.storeLock("machine", "previous-uid") },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: update configmaps/cluster-lock ifVersion=10 holder=machine/machine-uid",
				"management: create secrets/config",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"replaces the lock of a deleted Machine": {
			setup:          func(e *testEnv) { e.storeLock("other", "other-uid") },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: delete configmaps/cluster-lock ifVersion=10 ifUID=cluster-lock-uid",
				"management: create configmaps/cluster-lock holder=machine/machine-uid",
				"management: create secrets/config",
				"management: patch kubeadmconfigs/config/status ifVersion=10",
			},
		},
		"waits for a Machine that holds the lock": {
			setup: func(e *testEnv) {
				e.storeMachine("other")
				e.storeLock("other", "other-uid")
			},
			expectedResult: events.Settled,
			expectedWrites: []string{"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=WaitingForInitLock"},
		},
		"waits for a Machine that has bootstrap data but no lock": {
			setup: func(e *testEnv) {
				e.storeMachine("other")
				secret := newSecret(testNamespace, "other-config", kube.DataKey, "")
				secret.Annotations = mustSucceed(e.plan.Record.Annotations())
				e.management.storeObject(secret)
			},
			expectedResult: events.Settled,
			expectedWrites: []string{"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=WaitingForInitLock"},
		},
		"does not modify a ConfigMap that names no holder": {
			setup:          func(e *testEnv) { e.storeLock("", "") },
			expectedResult: events.Settled,
			expectedWrites: []string{
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=ForeignLock",
				"management: create event ForeignLock on KubeadmConfig/config",
			},
		},
		"writes nothing if the Cluster is initialized": {
			setup:          func(e *testEnv) { e.storeCluster(true) },
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"writes nothing if the Machine was replaced": {
			setup:          func(e *testEnv) { e.plan.Init.MachineUID = "previous-uid" },
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"releases the lock if the Cluster is initialized during acquisition": {
			setup:          func(e *testEnv) { e.management.mutate = func(*unstructured.Unstructured) { e.storeCluster(true) } },
			expectedResult: events.Stale,
			expectedWrites: []string{
				"management: create configmaps/cluster-lock holder=machine/machine-uid",
				"management: delete configmaps/cluster-lock ifVersion=101 ifUID=uid-101",
			},
		},
	})
}

func TestHandleReleasesInitLock(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.event.Config = nil
		e.event.ReleaseLock = &snapshot.InitLock{}
		e.storeCluster(false)
		e.storeMachine("machine")
		e.storeLock("machine", "machine-uid")
	}, map[string]handleCase{
		"deletes the lock of an initialized Cluster": {
			setup:          func(e *testEnv) { e.storeCluster(true) },
			expectedResult: events.Settled,
			expectedWrites: []string{"management: delete configmaps/cluster-lock ifVersion=10 ifUID=cluster-lock-uid"},
		},
		"keeps the lock of an uninitialized Cluster": {
			expectedResult: events.Settled,
			expectedWrites: nil,
		},
		"keeps the lock if its holder cannot be read": {
			setup:          func(e *testEnv) { e.management.faults["get machines"] = errInternal },
			expectedResult: events.Failed,
			expectedWrites: nil,
		},
	})
}
