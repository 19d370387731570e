package checker

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// follower is a stream of any kind.
type follower interface {
	list(context.Context) error
	follow(context.Context)
	catchUp(harness.T)
}

// observation is the last observed version of an object.
type observation struct {
	revision uint64
	deleted  bool
}

// HasObserved reports whether the checker has recorded this version of an object. It
// spares a test of many namespaces the lists that [Checker.WaitConverged] makes.
func (c *Checker) HasObserved(object client.Object) (saw bool) {
	c.withLock(func() { saw = c.sightings[object.GetUID()].revision >= parseRevision(object) })
	return saw
}

// HasObservedDeletion reports whether the checker has recorded an object's deletion.
func (c *Checker) HasObservedDeletion(object client.Object) (saw bool) {
	c.withLock(func() { saw = c.sightings[object.GetUID()].deleted })
	return saw
}

// stream records every change to one kind of object O, as states S. An informer
// would not do: it hides which changes it missed, and backs off for long.
type stream[O client.Object, S any] struct {
	*Checker
	server    *harness.APIServer
	namespace string
	emptyList client.ObjectList
	// read keeps what the rules need. It is called without the lock.
	read func(context.Context, O) S
	// file puts a new object into its history.
	file func(O, *lifecycle[S])

	// The checker's lock guards these.
	position uint64
	living   map[types.UID]*lifecycle[S]
}

func (s *stream[O, S]) newList() client.ObjectList {
	return s.emptyList.DeepCopyObject().(client.ObjectList) //nolint:forcetypeassert // A copy has its original's type.
}

func (s *stream[O, S]) follow(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.watch(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			_ = s.list(ctx) // If this fails, the next watch asks for it again.
		} else {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (s *stream[O, S]) watch(ctx context.Context) error {
	from := &metav1.ListOptions{ResourceVersion: strconv.FormatUint(s.position, 10), AllowWatchBookmarks: true}
	changes, err := s.server.Client.Watch(ctx, s.newList(), &client.ListOptions{Namespace: s.namespace, Raw: from})
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		object, ok := change.Object.(O)
		if !ok {
			return apierrors.FromObject(change.Object)
		}
		now := revisionRange{earliest: parseRevision(object), latest: parseRevision(object), seen: time.Now()}
		if change.Type == watch.Added || change.Type == watch.Modified {
			s.record(ctx, object, now)
		}
		s.withLock(func() {
			if s.position = now.latest; change.Type == watch.Deleted {
				s.recordDeletion(object.GetUID(), now)
			}
		})
	}
	return nil
}

// list finds what has changed since the stream's position, though not exactly when.
func (s *stream[O, S]) list(ctx context.Context) error {
	objects, revision, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	missed := revisionRange{earliest: s.position, latest: revision, seen: time.Now()}
	s.withLock(func() {
		for uid := range s.living {
			if _, ok := objects[uid]; !ok {
				s.recordDeletion(uid, missed)
			}
		}
	})
	for _, object := range objects {
		if missed.latest = parseRevision(object); missed.latest > s.position {
			s.record(ctx, object, missed)
		}
	}
	s.withLock(func() { s.position, s.relistedAt = revision, time.Now() })
	return nil
}

func (s *stream[O, S]) fetch(ctx context.Context) (map[types.UID]O, uint64, error) {
	list, objects := s.newList(), map[types.UID]O{}
	if err := s.server.Client.List(ctx, list, client.InNamespace(s.namespace)); err != nil {
		return nil, 0, err
	}
	return objects, parseRevision(list), meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.(O); ok {
			objects[object.GetUID()] = object
		}
		return nil
	})
}

func (s *stream[O, S]) record(ctx context.Context, object O, when revisionRange) {
	state := s.read(ctx, object)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sightings[object.GetUID()] = observation{revision: when.latest}
	l, known := s.living[object.GetUID()]
	if !known {
		l = &lifecycle[S]{name: object.GetName(), uid: object.GetUID(), end: never}
		s.living[l.uid] = l
	}
	if l.versions = append(l.versions, version[S]{when, state}); !known {
		s.file(object, l)
	}
}

func (s *stream[O, S]) recordDeletion(uid types.UID, when revisionRange) {
	if l := s.living[uid]; l != nil {
		l.end, s.sightings[uid] = when, observation{revision: when.latest, deleted: true}
		delete(s.living, uid)
	}
}

// catchUp waits until the stream has recorded all that a list shows now.
func (s *stream[O, S]) catchUp(t harness.T) {
	t.Helper()
	var deleted map[types.UID]*lifecycle[S]
	var newest uint64
	s.withLock(func() { deleted = maps.Clone(s.living) })
	harness.WaitUntil(t, "a list", func() error {
		objects, _, err := s.fetch(context.Background())
		for uid, object := range objects {
			delete(deleted, uid)
			newest = max(newest, parseRevision(object))
		}
		return err
	})
	harness.WaitUntil(t, "the checker to catch up", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(deleted, func(_ types.UID, l *lifecycle[S]) bool { return !l.exists() })
		if s.position < newest || len(deleted) > 0 {
			return fmt.Errorf("its %T is at %d of %d, and lacks %d deletions", s.emptyList, s.position, newest, len(deleted))
		}
		return nil
	})
}

func parseRevision(object interface{ GetResourceVersion() string }) uint64 {
	revision, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return revision
}
