package watcher

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/services/watcher/internal/informer"
)

const (
	// maxKindRetryDelay is the longest wait before a kind that cannot be watched is tried again.
	maxKindRetryDelay = 4 * time.Second
	// kindGracePeriod is how long a possibly transient watch error is omitted from conditions.
	kindGracePeriod = 30 * time.Second
)

// kindWatch is the watch of an owner's or a control plane's kind, started on the first reference to that kind. Its
// dependents wait until store or errorMessage is set.
type kindWatch struct {
	store    *store[cachedOwner]
	resource schema.GroupVersionResource
	// errorMessage names the CRD to install or the permission to grant.
	errorMessage string

	everWatched  bool
	failingSince time.Time
}

// getKindName returns a name unique to gk. It differs from every internal events.Kind, which has no dot or has a space.
func getKindName(gk schema.GroupKind) events.Kind {
	if !strings.Contains(gk.Group, ".") || strings.Contains(gk.Kind, ".") {
		// No such kind is watched, and gk.String() may equal the name of another kind.
		return events.Kind(fmt.Sprintf("invalid kind %q %q", gk.Kind, gk.Group))
	}
	return events.Kind(gk.String())
}

// getKindWatch returns the watch of a kind. All namespaces share it, so the version in
// a reference is ignored: the first tenant to name a kind must not choose its version for the other tenants.
func (reader *trackingReader) getKindWatch(gvk schema.GroupVersionKind) *kindWatch {
	name := getKindName(gvk.GroupKind())
	watch := reader.session.kinds[name]
	if watch == nil {
		if err := owner.ValidateKind(gvk.GroupKind()); err != nil {
			return &kindWatch{errorMessage: err.Error()}
		}
		if gvk.GroupKind() == owner.MachinePool.GroupKind() && !reader.session.options.MachinePools {
			return &kindWatch{errorMessage: "MachinePools are not watched without --feature-gates=MachinePool=true"}
		}
		watch = reader.session.startKindWatch(gvk.GroupKind().WithVersion(""))
	}
	if watch.store == nil {
		reader.recordRead(events.Ref{Kind: name})
		reader.pending = reader.pending || watch.errorMessage == ""
	}
	return watch
}

func (session *leaderSession) startKindWatch(gvk schema.GroupVersionKind) *kindWatch {
	watch := &kindWatch{}
	session.kinds[getKindName(gvk.GroupKind())] = watch
	session.spawn(func(ctx context.Context) { session.watchKindWithRetry(ctx, gvk, watch) })
	return watch
}

// watchKindWithRetry watches a kind, and retries after an error for as long as the kind has dependents.
func (session *leaderSession) watchKindWithRetry(ctx context.Context, gvk schema.GroupVersionKind, watch *kindWatch) {
	notBefore := time.Now()
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, maxKindRetryDelay) {
		resource, catalogExpired, err := session.resolveResource(ctx, gvk, notBefore)
		if err == nil {
			err = session.watchKind(ctx, gvk, resource, watch)
		}
		if ctx.Err() != nil || !session.recordWatchError(ctx, gvk, watch, err) {
			return
		}
		if errors.Is(err, errNotServed) {
			notBefore = time.Now()
		} else if _, failed := errors.AsType[*kube.RequestError](err); failed {
			// No CRD changes when a group's discovery recovers.
			notBefore = time.Now().Add(-pollingCatalogTTL)
		}
		// Until the catalog expires, resolving again makes no request, and the iteration only checks whether the kind
		// still has dependents.
		select {
		case <-ctx.Done():
			return
		case <-catalogExpired:
		case <-time.After(delay):
		}
		if errors.Is(err, errWatchForbidden) && !isCoreKind(gvk) && session.kindResolver.waitForRetry(ctx) != nil {
			return
		}
	}
}

// recordWatchError reports err to the kind's dependents, and returns whether to retry the watch.
func (session *leaderSession) recordWatchError(ctx context.Context, gvk schema.GroupVersionKind, watch *kindWatch, err error) bool {
	session.mu.Lock()
	defer session.mu.Unlock()
	kindRef := events.Ref{Kind: getKindName(gvk.GroupKind())}
	wasWatched := watch.store != nil
	if watch.failingSince.IsZero() {
		klog.FromContext(ctx).Error(err, "Cannot watch a kind", "kind", gvk.GroupKind())
		watch.store = nil
		watch.failingSince = time.Now()
	}
	// An API server that is starting may return 403 or 404 for a kind that it served before. That must not make every
	// config unready.
	var failedRequest *kube.RequestError
	isTransient := (watch.everWatched || isCoreKind(gvk) || errors.As(err, &failedRequest)) && time.Since(watch.failingSince) < kindGracePeriod
	if !isTransient && watch.errorMessage != err.Error() {
		watch.errorMessage = err.Error()
		session.enqueueDependents(kindRef)
	}

	if wasWatched {
		// While a kind is watched, trackers depend on its objects and not on the kind, so the index cannot find them.
		session.enqueueAll()
	}
	if isTransient || isCoreKind(gvk) || session.dependencies.hasDependents(kindRef) {
		return true
	}
	delete(session.kinds, kindRef.Kind)
	return false
}

// isCoreKind is true of the kinds that are watched whether or not a config names them.
func isCoreKind(gvk schema.GroupVersionKind) bool {
	return gvk == owner.Machine || gvk == owner.MachinePool
}

// watchKind runs an informer until the kind is no longer served or allowed, and returns the cause.
func (session *leaderSession) watchKind(ctx context.Context, gvk schema.GroupVersionKind, resource schema.GroupVersionResource, watch *kindWatch) error {
	// An informer that may list but not watch would sync, and fail a moment later.
	if err := session.probeWatch(ctx, resource); err != nil {
		return describeWatchError(resource, err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	name := getKindName(gvk.GroupKind())
	getTrackedRef := func(e *entry[cachedOwner]) events.Ref {
		if needsDataTracking(&e.value.Owner) {
			return events.Ref{Kind: name, Namespace: e.namespace, Name: e.name}
		}
		return events.Ref{}
	}
	s, err := newStore(session, storeSpec[*unstructured.Unstructured, cachedOwner]{
		kind: name, compact: compactOwner, isEqual: isEqual[cachedOwner], getGroup: getMachineGroup,
		source:        informer.NewSource(session.dynamicClient.Resource(resource).Namespace(session.options.Namespace), &unstructured.Unstructured{}),
		getTrackedRef: getTrackedRef,
	})
	if err != nil {
		return err
	}
	s.informer.OnError = func(ctx context.Context, r *cache.Reflector, err error) {
		if !cache.IsDone(s.informer) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			stop(describeWatchError(resource, err))
			return
		}
		cache.DefaultWatchErrorHandler(ctx, r, err)
	}
	go s.informer.Run(ctx)

	if cache.WaitFor(ctx, "", s.informer) {
		session.mu.Lock()
		*watch = kindWatch{store: s, resource: resource, everWatched: true}
		session.enqueueDependents(events.Ref{Kind: name})
		for _, object := range s.informer.List() {
			session.trackObject(getTrackedRef(asEntry[cachedOwner](object)))
		}
		session.mu.Unlock()
	}
	<-ctx.Done()
	return context.Cause(ctx)
}
