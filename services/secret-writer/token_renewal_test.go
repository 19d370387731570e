package secretwriter

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

func TestHandleRenewsTokens(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.storeDataSecret()
		e.recordToken(5 * time.Minute)
		e.plan.RenewToken = &events.TokenRenewal{Until: testTime.Add(15 * time.Minute)}
		e.planStatus()
		e.plan.Status.OnFailureOnly = true
	}, map[string]handleCase{
		"extends the token before it records the new expiry": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(5 * time.Minute)) },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: update secrets/bootstrap-token-abcdef ifVersion=10 ttl=15m0s",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=15m0s",
			},
		},
		"never shortens the expiry": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(time.Hour)) },
			expectedResult: events.Applied,
			expectedWrites: []string{"management: patch secrets/config ifVersion=10 token=token-uid ttl=15m0s"},
		},
		"extends in place with exactly TokenMargin remaining": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(time.Minute)) },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: update secrets/bootstrap-token-abcdef ifVersion=10 ttl=15m0s",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=15m0s",
			},
		},
		"recreates the token with less than TokenMargin remaining": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(59 * time.Second)) },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: delete secrets/bootstrap-token-abcdef ifVersion=10 ifUID=token-uid",
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: patch secrets/config ifVersion=10 token=uid-102 ttl=15m0s",
			},
		},
		"persists an unknown expiry before it recreates the token": {
			setup: func(e *testEnv) {
				e.workload.storeObject(newToken(59 * time.Second))
				e.plan.Record.Token.Expires = time.Time{}
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: update secrets/bootstrap-token-abcdef ifVersion=10 ttl=59s claimed",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=59s",
			},
		},
		"adopts a token that was restored with another UID": {
			setup: func(e *testEnv) {
				e.workload.storeObject(newToken(time.Hour))
				e.plan.Record.Token.UID = "previous-uid"
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: update secrets/bootstrap-token-abcdef ifVersion=10 ttl=1h0m0s claimed",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=1h0m0s",
			},
		},
		"recreates a missing token after its recorded expiry": {
			setup:          func(e *testEnv) { e.recordToken(-time.Minute) },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: patch secrets/config ifVersion=10 token=uid-101 ttl=15m0s",
			},
		},
		"does not recreate a token for an outdated event": {
			setup: func(e *testEnv) {
				e.recordToken(-time.Minute)
				e.plan.Config.ResourceVersion = "9"
			},
			expectedResult: events.Stale,
			expectedWrites: nil,
		},
		"does not recreate a token that is in the revocation list": {
			setup: func(e *testEnv) {
				e.recordToken(-time.Minute)
				e.workload.storeObject(newSecret(metav1.NamespaceSystem, revocationsSecret, revocationsKey, tokenID))
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: update secrets/bootstream-revoked-tokens ifVersion=10 ids=abcdef",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=-1m0s state=Revoked",
			},
		},
		"does not recreate a token that was removed from the data": {
			setup: func(e *testEnv) {
				e.recordToken(-time.Minute)
				e.management.storeObject(newSecret(testNamespace, "config", kube.DataKey, ""))
			},
			expectedResult: events.Applied,
			expectedWrites: []string{"management: patch secrets/config ifVersion=10 token=token-uid ttl=-1m0s state=Revoked"},
		},
		"does not recreate the token of a Node that has joined": {
			setup: func(e *testEnv) {
				e.recordToken(-time.Minute)
				e.plan.RenewToken.ProviderID = "test://node"
				e.workload.storeObject(&corev1.Node{APIVersion: "v1", Kind: "Node", Name: "node", Spec: corev1.NodeSpec{ProviderID: "test://node"}})
			},
			expectedResult: events.Applied,
			expectedWrites: []string{"management: patch secrets/config ifVersion=10 token=token-uid ttl=-1m0s state=Spent"},
		},
		"records a revocation if the token is missing before its expiry": {
			setup:          func(e *testEnv) { e.plan.Status.OnFailureOnly = false },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=5m0s state=Revoked",
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=TokenRevoked",
				"management: create event TokenRevoked on KubeadmConfig/config",
			},
		},
		"records a revocation even if the revocation list is forbidden": {
			setup:          func(e *testEnv) { e.workload.faults["create secrets"] = errForbidden },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef -> Forbidden",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=5m0s state=Revoked",
			},
		},
		"deletes a revoked token that a stale event recreated": {
			setup: func(e *testEnv) {
				token := newToken(time.Hour)
				token.Annotations = map[string]string{annotation.Origin: "1.duplicate"}
				e.workload.storeObject(token)
				e.plan.Record.Token.Origin = "1.original"
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: delete secrets/bootstrap-token-abcdef ifUID=token-uid",
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=5m0s state=Revoked",
			},
		},
		"recreates the token if the workload revision precedes its last write": {
			setup:          func(e *testEnv) { e.plan.Record.Token.ResourceVersion = "500" },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: patch secrets/config ifVersion=10 token=uid-101 ttl=15m0s",
			},
		},
		"recreates the token if the workload history lacks its last write": {
			setup:          func(e *testEnv) { e.plan.Record.Token.ResourceVersion = initialVersion },
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstrap-token-abcdef ttl=15m0s",
				"management: patch secrets/config ifVersion=10 token=uid-101 ttl=15m0s",
			},
		},
		"records a revocation if the workload history has its last write": {
			setup: func(e *testEnv) {
				e.plan.Record.Token.ResourceVersion = initialVersion
				e.workload.storeObject(newToken(5 * time.Minute))
				e.workload.objects["secrets@10/kube-system/bootstrap-token-abcdef"] = e.workload.objects[tokenKey]
				delete(e.workload.objects, tokenKey)
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=5m0s state=Revoked",
			},
		},
		"records a revocation if the workload history is forbidden": {
			setup: func(e *testEnv) {
				e.plan.Record.Token.ResourceVersion = initialVersion
				e.workload.faults["list nodes"] = errForbidden
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=5m0s state=Revoked",
			},
		},
		"drops a missing token that the user may have supplied": {
			setup:          func(e *testEnv) { e.plan.RenewToken.MayBeUsers = true },
			expectedResult: events.Applied,
			expectedWrites: []string{"management: patch secrets/config ifVersion=10"},
		},
		"drops a token that no provider generated": {
			setup: func(e *testEnv) {
				token := newToken(5 * time.Minute)
				delete(token.Data, tokenapi.BootstrapTokenDescriptionKey)
				e.workload.storeObject(token)
				e.plan.Record.Token.Expires = time.Time{}
			},
			expectedResult: events.Applied,
			expectedWrites: []string{"management: patch secrets/config ifVersion=10"},
		},
		"does not restore a data Secret whose token was revoked": {
			setup: func(e *testEnv) {
				delete(e.management.objects, "secrets/default/config")
				e.plan.Secret = snapshot.Version{}
			},
			expectedResult: events.Settled,
			expectedWrites: []string{
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef",
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=TokenRevoked",
				"management: create event TokenRevoked on KubeadmConfig/config",
			},
		},
		"does not restore a data Secret whose token may have expired": {
			setup: func(e *testEnv) {
				delete(e.management.objects, "secrets/default/config")
				e.plan.Secret = snapshot.Version{}
				e.recordToken(-time.Minute)
			},
			expectedResult: events.Settled,
			expectedWrites: []string{
				"management: patch kubeadmconfigs/config/status ifVersion=10 blocker=DataSecretLost",
				"management: create event DataSecretLost on KubeadmConfig/config",
			},
		},
		"requests a new token for a pool without a token or a data Secret": {
			setup: func(e *testEnv) {
				delete(e.management.objects, "secrets/default/config")
				e.plan.Secret = snapshot.Version{}
				e.plan.RenewToken.Pool = true
			},
			expectedResult: events.Collision,
			expectedWrites: []string{"workload: create secrets/bootstream-revoked-tokens ids=abcdef"},
		},
		"renews the fallback token if the plan writes no data Secret": {
			setup: func(e *testEnv) {
				e.workload.storeObject(newToken(5 * time.Minute))
				e.plan.Fallback = &events.Fallback{Record: *e.plan.Record, RenewToken: *e.plan.RenewToken, IfNotWritten: true}
				e.plan.RenewToken = nil
				e.plan.Record = nil
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: update secrets/bootstrap-token-abcdef ifVersion=10 ttl=15m0s",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=15m0s",
			},
		},
		"applies the fallback instead of publishing a deleted token": {
			setup: func(e *testEnv) {
				e.plan.RenewToken.Pool = true
				e.plan.Fallback = &events.Fallback{Record: *e.plan.Record, RenewToken: *e.plan.RenewToken, IfTokenMissing: true}
				e.plan.RenewToken = nil
				e.planDataSecret()
				e.planStatus()
			},
			expectedResult: events.Applied,
			expectedWrites: []string{
				"workload: create secrets/bootstream-revoked-tokens ids=abcdef",
				"management: patch secrets/config ifVersion=10 token=token-uid ttl=5m0s state=Revoked",
			},
		},
	})
}

func TestHandleExtendsPreviousToken(t *testing.T) {
	runHandleCases(t, func(e *testEnv) {
		e.plan.ExtendPreviousToken = &record.Token{ID: tokenID, Expires: testTime.Add(15 * time.Minute)}
	}, map[string]handleCase{
		"extends a token that expires earlier": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(5 * time.Minute)) },
			expectedResult: events.Settled,
			expectedWrites: []string{"workload: update secrets/bootstrap-token-abcdef ifVersion=10 ttl=15m0s"},
		},
		"writes nothing if the token expires later": {
			setup:          func(e *testEnv) { e.workload.storeObject(newToken(time.Hour)) },
			expectedResult: events.Settled,
			expectedWrites: nil,
		},
		"does not recreate a missing token": {
			expectedResult: events.Settled,
			expectedWrites: nil,
		},
	})
}
