package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
)

// reconcileEntry groups the messages of one reconcile, or holds a single note or unreadable message.
type reconcileEntry struct {
	events.Reconcile
	id uint64
	// snapshot and outcome are each nil if the log lacks that message.
	snapshot *snapshot.Snapshot
	outcome  *events.Outcome

	milestone  events.Milestone
	unreadable error
}

// Fold converts one config's log to events, oldest first.
func Fold(config string, log []events.Logged, now time.Time) []Event {
	f := timelineBuilder{config: config}
	for _, p := range groupByReconcile(log) {
		if p.unreadable != nil {
			f.addUnreadable(p)
			continue
		}
		f.addGapBefore(p)
		f.addEntry(p, now)
	}
	return f.events
}

// groupByReconcile sorts its entries by the watcher's timestamp, because an outcome or a note can be stored late.
func groupByReconcile(log []events.Logged) []*reconcileEntry {
	type identity struct {
		term   string
		number uint64
		at     int64
	}
	var reconciles []*reconcileEntry
	known := map[identity]*reconcileEntry{}
	for _, logged := range log {
		switch header := logged.GetReconcile(); {
		case header == nil:
			reconciles = append(reconciles, &reconcileEntry{ObservedAt: logged.Stored, unreadable: logged.Unreadable})
		case logged.Note != nil:
			reconciles = append(reconciles, &reconcileEntry{Reconcile: *header, id: logged.Sequence, milestone: logged.Note.Milestone})
		default:
			key := identity{header.Session, header.Number, header.ObservedAt.UnixNano()}
			if known[key] == nil {
				known[key] = &reconcileEntry{Reconcile: *header, id: logged.Sequence}
				reconciles = append(reconciles, known[key])
			}
			known[key].addMessage(logged)
		}
	}
	slices.SortStableFunc(reconciles, func(a, b *reconcileEntry) int {
		return cmp.Or(a.ObservedAt.Compare(b.ObservedAt), cmp.Compare(a.Number, b.Number), cmp.Compare(getMilestoneRank(a.milestone), getMilestoneRank(b.milestone)))
	})
	return reconciles
}

func getMilestoneRank(milestone events.Milestone) int {
	return slices.Index([]events.Milestone{events.NodeJoined, events.OwnerDeleted, events.ConfigDeleted}, milestone)
}

// addMessage adds logged to the entry. If a redelivered reconcile has several outcomes, it keeps the
// one with the highest progress score.
func (p *reconcileEntry) addMessage(logged events.Logged) {
	switch {
	case logged.Observed != nil:
		p.snapshot = logged.Observed.Config
	case p.outcome == nil || getProgressScore(logged.Outcome) > getProgressScore(p.outcome):
		p.outcome = logged.Outcome
	}
}

func getProgressScore(outcome *events.Outcome) int {
	if outcome.WroteData() {
		return 100 + len(outcome.Effects)
	}
	return len(outcome.Effects)
}

// timelineBuilder holds the state of one call of Fold.
type timelineBuilder struct {
	config string
	events []Event
	// last is the latest readable reconcile or note.
	last     *reconcileEntry
	snapshot *snapshot.Snapshot
	// lastChange is the latest snapshot that was not routine.
	lastChange *snapshot.Snapshot
	// unreadableCount is the number of unreadable messages since last.
	unreadableCount int
}

func (f *timelineBuilder) addGap(at time.Time, format string, args ...any) {
	f.events = append(f.events, Event{Time: at, Type: Gap, Config: f.config, Message: fmt.Sprintf(format, args...)})
}

func (f *timelineBuilder) addUnreadable(p *reconcileEntry) {
	reason := p.unreadable.Error()
	if errors.Is(p.unreadable, keyring.ErrUnknownKey) {
		reason = "encrypted under an installation key that is gone"
	}
	at := p.ObservedAt
	if f.unreadableCount++; f.unreadableCount > 1 {
		at = f.events[len(f.events)-1].Time
		f.events = f.events[:len(f.events)-1]
	}
	f.addGap(at, "%s of the log cannot be read: %s", formatCount(f.unreadableCount, "message", "messages"), reason)
}

// addGapBefore detects missing reconciles by their numbers, which start at 1 for each config in each
// leader session.
func (f *timelineBuilder) addGapBefore(p *reconcileEntry) {
	precedingCount := p.Number
	if p.milestone == "" {
		precedingCount--
	}
	missing := precedingCount
	if f.last != nil && f.last.Session == p.Session && f.last.Number <= precedingCount {
		missing -= f.last.Number
	}
	switch {
	case f.unreadableCount > 0:
	case missing > 0 && f.lastChange != nil:
		// Retention drops older changes first, so it cannot have dropped a change after lastChange.
		f.addGap(p.ObservedAt, "The log lacks %s here: routine work that retention dropped, or lost with the broker", formatCount(missing, "pass", "passes"))
	case missing > 0:
		f.addGap(p.ObservedAt, "The log lacks %s here: dropped by retention, or lost with the broker", formatCount(missing, "pass", "passes"))
	case f.last != nil && f.last.Session != p.Session:
		f.addGap(p.ObservedAt, "The watcher restarted, or another took over. What came and went meanwhile was not seen")
	case f.last == nil && (p.snapshot == nil || len(p.snapshot.Config.Status.Conditions) > 0):
		f.addGap(p.ObservedAt, "The config was served before this, but the log does not reach back to that")
	}
	f.last = p
	f.unreadableCount = 0
}

func (f *timelineBuilder) addEntry(p *reconcileEntry, now time.Time) {
	event := Event{ID: p.id, Time: p.ObservedAt, Config: f.config, Owner: p.Owner, Cluster: p.ClusterName, Routine: p.Routine, entry: p}
	if p.outcome != nil && p.Routine && !p.outcome.IsRoutine() {
		// Retention keeps a successful retry's outcome longer than its snapshot, which had the inputs of the
		// first attempt. If the retry used the core NATS fallback, the first attempt may not have been stored
		// either.
		if event.Routine = false; !p.BypassStreams {
			p.snapshot = cmp.Or(p.snapshot, f.lastChange)
		}
	}
	if !p.Routine && p.milestone == "" {
		f.lastChange = p.snapshot
	}
	if s := p.snapshot; s != nil {
		if f.snapshot != nil && f.snapshot.Config.Version.UID == s.Config.Version.UID {
			event.Changes = diffSnapshots(f.snapshot, s)
		} else {
			f.events = append(f.events, newObservedEvent(event, s))
		}
		f.snapshot = s
	}
	p.describe(&event, now)
	f.events = append(f.events, event)
}

func newObservedEvent(reconcile Event, s *snapshot.Snapshot) Event {
	message := fmt.Sprintf("KubeadmConfig %s, created %s", s.Config.Name, s.Config.Created.UTC().Format(time.RFC3339))
	if s.Owner != nil {
		message += fmt.Sprintf(", of %s at %s", s.Owner, cmp.Or(s.Owner.Version, "no version"))
	}
	return Event{Time: reconcile.Time, Type: Observed, Config: reconcile.Config, Owner: reconcile.Owner, Cluster: reconcile.Cluster, Message: message}
}

func formatCount[N int | uint64](n N, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return fmt.Sprint(n, " ", plural)
}
