package events

// Note logs a milestone in a config's lifecycle that requires no work, and so has no reconcile of its own. Its Reconcile
// has the Number of the preceding reconcile.
type Note struct {
	Reconcile Reconcile `json:"pass"`
	Milestone Milestone `json:"milestone"`
}

// Milestone is the lifecycle event that a Note records.
type Milestone string

// The milestones, in the order in which they usually occur.
const (
	NodeJoined    Milestone = "NodeJoined"
	OwnerDeleted  Milestone = "OwnerDeleted"
	ConfigDeleted Milestone = "ConfigDeleted"
)

// NotePrefix starts the subjects of notes.
const NotePrefix = "bootstream.log.note"

// GetReconcile implements Event.
func (e *Note) GetReconcile() *Reconcile { return &e.Reconcile }
func (e *Note) subject() string          { return e.Reconcile.subject(NotePrefix) }
