package watcher

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// lastKnownState is the last observed state of a config, its owner and its data Secret. It distinguishes a deleted
// object from one that a restore has not recreated yet.
type lastKnownState struct {
	config *entry[cachedConfig]
	owner  *entry[cachedOwner]
	record *record.Record
	// recordSecret is the UID of the Secret that record was read from.
	recordSecret types.UID
	// collisionCount counts token ID collisions since the last successful reconcile.
	collisionCount uint64
	milestones     milestones

	// unsaved is the last record that the data Secret did not store.
	unsaved *events.UnsavedRecord
	repairs snapshot.Repairs
	// currentSecret is the last version of a pool's Secret that was made from the current inputs.
	currentSecret snapshot.Version
	restore       snapshot.Restore

	// deleted and activeTokenExpiry feed the metrics. activeTokenExpiry is zero unless the config's token is being
	// renewed.
	deleted           bool
	activeTokenExpiry time.Time
}

// applyUnsavedRecord replaces secret.Record with the record that could not be written to this version of the
// Secret, if there is one.
func (state *lastKnownState) applyUnsavedRecord(secret *snapshot.DataSecret) {
	if state.unsaved != nil && state.unsaved.Secret == secret.Version {
		secret.Record = state.unsaved.Record
		secret.Unsaved = true
	}
}

// updateRecord stores the record of the config's own Secret. If a pool's Secret was reverted to an earlier copy,
// it sets secret.Record to the newer, stored record instead.
func (state *lastKnownState) updateRecord(secret *snapshot.DataSecret) {
	if secret.Record == nil && secret.Version.UID == state.recordSecret {
		// The annotations were removed. Adoption uses the last known record if the data is unchanged.
		return
	}
	if state.record != nil && secret.Record != nil && secret.Record.Inputs.Predates(state.record.Inputs) {
		if secret.Version.UID == state.recordSecret {
			secret.Record = state.record
			secret.Altered = true
			return
		}
		// A backup tool may have recreated the Secret, with a token that was revoked after the backup.
		state.restore = cmp.Or(state.restore, snapshot.RecordRestored)
	}
	state.record = secret.Record
	state.recordSecret = secret.Version.UID
}

// applyOutcome updates the state with the outcome of a reconcile of snapshot s.
func (state *lastKnownState) applyOutcome(s *snapshot.Snapshot, action decision.Action, outcome *events.Outcome, now time.Time) {
	switch outcome.Result {
	case events.Collision:
		state.collisionCount++
	case events.Applied:
		state.collisionCount = 0
	}
	if outcome.Unsaved != nil || outcome.Data.Secret.Exists() {
		state.unsaved = outcome.Unsaved
		// The reconcile reached the record write, so it has checked or replaced the token.
		if s.Restore == state.restore && (outcome.Action.IsRenewal() || action == decision.Publish || action == decision.Restore) {
			state.restore = ""
		}
	}
	if outcome.WroteData() && outcome.Report.Blocker.IsZero() {
		state.currentSecret = outcome.Data.Secret
	}
	if s.DataSecret != nil && s.DataSecret.Altered && outcome.WroteData() {
		state.repairs = decision.AddRepair(state.repairs, now)
	}
	if action == decision.Restore && !outcome.WroteData() && slices.Contains(outcome.Effects, events.TokenExtended) {
		state.recordExtension(s, now)
	}
}

// recordExtension stores a token's new expiry when there is no data Secret to record it on.
func (state *lastKnownState) recordExtension(s *snapshot.Snapshot, now time.Time) {
	if state.record != nil && state.record == s.FormerRecord {
		state.record = new(*state.record)
		if state.record.Token.Expires.Before(now.Add(s.Tokens.Margin())) {
			// The token had expired or was near expiry, so the extended token may be a replacement with another UID.
			state.record.Token.UID = ""
		}
		state.record.Token.ResourceVersion = ""
		state.record.Token.Expires = s.Schedule().GetExpiry(s.Time)
	}
}
