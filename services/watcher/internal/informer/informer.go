// Package informer caches the objects of one Kubernetes resource, reports each
// change, and detects an etcd restore of the API server.
package informer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/bootstream/bootstream/internal/model/record"
)

var (
	// listBackoff is reset after each watch that lasts at least minWatchDuration.
	listBackoff = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 30 * time.Second}
	// throttledBackoff is added to the delay that the server requests.
	throttledBackoff = wait.Backoff{Duration: time.Second, Jitter: 1}
)

// minWatchDuration keeps watches that always close immediately from causing one list per second.
const minWatchDuration = time.Second

// Source is where an informer's objects come from.
type Source struct {
	cache.ListerWatcher
	Example runtime.Object
	// ResyncPeriod, if set, is how often onChange is called for every cached object.
	ResyncPeriod time.Duration
}

// Lister is a typed, dynamic or metadata client for lists L.
type Lister[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// NewSource returns a Source that applies modifiers to the options of each list and watch.
func NewSource[L runtime.Object](client Lister[L], example runtime.Object, modifiers ...func(*metav1.ListOptions)) Source {
	applyModifiers := func(options metav1.ListOptions) metav1.ListOptions {
		for _, modify := range modifiers {
			modify(&options)
		}
		return options
	}
	return Source{Example: example, ListerWatcher: &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, applyModifiers(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, applyModifiers(options))
		},
	}}
}

// Informer is client-go's reflector and indexer, without its SharedInformer. The backoff of a SharedInformer is
// not configurable, and doubles with every list that follows an API server restart, even a successful one: after a
// few restarts its cache is stale for a minute.
type Informer struct {
	cache.Indexer
	source Source
	// Transform converts an object to its cached form. It must return an already converted object unchanged.
	Transform cache.TransformFunc
	// onChange receives a nil before for a creation, and a nil after for a deletion.
	onChange func(before, after any)
	OnError  cache.WatchErrorHandlerWithContext
	// synced is closed once the first list has been passed to onChange.
	synced chan struct{}
	// listedAt is the time of the latest list.
	listedAt time.Time
	position position
	// OnRestore is called before onChange for a list that shows that the server has lost writes.
	OnRestore func()
}

// New returns an Informer that calls onChange for each change once Run is called.
func New(source Source, onChange func(before, after any)) *Informer {
	return &Informer{
		Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}), source: source, onChange: onChange,
		Transform: func(object any) (any, error) { return object, nil },
		OnError:   cache.DefaultWatchErrorHandler, synced: make(chan struct{}), OnRestore: func() {},
	}
}

// Run lists and watches until ctx is done.
func (i *Informer) Run(ctx context.Context) {
	reflector := cache.NewReflectorWithOptions(i.newListWatch(), i.source.Example, i, cache.ReflectorOptions{ResyncPeriod: i.source.ResyncPeriod, Backoff: new(throttledBackoff)})
	for backoff := listBackoff; ctx.Err() == nil; {
		err := reflector.ListAndWatchWithContext(ctx)
		if errors.Is(err, errPositionUnconfirmed) {
			err = nil
		}
		if err == nil && time.Since(i.listedAt) >= minWatchDuration {
			backoff = listBackoff
		} else if err != nil && ctx.Err() == nil {
			i.OnError(ctx, reflector, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
}

// Name returns the type of the cached objects. With Done, it implements cache.DoneChecker.
func (i *Informer) Name() string { return fmt.Sprintf("%T", i.source.Example) }

// Done is closed once the first list has been passed to onChange.
func (i *Informer) Done() <-chan struct{} { return i.synced }

// The methods below implement the reflector's store.

// Transformer returns Transform.
func (i *Informer) Transformer() cache.TransformFunc { return i.Transform }

// Add caches a created object.
func (i *Informer) Add(object any) error { return i.Update(object) }

// Update caches an object and calls onChange.
func (i *Informer) Update(object any) error {
	i.position.advance(object, false)
	after, transformErr := i.Transform(object)
	before, _, getErr := i.Get(after)
	defer i.onChange(before, after)
	return errors.Join(transformErr, getErr, i.Indexer.Update(after))
}

// Delete removes an object from the cache and calls onChange.
func (i *Informer) Delete(object any) error {
	i.position.advance(object, true)
	last, err := i.Transform(object)
	defer i.onChange(last, nil)
	return errors.Join(err, i.Indexer.Delete(last))
}

// Replace replaces the cache with a list, and calls onChange for each listed or removed object.
func (i *Informer) Replace(objects []any, resourceVersion string) (err error) {
	previousObjects := i.List()
	previousVersions := make([]any, len(objects))
	restored := record.IsOlder(resourceVersion, i.position.resourceVersion)
	i.position = position{watchTimeout: i.position.watchTimeout}
	for index := range objects {
		if objects[index], err = i.Transform(objects[index]); err != nil {
			return err
		}
		previousVersions[index], _, _ = i.Get(objects[index]) // Get fails only for an object that Indexer.Replace rejects too.
		restored = restored || isRolledBack(previousVersions[index], objects[index])
		i.position.advance(objects[index], false)
	}
	i.position.resourceVersion = resourceVersion
	if restored {
		i.OnRestore()
	}
	if err := i.Indexer.Replace(objects, resourceVersion); err != nil {
		return err
	}
	for _, object := range previousObjects {
		if _, exists, _ := i.Get(object); !exists {
			i.onChange(object, nil)
		}
	}
	for index, object := range objects {
		i.onChange(previousVersions[index], object)
	}
	if i.listedAt = time.Now(); !cache.IsDone(i) {
		close(i.synced)
	}
	return nil
}

// Resync calls onChange for every cached object.
func (i *Informer) Resync() error {
	for _, object := range i.List() {
		i.onChange(object, object)
	}
	return nil
}
