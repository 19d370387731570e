package informer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// After an etcd restore, an API server accepts a watch from a resourceVersion
// that it has yet to reach, and sends nothing until it has. A restore stops the
// API servers, so an informer checks its position after a watch that ended early.

// errPositionUnconfirmed makes the informer list again.
var errPositionUnconfirmed = errors.New("the API server does not confirm the watch's last event")

// position is how far an informer has followed the API server. Only its reflector's goroutine uses it.
type position struct {
	// resourceVersion is that of the last list or event.
	resourceVersion string
	// lastChange is the object that changed last, if there is one.
	lastChange objectChange
	// watchTimeout is when the server is due to end the current watch.
	watchTimeout time.Time
	// unconfirmed is true from an early end of a watch until the position is confirmed.
	unconfirmed bool
}

type objectChange struct {
	namespace, name string
	// resourceVersion is empty for a deletion.
	resourceVersion string
}

// advance records a watch event, or one object of a list.
func (p *position) advance(object any, deleted bool) {
	accessor, err := meta.Accessor(object)
	if err != nil || record.IsOlder(accessor.GetResourceVersion(), p.resourceVersion) {
		return
	}
	p.resourceVersion = accessor.GetResourceVersion()
	p.lastChange = objectChange{namespace: accessor.GetNamespace(), name: accessor.GetName()}
	if !deleted {
		p.lastChange.resourceVersion = p.resourceVersion
	}
}

// newListWatch wraps the informer's source with the position check.
func (i *Informer) newListWatch() cache.ListerWatcher {
	source := cache.ToListerWatcherWithContext(i.source.ListerWatcher)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			i.position.watchTimeout = time.Time{}
			if cache.IsDone(i) {
				// A restored server would reject the last resourceVersion, and a stale list would look like a restore.
				options.ResourceVersion = ""
			}
			return source.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				options.ResourceVersion = ""
			} else if i.position.unconfirmed || time.Now().Before(i.position.watchTimeout) {
				err := i.position.confirm(ctx, source, options.ResourceVersion)
				if i.position.unconfirmed = err != nil; err != nil {
					return nil, err
				}
			}
			i.position.watchTimeout = time.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)
			return source.WatchWithContext(ctx, options)
		},
	}
}

// confirm returns nil if the server has reached resumeVersion and has the last change. The revision alone is not
// enough, because new writes soon advance it past the lost ones.
func (p *position) confirm(ctx context.Context, source cache.ListerWithContext, resumeVersion string) error {
	options := metav1.ListOptions{}
	kube.Named(cmp.Or(p.lastChange.name, "-"))(&options)
	list, err := source.ListWithContext(ctx, options)
	if err != nil {
		return err
	}
	listMeta, err := meta.ListAccessor(list)
	if err != nil {
		return err
	}
	var current string
	err = meta.EachListItem(list, func(item runtime.Object) error {
		object, err := meta.Accessor(item)
		if err == nil && object.GetNamespace() == p.lastChange.namespace && object.GetName() == p.lastChange.name {
			current = object.GetResourceVersion()
		}
		return err
	})
	if err == nil && (current != p.lastChange.resourceVersion || record.IsOlder(listMeta.GetResourceVersion(), resumeVersion)) {
		return errPositionUnconfirmed
	}
	return err
}

// isRolledBack reports whether after, from a new list, is an earlier version of the cached object before.
func isRolledBack(before, after any) bool {
	cached, cachedErr := meta.Accessor(before)
	listed, listedErr := meta.Accessor(after)
	return cachedErr == nil && listedErr == nil && record.IsOlder(listed.GetResourceVersion(), cached.GetResourceVersion())
}
