package watcher

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootstream/bootstream/pkg/events"
)

// trackingReader reads the caches for one evaluation. It records each object that it reads, existing or not, so
// that only changes to those objects enqueue the tracker again.
type trackingReader struct {
	session *leaderSession
	reads   []events.Ref
	// pending is true if data that the evaluation needs is not available yet.
	pending bool
}

func (reader *trackingReader) recordRead(ref events.Ref) {
	if !slices.Contains(reader.reads, ref) {
		reader.reads = append(reader.reads, ref)
	}
}

// getTracker returns another object's tracker, or nil. The reader's tracker is enqueued when a reconcile of that
// object finishes.
func (reader *trackingReader) getTracker(ref events.Ref) *tracker {
	reader.recordRead(getReconcilesRef(ref))
	return reader.session.trackers[ref]
}

func getReconcilesRef(ref events.Ref) events.Ref {
	ref.Kind = "passes of " + ref.Kind
	return ref
}

// dependencyIndex maps each object to the trackers that read it. Most objects have one dependent, which is stored
// separately because a set takes ten times the memory.
type dependencyIndex struct {
	first  map[events.Ref]*tracker
	others map[events.Ref]sets.Set[*tracker]
}

func newDependencyIndex() dependencyIndex {
	return dependencyIndex{first: map[events.Ref]*tracker{}, others: map[events.Ref]sets.Set[*tracker]{}}
}

func (index dependencyIndex) hasDependents(ref events.Ref) bool {
	return index.first[ref] != nil || len(index.others[ref]) > 0
}

func (index dependencyIndex) forEachDependent(ref events.Ref, visit func(*tracker)) {
	if tr := index.first[ref]; tr != nil {
		visit(tr)
	}
	for tr := range index.others[ref] {
		visit(tr)
	}
}

// setDependencies replaces the objects that tr depends on with reads.
func (index dependencyIndex) setDependencies(tr *tracker, reads []events.Ref) {
	if slices.Equal(tr.reads, reads) {
		return
	}
	for _, ref := range tr.reads {
		if index.first[ref] == tr {
			delete(index.first, ref)
		} else if index.others[ref].Delete(tr); len(index.others[ref]) == 0 {
			delete(index.others, ref)
		}
	}
	tr.reads = slices.Clone(reads)
	for _, ref := range reads {
		switch {
		case index.first[ref] == nil:
			index.first[ref] = tr
		case index.others[ref] == nil:
			index.others[ref] = sets.New(tr)
		default:
			index.others[ref].Insert(tr)
		}
	}
}
