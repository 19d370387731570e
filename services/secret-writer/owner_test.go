package secretwriter

import (
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

func TestHandleAppliesOwnerPlan(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.storeDataSecret()
		e.management.storeObject(&clusterv1.MachinePool{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachinePool", Namespace: testNamespace, Name: "pool"})
		e.event.Config = nil
		e.event.Reconcile.Ref = events.Ref{Kind: "MachinePool", Namespace: testNamespace, Name: "pool"}
		e.event.Owner = &events.OwnerPlan{Revision: "r2", State: snapshot.OwnerData{
			Resource: clusterv1.GroupVersion.WithResource("machinepools"), Annotate: true,
			Owner: owner.Owner{Kind: "MachinePool", Name: "pool", UID: "pool-uid"}, OwnerVersion: initialVersion,
			OurConfig: "config", ConfigVersion: initialVersion,
			SecretName: "config", Secret: snapshot.DataSecret{Version: e.plan.Secret, Record: &record.Record{ConfigChecksum: "c2"}},
		}}
	}, map[string]handleCase{
		"annotates only the pool for the first revision": {
			expectedResult: events.Applied,
			expectedWrites: []string{"management: patch machinepools/pool ifVersion=10 revision=r2 checksum=c2"},
		},
		"annotates the config before the pool for a later revision": {
			setup: func(e *testEnv) {
				e.event.Owner.State.CurrentAnnotations = snapshot.PoolAnnotations{DataRevision: "r1", ConfigChecksum: "c1"}
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"management: patch kubeadmconfigs/config ifVersion=10 revision=r2",
				"management: patch machinepools/pool ifVersion=10 revision=r2 checksum=c2",
			},
		},
		"writes nothing if the annotations are current": {
			setup: func(e *testEnv) {
				e.event.Owner.State.CurrentAnnotations = snapshot.PoolAnnotations{DataRevision: "r2", ConfigChecksum: "c2"}
			},
			expectedResult: events.Settled,
			expectedWrites: nil,
		},
		"does not change the checksum from an outdated data Secret": {
			setup: func(e *testEnv) {
				e.event.Owner.State.CurrentAnnotations = snapshot.PoolAnnotations{DataRevision: "r1", ConfigChecksum: "c1"}
				e.event.Owner.State.Secret.Version.ResourceVersion = "9"
			},
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"does not overwrite a newer pool": {
			setup:          func(e *testEnv) { e.event.Owner.State.OwnerVersion = "9" },
			expectedResult: events.Stale,
			expectedWrites: []string{"management: patch machinepools/pool ifVersion=9 revision=r2 checksum=c2 -> Conflict"},
		},
		"creates an Event for a contract violation": {
			setup: func(e *testEnv) {
				e.event.Owner.State.CurrentAnnotations = snapshot.PoolAnnotations{DataRevision: "r2", ConfigChecksum: "c2"}
				e.event.Owner.ContractViolation = "no format key"
			},
			expectedResult: events.Settled,
			expectedWrites: []string{"management: create event InvalidBootstrapData on MachinePool/pool"},
		},
	})
}
