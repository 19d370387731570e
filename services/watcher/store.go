package watcher

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/services/watcher/internal/informer"
)

// entry is the cached form of an object: only the fields that can affect a result. It is immutable, so snapshots
// can share it.
type entry[T any] struct {
	namespace, name string
	version         snapshot.Version
	value           T
}

// GetObjectMeta lets an informer compute the entry's key without storing an ObjectMeta.
func (e *entry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name, ResourceVersion: e.version.ResourceVersion}
}

// progress is the latest resourceVersion whose change a store has handled. leaderSession.mu guards it.
type progress struct {
	kind            events.Kind
	resourceVersion string
}

// store is an informer of entries.
type store[T any] struct {
	progress
	informer *informer.Informer
}

// storeSpec describes a store of objects O, kept as T.
type storeSpec[O metav1.Object, T any] struct {
	kind    events.Kind
	source  informer.Source
	compact func(O) T
	// isEqual, if set, reports that a change cannot affect any result.
	isEqual func(a, b T) bool
	// getTrackedRef, if set, returns the object to track because of the entry, or the zero Ref.
	getTrackedRef func(*entry[T]) events.Ref
	// getGroup, if set, returns the group under which the entry is indexed, or the zero Ref.
	getGroup func(*entry[T]) events.Ref
}

const groupIndex = "group"

func (spec *storeSpec[O, T]) getGroupRef(e *entry[T]) events.Ref {
	if e == nil || spec.getGroup == nil {
		return events.Ref{}
	}
	return spec.getGroup(e)
}

func newStore[O metav1.Object, T any](session *leaderSession, spec storeSpec[O, T]) (*store[T], error) {
	s := &store[T]{kind: spec.kind}
	s.informer = informer.New(spec.source, func(before, after any) {
		session.mu.Lock()
		defer session.mu.Unlock()
		spec.handleChange(session, &s.progress, asEntry[T](before), asEntry[T](after))
	})
	s.informer.OnRestore = session.stopAfterRestore
	s.informer.Transform = func(object any) (any, error) {
		if o, ok := object.(O); ok {
			e := &entry[T]{namespace: o.GetNamespace(), name: o.GetName(), version: snapshot.GetVersion(o), value: spec.compact(o)}
			internStrings(&e.namespace)
			return e, nil
		}
		return object, nil
	}
	return s, s.informer.AddIndexers(cache.Indexers{groupIndex: func(object any) ([]string, error) {
		if group := spec.getGroupRef(asEntry[T](object)); group != (events.Ref{}) {
			return []string{getIndexKey(group)}, nil
		}
		return nil, nil
	}})
}

// handleChange enqueues the trackers that depend on a changed object. before is nil for a creation, and after for
// a deletion.
func (spec *storeSpec[O, T]) handleChange(session *leaderSession, p *progress, before, after *entry[T]) {
	latest := cmp.Or(after, before)
	if latest == nil {
		return
	}
	if !record.IsOlder(latest.version.ResourceVersion, p.resourceVersion) {
		p.resourceVersion = latest.version.ResourceVersion
	}
	if before != nil && after != nil && spec.isEqual != nil && spec.isEqual(before.value, after.value) {
		return
	}
	session.enqueueDependents(p.newRef(latest.namespace, latest.name))
	session.enqueueDependents(spec.getGroupRef(before))
	session.enqueueDependents(spec.getGroupRef(after))
	if after != nil && spec.getTrackedRef != nil {
		session.trackObject(spec.getTrackedRef(after))
	}
}

func (p *progress) newRef(namespace, name string) events.Ref {
	return events.Ref{Kind: p.kind, Namespace: namespace, Name: name}
}

// getEntry returns the cached object, or nil, and records it as a dependency in reader.
func (s *store[T]) getEntry(reader *trackingReader, namespace, name string) *entry[T] {
	reader.recordRead(s.newRef(namespace, name))
	object, _, _ := s.informer.GetByKey(namespace + "/" + name)
	return asEntry[T](object)
}

// listGroup returns the entries of group sorted by name, and records group as a dependency in reader.
func (s *store[T]) listGroup(reader *trackingReader, group events.Ref) []*entry[T] {
	reader.recordRead(group)
	objects, _ := s.informer.ByIndex(groupIndex, getIndexKey(group))
	entries := make([]*entry[T], len(objects))
	for i, object := range objects {
		entries[i] = asEntry[T](object)
	}
	slices.SortFunc(entries, func(a, b *entry[T]) int { return cmp.Compare(a.name, b.name) })
	return entries
}

func getIndexKey(ref events.Ref) string {
	return string(ref.Kind) + "/" + ref.Namespace + "/" + ref.Name
}

func asEntry[T any](object any) *entry[T] {
	e, _ := object.(*entry[T])
	return e
}

// getVersion returns the zero Version for a nil entry.
func (e *entry[T]) getVersion() snapshot.Version {
	if e == nil {
		return snapshot.Version{}
	}
	return e.version
}
