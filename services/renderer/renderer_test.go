package renderer

import (
	"bytes"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// handleCase expects either a plan with exactly these writes, or an Outcome with this result and no write.
type handleCase struct {
	setup  []setupFunc
	writes []string
	result events.Result
}

func runHandleCases(t *testing.T, cases map[string]handleCase) {
	t.Helper()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			e := newTestEnv(t, test.setup...)
			var writes []string
			var result events.Result
			switch event := e.handleEvent(&events.Observed{Config: e.snapshot}).(type) {
			case *events.Outcome:
				result = event.Result
			case *events.Rendered:
				writes = e.describeWrites(event.Config)
				e.assertPreconditions(event.Config)
			}
			if diff := cmp.Diff(test.writes, writes); diff != "" {
				t.Errorf("writes (-expected +actual):\n%s", diff)
			}
			if result != test.result {
				t.Errorf("the result is %q, expected %q", result, test.result)
			}
		})
	}
}

func (e *testEnv) assertPreconditions(plan *events.WritePlan) {
	e.t.Helper()
	var secretVersion snapshot.Version
	if e.snapshot.DataSecret != nil {
		secretVersion = e.snapshot.DataSecret.Version
	}
	if plan.Config != e.snapshot.Config.Version || plan.Secret != secretVersion {
		e.t.Errorf("the preconditions are %v and %v, expected %v and %v", plan.Config, plan.Secret, e.snapshot.Config.Version, secretVersion)
	}
}

func TestHandlePlansAMachinesWrites(t *testing.T) {
	forgetRecord := func(e *testEnv) { e.snapshot.FormerRecord = nil }
	runHandleCases(t, map[string]handleCase{
		"a new worker gets a token, data and a status": {
			writes: []string{"create token A", "write data: WorkerJoin, token A", "write record: token A until 15m0s", "write status: Ready"},
		},
		"a later control plane Machine joins without the init lock": {
			setup:  []setupFunc{makeControlPlane},
			writes: []string{"create token A", "write data: ControlPlaneJoin, token A", "write record: token A until 15m0s", "write status: Ready"},
		},
		"the first control plane Machine acquires the init lock and needs no token": {
			setup: []setupFunc{makeControlPlane, markUninitialized},
			writes: []string{
				"require a live read", "acquire the init lock for machine", "write data: Init, token none", "write record: token none", "write status: Ready",
			},
		},
		"missing certificates are generated before any data is written": {
			setup:  []setupFunc{makeControlPlane, markUninitialized, deleteCertificates},
			writes: []string{"acquire the init lock for machine", "generate certificates"},
		},
		"a control plane provider's certificates are not generated": {
			setup:  []setupFunc{makeControlPlane, markUninitialized, deleteCertificates, func(e *testEnv) { e.snapshot.Cluster.HasControlPlaneProvider = true }},
			writes: []string{"write status: MissingCertificate"},
		},
		"a worker reports that it waits for the control plane": {
			setup:  []setupFunc{markUninitialized},
			writes: []string{"write status: WaitingForControlPlane"},
		},
		"a paused config gets only a status": {
			setup:  []setupFunc{func(e *testEnv) { e.snapshot.Config.Paused = true }},
			writes: []string{"write status: Paused"},
		},
		"an invalid spec gets only a status": {
			setup:  []setupFunc{invalidateSpec},
			writes: []string{"write status: UnknownField"},
		},
		"an invalid spec that is already reported needs no write": {setup: []setupFunc{invalidateSpec, reconcile}, result: events.Settled},
		"published data does not follow an edit":                  {setup: []setupFunc{reconcile, editSpec}, result: events.Settled},
		"a joined Machine's token is not renewed":                 {setup: []setupFunc{reconcile, markJoined, setMinute(10)}, result: events.Settled},
		"the token is renewed for one TTL": {
			setup:  []setupFunc{reconcile, setMinute(10)},
			writes: []string{"renew token A until 25m0s", "write record: token A until 15m0s"},
		},
		"a deleted Machine's token is deleted and recorded as expired": {
			setup:  []setupFunc{reconcile, setMinute(1), deleteOwner},
			writes: []string{"delete token A of machine", "write record: token A until 1m0s"},
		},
		"a joined Machine's data is scrubbed on request": {
			setup:  []setupFunc{reconcile, markJoined, setAnnotation(annotation.ScrubAfterJoin, "true")},
			writes: []string{"write data: scrubbed", "write record: token A until 15m0s"},
		},
		"a deleted Secret is restored with its token": {
			setup:  []setupFunc{reconcile, deleteDataSecret},
			writes: []string{"require a live read", "renew token A until 15m0s", "write data: WorkerJoin, token A", "write record: token A until 15m0s"},
		},
		"a restore without a record assumes the earliest possible expiry": {
			setup:  []setupFunc{reconcile, deleteDataSecret, forgetRecord},
			writes: []string{"require a live read", "renew token A until 15m0s", "write data: WorkerJoin, token A", "write record: token A until 14m0s"},
		},
		"a restore finds the token that was issued after a collision": {
			setup:  []setupFunc{func(e *testEnv) { e.snapshot.Collisions = 2 }, reconcile, deleteDataSecret},
			writes: []string{"require a live read", "renew token A until 15m0s", "write data: WorkerJoin, token A", "write record: token A until 15m0s"},
		},
		"a deleted Secret is not restored from an edited spec": {
			setup:  []setupFunc{reconcile, deleteDataSecret, editSpec},
			writes: []string{"write status: DataSecretLost"},
		},
		"the token of a lost Secret is still extended": {
			setup:  []setupFunc{reconcile, deleteDataSecret, invalidateSpec, setMinute(10)},
			writes: []string{"extend previous token A until 25m0s", "write status: DataSecretLost"},
		},
		"a Secret without a record is adopted with an unknown expiry": {
			setup:  []setupFunc{reconcile, removeRecord},
			writes: []string{"write record: token A"},
		},
		"a Secret that lost its record gets the last known one": {
			setup:  []setupFunc{reconcile, func(e *testEnv) { e.snapshot.FormerRecord = e.snapshot.DataSecret.Record }, removeRecord},
			writes: []string{"write record: token A until 15m0s"},
		},
		"a Secret that lost its controller is adopted with its record": {
			setup:  []setupFunc{reconcile, removeController},
			writes: []string{"write record: token A until 15m0s"},
		},
		"an unreadable Secret without a controller is not adopted": {
			setup:  []setupFunc{reconcile, alterData, removeRecord, removeController},
			writes: []string{"write status: ForeignSecret"},
		},
		"a source that changed after the snapshot makes it stale": {
			setup:  []setupFunc{func(e *testEnv) { e.putSecret("cluster-ca", nil) }},
			result: events.Stale,
		},
		"a source that was deleted after the snapshot makes it stale": {
			setup:  []setupFunc{func(e *testEnv) { e.deleteSecret("cluster-ca") }},
			result: events.Stale,
		},
		"a forbidden read is reported and retried as refused": {
			setup:  []setupFunc{failRequests(apierrors.NewForbidden(corev1.Resource("secrets"), "cluster-ca", errors.New("denied")))},
			writes: []string{"write status: RequestFailed", "retry as Refused"},
		},
		"a failed read is reported and retried": {
			setup:  []setupFunc{failRequests(apierrors.NewServiceUnavailable("unavailable"))},
			writes: []string{"write status: RequestFailed", "retry as Failed"},
		},
		"the installation key is not readable as a file": {
			setup: []setupFunc{func(e *testEnv) {
				e.snapshot.Config.Spec = `{"files":[{"path":"/key","contentFrom":{"secret":{"name":"` + keyring.SecretName + `","key":"current"}}}]}`
				e.addSecretSource(keyring.SecretName, map[string][]byte{"current": []byte("key")})
			}},
			writes: []string{"write status: MissingSource"},
		},
	})
}

func TestHandlePlansAPoolsWrites(t *testing.T) {
	setInputVersion := func(version string) setupFunc {
		return func(e *testEnv) {
			e.snapshot.Inputs = record.Inputs{Config: configUID, Versions: map[string]string{"Cluster/cluster": version}}
		}
	}
	updateWrites := []string{"write data: WorkerJoin, token A", "write record: token A until 41m30s", "if the token is missing, renew token A until 41m30s"}
	rotationWrites := []string{"create token B", "write data: WorkerJoin, token B", "write record: token B until 56m30s, previous A until 41m30s"}
	runHandleCases(t, map[string]handleCase{
		"a first token lasts until the rotation time plus the overlap": {
			setup: []setupFunc{makePool},
			writes: []string{
				"require a live read", "create token A", "write data: WorkerJoin, token A", "write record: token A until 41m30s", "write status: Ready",
			},
		},
		"a config that was just created needs no live read": {
			setup:  []setupFunc{makePool, func(e *testEnv) { e.snapshot.Config.Created = startTime }},
			writes: []string{"create token A", "write data: WorkerJoin, token A", "write record: token A until 41m30s", "write status: Ready"},
		},
		"current data needs no write":                {setup: []setupFunc{makePool, reconcile, setMinute(9)}, result: events.Settled},
		"a deleted pool's token is not deleted":      {setup: []setupFunc{makePool, reconcile, deleteOwner}, result: events.Settled},
		"an edit keeps the token":                    {setup: []setupFunc{makePool, reconcile, editSpec}, writes: updateWrites},
		"an edit keeps the token after a key change": {setup: []setupFunc{makePool, reconcile, rotateKey, editSpec}, writes: updateWrites},
		"altered data is repaired":                   {setup: []setupFunc{makePool, reconcile, alterData}, writes: updateWrites},
		"a token that can be neither derived nor read is replaced": {
			setup: []setupFunc{makePool, reconcile, rotateKey, alterData},
			writes: []string{
				"create token B", "write data: WorkerJoin, token B", "write record: token B until 41m30s, previous A until 41m30s",
				"if the token is missing, renew token A until 41m30s",
			},
		},
		"an edit from older inputs is stale":    {setup: []setupFunc{makePool, setInputVersion("9"), reconcile, setInputVersion("8"), editSpec}, result: events.Stale},
		"a rotation from older inputs is stale": {setup: []setupFunc{makePool, setInputVersion("9"), reconcile, setInputVersion("8"), setMinute(10)}, result: events.Stale},
		"an invalid edit keeps the data": {
			setup:  []setupFunc{makePool, reconcile, invalidateSpec},
			writes: []string{"write status: UnknownField", "if the token is missing, renew token A until 41m30s"},
		},
		"the token is rotated at its rotation time": {setup: []setupFunc{makePool, reconcile, setMinute(10)}, writes: rotationWrites},
		"a late rotation extends the previous token and has a fallback": {
			setup: []setupFunc{makePool, reconcile, setMinute(20)},
			writes: []string{
				"extend previous token A until 50m0s", "create token B", "write data: WorkerJoin, token B",
				"write record: token B until 1h11m30s, previous A until 50m0s", "if not written, renew token A until 1h11m30s",
			},
		},
		"a failed read after the renewal deadline still renews the token": {
			setup:  []setupFunc{makePool, reconcile, setMinute(20), changeSession, failRequests(apierrors.NewServiceUnavailable("unavailable"))},
			writes: []string{"write status: RequestFailed", "if not written, renew token A until 1h11m30s", "retry as Failed"},
		},
		"an invalid spec does not stop the rotation": {
			setup: []setupFunc{makePool, reconcile, invalidateSpec, setMinute(10)},
			writes: []string{
				"create token B", "write data: WorkerJoin, token B", "write record: token B until 56m30s, previous A until 41m30s",
				"write status: UnknownField", "if the token is missing, renew token A until 56m30s",
			},
		},
		"altered data with an invalid spec gets no new token": {
			setup:  []setupFunc{makePool, reconcile, invalidateSpec, alterData, setMinute(10)},
			writes: []string{"write status: DataSecretAltered", "if the token is missing, renew token A until 56m30s"},
		},
		"the extend policy renews the token without new data": {
			setup:  []setupFunc{makePool, setAnnotation(annotation.TokenPolicy, "extend"), reconcile, setMinute(10)},
			writes: []string{"renew token A until 56m30s", "write record: token A until 41m30s"},
		},
		"a rotation request is served once": {setup: []setupFunc{makePool, reconcile, requestRotation(false), reconcile}, result: events.Settled},
		"a revocation request first publishes a new token": {
			setup: []setupFunc{makePool, reconcile, requestRotation(true)},
			writes: []string{
				"create token B", "write data: WorkerJoin, token B", "write record: token B until 41m30s, previous A until 41m30s (pending revocation)",
			},
		},
		"a revocation request then deletes the previous token": {
			setup:  []setupFunc{makePool, reconcile, requestRotation(true), reconcile},
			writes: []string{"delete token A", "write record: token B until 41m30s"},
		},
		"a deleted Secret is recreated with a new token": {
			setup: []setupFunc{makePool, reconcile, deleteDataSecret},
			writes: []string{
				"require a live read", "create token B", "write data: WorkerJoin, token B", "write record: token B until 41m30s, previous A until 41m30s",
			},
		},
		"a deleted Secret is recreated with its token while replicas are pending": {
			setup:  []setupFunc{makePool, reconcile, deleteDataSecret, func(e *testEnv) { e.snapshot.Owner.HasPendingReplicas = true }},
			writes: []string{"require a live read", "renew token A until 41m30s", "write data: WorkerJoin, token A", "write record: token A until 41m30s"},
		},
		"a Secret without a record is adopted without new data": {
			setup:  []setupFunc{makePool, reconcile, removeRecord},
			writes: []string{"write record: token A"},
		},
	})
}

// Providers replace a pool's instances when the config-checksum changes.
func TestTheConfigChecksumChangesOnlyWithTheRenderedConfig(t *testing.T) {
	for name, test := range map[string]struct {
		setup   []setupFunc
		changes bool
	}{
		"a token rotation keeps it":                            {setup: []setupFunc{setMinute(10)}},
		"a rotation in another leader session keeps it":        {setup: []setupFunc{changeSession, setMinute(10)}},
		"a rotation under another installation key keeps it":   {setup: []setupFunc{rotateKey, setMinute(10)}},
		"new versions of equal sources keep it":                {setup: []setupFunc{recreateSources}},
		"new source versions and a new key together keep it":   {setup: []setupFunc{rotateKey, recreateSources}},
		"an annotation that does not affect the data keeps it": {setup: []setupFunc{setAnnotation(annotation.TokenPolicy, "extend")}},
		"a repair keeps it":                                    {setup: []setupFunc{alterData}},
		"recreating the Secret keeps it":                       {setup: []setupFunc{deleteDataSecret}},
		"an edit of the spec changes it":                       {setup: []setupFunc{editSpec}, changes: true},
		"a new endpoint changes it":                            {setup: []setupFunc{func(e *testEnv) { e.snapshot.Cluster.Endpoint = "other.test:6443" }}, changes: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := newTestEnv(t, makePool, reconcile)
			before := e.snapshot.Record().ConfigChecksum
			e.applySetup(test.setup...)
			plan := e.buildPlan()
			if plan.Data == nil {
				t.Fatalf("the plan writes no data: %q", e.describeWrites(plan))
			}
			if after := plan.Record.ConfigChecksum; before == "" || after == "" || (after != before) != test.changes {
				t.Errorf("the config-checksum was %q and is %q, expected a change: %t", before, after, test.changes)
			}
		})
	}
}

// A restore rolls back every stored input of the counter. Only the leader session prevents the reuse of a revoked token.
func TestOnlyAPoolsCounterDiffersBetweenLeaderSessions(t *testing.T) {
	for name, test := range map[string]struct {
		setup   []setupFunc
		differs bool
	}{
		"a pool's first token differs":                 {[]setupFunc{makePool}, true},
		"a pool's rotated token differs":               {[]setupFunc{makePool, reconcile, setMinute(10)}, true},
		"the token of a pool's recreated data differs": {[]setupFunc{makePool, reconcile, deleteDataSecret}, true},
		"a Machine's token is the same":                {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			e := newTestEnv(t, test.setup...)
			first := e.buildPlan()
			if diff := cmp.Diff(first, e.buildPlan()); diff != "" {
				t.Errorf("a retry in the same session has another plan (-first +retry):\n%s", diff)
			}
			changeSession(e)
			second := e.buildPlan()
			if (first.Record.Counter != second.Record.Counter) != test.differs || (first.NewToken != second.NewToken) != test.differs {
				t.Errorf("the counters are %d and %d, expected different counters and tokens: %t", first.Record.Counter, second.Record.Counter, test.differs)
			}
		})
	}
}

func TestScrubbedDataDoesNotContainTheToken(t *testing.T) {
	e := newTestEnv(t)
	value := e.buildPlan().NewToken
	e.applySetup(reconcile, markJoined, setAnnotation(annotation.ScrubAfterJoin, "true"))
	if data := e.buildPlan().Data; len(data) == 0 || bytes.Contains(data, []byte(value)) {
		t.Errorf("the scrubbed data is empty or contains the token:\n%s", data)
	}
}

func TestSourcesAreReadOncePerLeaderSession(t *testing.T) {
	e := newTestEnv(t)
	configMap := &corev1.ConfigMap{ObjectMeta: e.newObjectMeta("files"), Data: map[string]string{"key": "value"}}
	e.requireNoError(e.client.Tracker().Add(configMap))
	e.snapshot.Sources = append(e.snapshot.Sources, snapshot.Source{Kind: payload.ConfigMap, Name: "files", Version: snapshot.GetVersion(configMap)})

	var requestCounts []int
	for _, session := range []string{"session-1", "session-1", "session-2"} {
		e.snapshot.Session = session
		e.buildPlan()
		requestCounts = append(requestCounts, len(e.client.Actions()))
	}
	if diff := cmp.Diff([]int{5, 0, 5}, requestCounts); diff != "" {
		t.Errorf("request counts (-expected +actual):\n%s", diff)
	}
}

func TestHandleForwardsALockReleaseWithTheClocksTime(t *testing.T) {
	observed := &events.Observed{
		Reconcile: events.Reconcile{Ref: events.Ref{Kind: events.KindInitLock, Namespace: testNamespace, Name: "cluster"}, Number: 3},
		InitLock:  &snapshot.InitLock{Version: snapshot.Version{UID: "lock", ResourceVersion: "7"}},
	}
	expected := &events.Rendered{Reconcile: observed.Reconcile, RenderedAt: clockTime, ReleaseLock: observed.InitLock}
	if diff := cmp.Diff(expected, newTestEnv(t).handleEvent(observed)); diff != "" {
		t.Errorf("event (-expected +actual):\n%s", diff)
	}
}

func TestHandlePlansAnOwnersWrites(t *testing.T) {
	for name, test := range map[string]struct {
		data   string
		edit   func(state *snapshot.OwnerData, revision string)
		writes []string
		result events.Result
	}{
		"a valid Secret needs no write": {data: "data", edit: func(*snapshot.OwnerData, string) {}, result: events.Settled},
		"a pool gets the revision of its data": {
			data: "data", edit: func(state *snapshot.OwnerData, _ string) { state.Annotate = true },
			writes: []string{"annotate the revision"},
		},
		"a pool that has the revision needs no write": {
			data: "data", result: events.Settled,
			edit: func(state *snapshot.OwnerData, revision string) {
				state.Annotate = true
				state.CurrentAnnotations.DataRevision = revision
			},
		},
		"a user's Secret that violates the contract gets a warning": {
			edit:   func(state *snapshot.OwnerData, _ string) { state.Secret.ClusterName = "" },
			writes: []string{`warn: Bootstrap data Secret data lacks the label cluster.x-k8s.io/cluster-name=cluster and has no data under the key "value"`},
		},
		"another provider's Secret gets no warning": {
			edit: func(state *snapshot.OwnerData, _ string) { state.Owner.ConfigRef.Name = "other" }, result: events.Settled,
		},
		"a Secret that changed after the snapshot makes it stale": {
			edit: func(state *snapshot.OwnerData, _ string) { state.Secret.Version.ResourceVersion = "0" }, result: events.Stale,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newTestEnv(t)
			state := &snapshot.OwnerData{
				Namespace: testNamespace, SecretName: "data", Owner: owner.Owner{ClusterName: "cluster", DataSecretName: "data"},
				Secret: snapshot.DataSecret{ClusterName: "cluster", Version: e.putSecret("data", map[string][]byte{kube.DataKey: []byte(test.data)})},
			}
			digest := keyring.Digest{Purpose: keyring.DataRevision, Namespace: testNamespace, Name: "data", Hex: record.Digest([]byte(test.data))}
			revision, err := e.renderer.keys.GetFingerprint(digest, "")
			e.requireNoError(err)
			test.edit(state, revision)

			var writes []string
			var result events.Result
			switch event := e.handleEvent(&events.Observed{OwnerData: state}).(type) {
			case *events.Outcome:
				result = event.Result
			case *events.Rendered:
				if event.Owner.State.BuildAnnotations(event.Owner.Revision).DataRevision == revision {
					writes = append(writes, "annotate the revision")
				}
				if violation := event.Owner.ContractViolation; violation != "" {
					writes = append(writes, "warn: "+violation)
				}
			}
			if !cmp.Equal(test.writes, writes) || result != test.result {
				t.Errorf("got the writes %q and the result %q, expected %q and %q", writes, result, test.writes, test.result)
			}
		})
	}
}
