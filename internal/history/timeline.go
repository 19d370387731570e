// Package history folds the event log into a config's timeline, and renders past snapshots again.
// Snapshots contain specs, and therefore secrets, so both operations run in the watcher, which returns
// only the types of this package.
package history

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/pkg/events"
)

// Timelines is the result of `bootstream history`.
type Timelines struct {
	Items []Timeline `json:"items"`
}

// Timeline holds the events of one config, or of all the configs of one owner.
type Timeline struct {
	Namespace string  `json:"namespace"`
	Events    []Event `json:"events"`
}

// Event is one reconcile, a milestone or a gap.
type Event struct {
	// ID is the event's sequence number in the log, which `bootstream replay` accepts as a point. It is
	// zero for an event that has no message in the log.
	ID   uint64    `json:"id,omitempty"`
	Time time.Time `json:"time"`
	Type Type      `json:"type"`

	Config  string `json:"config"`
	Owner   string `json:"owner,omitempty"`
	Cluster string `json:"cluster,omitempty"`

	Reason  conditions.Reason `json:"reason,omitempty"`
	Message string            `json:"message"`
	Effects []events.Effect   `json:"effects,omitempty"`
	// Changes are the differences from the config's previous snapshot.
	Changes []Change `json:"changes,omitempty"`
	// Routine marks token renewal and retries.
	Routine bool `json:"routine,omitempty"`

	// Render is the time from the snapshot to its write plan, and Write from the write plan to the
	// outcome. Each includes the time spent in its queue.
	Render metav1.Duration `json:"render,omitzero"`
	Write  metav1.Duration `json:"write,omitzero"`

	entry *reconcileEntry
}

// Type classifies the result of an Event.
type Type string

// The types of Event.
const (
	// Observed is the first known event of a config.
	Observed  Type = "Observed"
	Waiting   Type = "Waiting"
	Paused    Type = "Paused"
	LockTaken Type = "LockTaken"
	// Applied means that a payload was rendered and written to the Secret.
	Applied       Type = "Applied"
	Adopted       Type = "Adopted"
	Scrubbed      Type = "Scrubbed"
	Ready         Type = "Ready"
	TokenExtended Type = "TokenExtended"
	TokenRotated  Type = "TokenRotated"
	TokenDeleted  Type = "TokenDeleted"
	// Retried means that the reconcile must be repeated although no error occurred.
	Retried Type = "Retried"
	Failed  Type = "Failed"
	// Running means that the reconcile has no outcome yet, and outcomeTimeout has not elapsed.
	Running Type = "Running"
	Joined  Type = "Joined"
	Deleted Type = "Deleted"
	// Gap means that events may be missing from the log.
	Gap Type = "Gap"
)

// Change is an input that differs between two snapshots. It has From and To
// only where the values cannot be secret.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (c Change) String() string {
	switch {
	case c.From == "" && c.To == "":
		return c.Field
	case c.From == "":
		return c.Field + ": " + c.To
	case c.To == "":
		return c.Field + ": no longer " + c.From
	default:
		return c.Field + ": " + c.From + " -> " + c.To
	}
}
