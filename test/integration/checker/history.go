package checker

import (
	"iter"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// revisionRange orders a change among all others on the same API server, whose
// resourceVersions are the revisions of one etcd.
type revisionRange struct {
	// The two differ for a change that was missed, and found by a later list.
	earliest, latest uint64
	seen             time.Time
}

// never is the end of an object that still exists.
var never = revisionRange{earliest: math.MaxUint64, latest: math.MaxUint64, seen: time.Unix(1<<40, 0)}

// before reports whether m is certain to have come first.
func (m revisionRange) before(other revisionRange) bool { return m.latest < other.earliest }

func (m revisionRange) exact() bool { return m.earliest == m.latest }

// version is an object as a change left it.
type version[S any] struct {
	revisionRange
	state S
}

// lifecycle is one object from its creation on. It has at least one version.
type lifecycle[S any] struct {
	name     string
	uid      types.UID
	versions []version[S]
	end      revisionRange
}

func (l *lifecycle[S]) start() revisionRange { return l.versions[0].revisionRange }
func (l *lifecycle[S]) last() S              { return l.versions[len(l.versions)-1].state }
func (l *lifecycle[S]) exists() bool         { return l != nil && l.end == never }

// first returns the first revision whose state satisfies predicate, or never.
func (l *lifecycle[S]) first(predicate func(S) bool) revisionRange {
	if l != nil {
		for _, v := range l.versions {
			if predicate(v.state) {
				return v.revisionRange
			}
		}
	}
	return never
}

// next returns when version i was replaced or deleted.
func (l *lifecycle[S]) next(i int) revisionRange {
	if i+1 < len(l.versions) {
		return l.versions[i+1].revisionRange
	}
	return l.end
}

// periods returns the times during which the state satisfied predicate.
func (l *lifecycle[S]) periods(predicate func(S) bool) (periods []period) {
	for i, v := range l.versions {
		if predicate(v.state) {
			periods = append(periods, period{start: v.seen, end: l.next(i).seen})
		}
	}
	return periods
}

// history holds, for each name, the objects that have had it, oldest first.
type history[S any] map[string][]*lifecycle[S]

// current returns nil if no object has the name now.
func (h history[S]) current(name string) *lifecycle[S] {
	if lifecycles := h[name]; len(lifecycles) > 0 && lifecycles[len(lifecycles)-1].exists() {
		return lifecycles[len(lifecycles)-1]
	}
	return nil
}

func (h history[S]) all() iter.Seq[*lifecycle[S]] {
	return func(yield func(*lifecycle[S]) bool) {
		for _, lifecycles := range h {
			for _, l := range lifecycles {
				if !yield(l) {
					return
				}
			}
		}
	}
}

func (h history[S]) add(l *lifecycle[S]) { h[l.name] = append(h[l.name], l) }
