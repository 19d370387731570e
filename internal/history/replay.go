package history

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload"
)

// Latest is the timeline point that selects the most recently published data.
const Latest = "latest"

// Replay is the result of `bootstream replay`.
type Replay struct {
	At Rendering `json:"at"`

	// The remaining fields are set only for a comparison, from At to Other.

	Other   *Rendering `json:"other,omitempty"`
	Changes []Change   `json:"changes,omitempty"`
	Diff    string     `json:"diff,omitempty"`
}

// Rendering is a past snapshot, rendered by this release and masked.
type Rendering struct {
	Event  uint64    `json:"event"`
	Time   time.Time `json:"time"`
	Config string    `json:"config"`
	// Caveats list the reasons why the payload that nodes received may differ.
	Caveats []string `json:"caveats,omitempty"`

	Role   payload.Role       `json:"role"`
	Format bootstrapv1.Format `json:"format"`
	// Omitted names the documents that were merged into the real payload.
	Omitted []string `json:"omitted,omitempty"`
	Payload string   `json:"payload"`

	entry *reconcileEntry
}

// Replay renders the timeline at a point, and compares it with another unless
// that is empty. A point is an event's ID, a time in RFC 3339, or Latest.
func (t *Timeline) Replay(at, other string, mask Mask) (*Replay, error) {
	from, err := t.renderAt(at, mask)
	if err != nil || other == "" {
		return &Replay{At: from}, err
	}
	to, err := t.renderAt(other, mask)
	if err != nil {
		return nil, err
	}
	return &Replay{
		At: from, Other: &to, Changes: diffSnapshots(from.entry.snapshot, to.entry.snapshot),
		Diff: udiff.Unified(fmt.Sprint("event ", from.Event), fmt.Sprint("event ", to.Event), from.GetText(), to.GetText()),
	}, nil
}

// GetText returns the payload, after a comment for each part that is left out.
func (r *Rendering) GetText() string {
	var text strings.Builder
	for _, omitted := range r.Omitted {
		text.WriteString("# Left out: " + omitted + "\n")
	}
	return text.String() + r.Payload
}

func (t *Timeline) renderAt(point string, mask Mask) (Rendering, error) {
	past, exact, err := t.getEventsUntil(point)
	if err != nil {
		return Rendering{}, err
	}
	chosen := len(past) - 1
	if !exact || !past[chosen].hasOwnRendering() {
		for chosen >= 0 && (past[chosen].entry == nil || !past[chosen].entry.hasPublished()) {
			chosen--
		}
	}
	if chosen < 0 || past[chosen].entry.snapshot == nil {
		return Rendering{}, fmt.Errorf("the log holds no snapshot of the data that was published as of %s; `bootstream history` shows what it does hold", point)
	}

	event := &past[chosen]
	r := Rendering{Event: event.ID, Time: event.Time, Config: event.Config, entry: event.entry}
	if !event.entry.hasPublished() {
		r.Caveats = append(r.Caveats, "This reconcile is not known to have published its snapshot. "+event.Message)
	}
	if owner := event.entry.snapshot.Owner; owner != nil && owner.Pool && slices.ContainsFunc(past[chosen+1:], Event.isGap) {
		r.Caveats = append(r.Caveats, "The log has a gap after this event, in which the token or more may have changed")
	}
	if err := r.render(event.entry, mask); err != nil {
		return r, fmt.Errorf("event %d cannot be rendered: %w", event.ID, err)
	}
	return r, nil
}

func (e Event) isGap() bool { return e.Type == Gap }

// hasOwnRendering is false for an event that cannot have changed the data: a milestone, or a reconcile
// of a single node that already has its immutable data.
func (e *Event) hasOwnRendering() bool {
	s := e.entry.snapshot
	return s != nil && (s.DataSecret == nil || s.Owner != nil && s.Owner.Pool)
}

// getEventsUntil returns the events up to a point, and whether the point identifies the last of them exactly.
func (t *Timeline) getEventsUntil(point string) (past []Event, exact bool, err error) {
	if point == Latest {
		return t.Events, false, nil
	}
	if pointTime, err := time.Parse(time.RFC3339, point); err == nil {
		// Times are displayed in whole seconds, so a time includes every event in that second.
		if pointTime.Nanosecond() == 0 {
			pointTime = pointTime.Add(time.Second - 1)
		}
		end := sort.Search(len(t.Events), func(i int) bool { return t.Events[i].Time.After(pointTime) })
		// A gap's time is the time of its end, so a gap that is the next event also covers the requested time.
		if end < len(t.Events) && t.Events[end].isGap() && t.Events[end].entry == nil {
			end++
		}
		return t.Events[:end], false, nil
	}
	id, err := strconv.ParseUint(point, 10, 64)
	if err != nil {
		return nil, false, fmt.Errorf("%.64q is not an event's number, a time such as 2026-01-31T09:00:00Z, or %s", point, Latest)
	}
	i := slices.IndexFunc(t.Events, func(e Event) bool { return e.entry != nil && e.ID == id })
	if i < 0 {
		return nil, false, fmt.Errorf("there is no event %d in this history; `bootstream history` lists them", id)
	}
	return t.Events[:i+1], true, nil
}
