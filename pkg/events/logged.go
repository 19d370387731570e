package events

import "time"

// Logged is one message of the log. Exactly one of its last four fields is set.
type Logged struct {
	Sequence uint64
	Stored   time.Time

	Observed *Observed
	Outcome  *Outcome
	Note     *Note
	// Unreadable is why the message cannot be decrypted or decoded.
	Unreadable error
}

// GetReconcile returns nil for a message that cannot be decrypted or decoded.
func (l *Logged) GetReconcile() *Reconcile {
	switch {
	case l.Observed != nil:
		return &l.Observed.Reconcile
	case l.Outcome != nil:
		return &l.Outcome.Reconcile
	case l.Note != nil:
		return &l.Note.Reconcile
	}
	return nil
}
