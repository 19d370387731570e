package schedules_test

import (
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// limits keeps schedules out of the races that bootstream is known to lose, and
// that docs/architecture.md states. The checker makes no such allowance. The
// schedule's lock guards the maps, which go by a config's name.
type limits struct {
	// creating counts the writers that are past their last live read before creating the Secret, or may be.
	creating         map[string]int
	deleted, revoked map[string]bool
}

func newLimits() limits {
	return limits{creating: map[string]int{}, deleted: map[string]bool{}, revoked: map[string]bool{}}
}

func (w *worker) countCreating(n int) (undo func()) {
	if !w.creates {
		return func() {}
	}
	w.withLock(func() { w.creating[w.Ref.Name] += n })
	return func() { w.withLock(func() { w.creating[w.Ref.Name] -= n }) }
}

// mayDeleteSecret spares a Secret that a second writer is about to create. A
// create has no precondition, so nothing could stop it from bringing older data.
func (s *schedule) mayDeleteSecret(name string) (may bool) {
	s.withLock(func() {
		may = s.creating[name] == 0
		s.deleted[name] = s.deleted[name] || may
	})
	return may
}

// mayRevoke spares a token that no persistent state records yet: one that was restored
// from an expiry a moment ago, or whose Secret could be deleted without a trace.
func (s *schedule) mayRevoke(n *harness.Node, data, token *corev1.Secret) bool {
	if record.Parse(data.Annotations).Token.UID != token.UID || !conditions.HasData(&n.Refresh().Status) {
		return false
	}
	s.withLock(func() { s.revoked[data.Name] = true })
	return true
}

// mayHaveLostAllState reports whether both a config's Secret and its token may be gone.
// A first write plan that is under five seconds old would then make them again without
// a live read. Schedules pack such losses into less time than that, so the write plan is
// delivered as an older one would be.
func (s *schedule) mayHaveLostAllState(name string) (gone bool) {
	s.withLock(func() { gone = s.deleted[name] && (s.revoked[name] || s.ttl == shortTTL) })
	return gone
}

// allowRollback covers a write that took effect and was sent again, to a Secret that is
// deleted by the time that its writer looks. Nothing shows that it had named the token.
func (w *worker) allowRollback(r *http.Request) {
	if w.sentTwice && getCallName(r) == "delete tokens" && w.require(func() bool { return w.deleted[w.Ref.Name] }) == nil {
		_, id, _ := strings.Cut(r.URL.Path, "bootstrap-token-")
		w.checker.ExpectRevocation(id)
	}
}
