package watcher

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/pkg/events"
)

// With a later expiry and the old UID, a replacement token would be mistaken for a revoked token that was
// recreated.
func TestExtensionWithoutSecretClearsUIDOfExpiredToken(t *testing.T) {
	now := time.Unix(1e9, 0)
	for remaining, expected := range map[time.Duration]types.UID{5 * time.Minute: "old", 30 * time.Second: "", -time.Minute: ""} {
		state := lastKnownState{record: &record.Record{Token: record.Token{UID: "old", Expires: now.Add(remaining)}}}
		settings := token.Settings{TTL: 15 * time.Minute, Overlap: 30 * time.Minute}
		state.recordExtension(&snapshot.Snapshot{Time: now, Tokens: settings, Owner: &owner.Owner{}, FormerRecord: state.record}, now)
		if actual := state.record.Token; actual.UID != expected || !actual.Expires.Equal(now.Add(settings.TTL)) {
			t.Errorf("with %v remaining, the last known token is %+v", remaining, actual)
		}
	}
}

func TestUnsavedRecordAppliesOnlyToItsSecretVersion(t *testing.T) {
	version := snapshot.Version{UID: "secret", ResourceVersion: "1"}
	unsaved := &events.UnsavedRecord{Secret: version, Record: &record.Record{Counter: 1}}
	var state lastKnownState
	state.applyOutcome(&snapshot.Snapshot{}, decision.ExtendToken, &events.Outcome{Result: events.Failed, Unsaved: unsaved}, time.Time{})

	same := snapshot.DataSecret{Version: version}
	state.applyUnsavedRecord(&same)
	assertEqual(t, "the same version", same, snapshot.DataSecret{Version: version, Record: unsaved.Record, Unsaved: true})

	newer := snapshot.DataSecret{Version: snapshot.Version{UID: "secret", ResourceVersion: "2"}}
	state.applyUnsavedRecord(&newer)
	assertEqual(t, "a newer version", newer, snapshot.DataSecret{Version: newer.Version})

	saved := &events.Outcome{Result: events.Applied, Data: events.DataRevision{Secret: newer.Version}}
	state.applyOutcome(&snapshot.Snapshot{}, decision.ExtendToken, saved, time.Time{})
	assertEqual(t, "the unsaved record after a write", state.unsaved, nil)
}

func TestUpdateRecordDetectsRevertedSecret(t *testing.T) {
	newRecord := func(resourceVersion string) *record.Record {
		return &record.Record{Inputs: record.Inputs{Config: "config", Versions: map[string]string{"KubeadmConfig/pool": resourceVersion}}}
	}
	older, known, newer := newRecord("1"), newRecord("2"), newRecord("3")
	for name, test := range map[string]struct {
		uid                               types.UID
		record                            *record.Record
		expectedInSecret, expectedInState *record.Record
		expectedAltered                   bool
		expectedRestore                   snapshot.Restore
	}{
		"newer record":            {uid: "secret", record: newer, expectedInSecret: newer, expectedInState: newer},
		"annotations removed":     {uid: "secret", expectedInState: known},
		"reverted":                {uid: "secret", record: older, expectedInSecret: known, expectedInState: known, expectedAltered: true},
		"recreated from a backup": {uid: "other", record: older, expectedInSecret: older, expectedInState: older, expectedRestore: snapshot.RecordRestored},
	} {
		t.Run(name, func(t *testing.T) {
			state := lastKnownState{record: known, recordSecret: "secret"}
			secret := snapshot.DataSecret{Version: snapshot.Version{UID: test.uid}, Record: test.record}
			state.updateRecord(&secret)
			assertEqual(t, "secret.Record", secret.Record, test.expectedInSecret)
			assertEqual(t, "secret.Altered", secret.Altered, test.expectedAltered)
			assertEqual(t, "state.record", state.record, test.expectedInState)
			assertEqual(t, "state.restore", state.restore, test.expectedRestore)
		})
	}
}

func TestRestoreIsClearedOnlyByReconcileThatObservedIt(t *testing.T) {
	for observed, expected := range map[snapshot.Restore]snapshot.Restore{"": snapshot.WorkloadRestored, snapshot.WorkloadRestored: ""} {
		state := lastKnownState{restore: snapshot.WorkloadRestored}
		outcome := &events.Outcome{Action: decision.ExtendToken, Result: events.Applied, Data: events.DataRevision{Secret: snapshot.Version{UID: "secret"}}}
		state.applyOutcome(&snapshot.Snapshot{Restore: observed}, decision.ExtendToken, outcome, time.Time{})
		assertEqual(t, "state.restore", state.restore, expected)
	}
}
