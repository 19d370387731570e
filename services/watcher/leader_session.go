package watcher

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/services/watcher/internal/informer"
	"github.com/bootstream/bootstream/services/watcher/internal/scheduler"
)

// leaderSession is the state of one period of leadership. None of it is persisted: the next leader rebuilds it
// from Kubernetes.
type leaderSession struct {
	options      Options
	config       *rest.Config
	broker       Broker
	keys         *keyring.Keyring
	kindResolver *kindResolver

	caches        caches
	id            string
	httpClient    *http.Client
	dynamicClient dynamic.Interface
	streams       *streamMonitor
	// queue holds the trackers to evaluate.
	queue workqueue.TypedInterface[*tracker]
	// spawn runs a function in a goroutine, with a context that ends with the session.
	spawn  func(func(context.Context))
	synced atomic.Bool
	// stop ends the session. restoredAt is when the previous session detected an etcd restore.
	stop              context.CancelCauseFunc
	restoredAt        time.Time
	publishLogLimiter rate.Sometimes

	// mu guards the fields below and every tracker. No I/O is done while it is held.
	mu           sync.Mutex
	trackers     map[events.Ref]*tracker
	dependencies dependencyIndex
	kinds        map[events.Kind]*kindWatch
	scheduler    scheduler.Scheduler[*tracker]
	timeout      adaptiveTimeout
	// reroutedAt is when the streams last failed or recovered. Reconciles that started earlier may be lost, so their
	// outcomes are not awaited.
	reroutedAt time.Time
	// contactedClusters holds the clusters whose workload API server has been used.
	contactedClusters sets.Set[events.Ref]
	// upstreamIsLeader suspends all reconciles.
	upstreamIsLeader bool
	readBuffer       []events.Ref
}

// errRestored ends a session whose caches and last known state are newer than the API server's state.
var errRestored = errors.New("the management cluster's resourceVersions went back, as after an etcd restore")

func newLeaderSession(w *Watcher, restoredAt time.Time) (*leaderSession, error) {
	session := &leaderSession{
		options: w.options, config: w.config, broker: w.broker, keys: w.keys, kindResolver: &w.kindResolver,
		restoredAt: restoredAt, id: rand.Text()[:8],
		streams: newStreamMonitor(w.broker, w.options.Retention), queue: workqueue.NewTyped[*tracker](),
		publishLogLimiter: rate.Sometimes{Interval: 10 * time.Second},
		trackers:          map[events.Ref]*tracker{}, dependencies: newDependencyIndex(), kinds: map[events.Kind]*kindWatch{},
		scheduler: scheduler.New[*tracker](), contactedClusters: sets.New[events.Ref](),
	}
	var err error
	if session.httpClient, err = rest.HTTPClientFor(w.config); err != nil {
		return nil, err
	}
	if session.dynamicClient, err = dynamic.NewForConfigAndClient(w.config, session.httpClient); err != nil {
		return nil, err
	}
	session.caches, err = newCaches(session)
	return session, err
}

func (session *leaderSession) run(ctx context.Context) error {
	ctx, session.stop = context.WithCancelCause(ctx)
	defer session.stop(nil)
	defer session.stopTimers()
	session.spawn = func(f func(context.Context)) { go f(ctx) }
	context.AfterFunc(ctx, session.queue.ShutDown)
	if err := session.broker.FollowOutcomes(ctx, session.handleOutcome); err != nil {
		return err
	}
	if !session.startAndSync(ctx) {
		return context.Cause(ctx)
	}
	klog.FromContext(ctx).Info("Watching", "configs", len(session.caches.configs.informer.ListKeys()))

	for {
		tr, shutdown := session.queue.Get()
		if shutdown || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		session.processItem(tr)
		session.queue.Done(tr)
	}
}

// stopAfterRestore holds mu so that no snapshot is being built when the restored objects enter a cache.
func (session *leaderSession) stopAfterRestore() {
	session.mu.Lock()
	defer session.mu.Unlock()
	session.stop(errRestored)
}

// startAndSync starts the session's goroutines and waits for the caches, the key and the stream state. It returns
// false if ctx ends first.
func (session *leaderSession) startAndSync(ctx context.Context) bool {
	session.spawn(func(ctx context.Context) { session.streams.run(ctx, session.rerouteReconciles) })
	var syncs []cache.DoneChecker
	for _, i := range []*informer.Informer{session.caches.configs.informer, session.caches.clusters.informer, session.caches.secrets.informer, session.caches.configMaps.informer} {
		session.spawn(i.Run)
		syncs = append(syncs, i)
	}
	session.mu.Lock()
	session.startKindWatch(owner.Machine)
	if session.options.MachinePools {
		session.startKindWatch(owner.MachinePool)
	}
	session.mu.Unlock()

	if !session.startUpstreamGuard(ctx) || !cache.WaitFor(ctx, "", syncs...) {
		return false
	}
	session.synced.Store(true)
	// This poll makes no request. The key and the stream state are both available shortly after a first start.
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		_, err := session.keys.Current()
		return err == nil && session.streams.isStateKnown(), nil
	}) == nil
}

func (session *leaderSession) processItem(tr *tracker) {
	session.mu.Lock()
	defer session.mu.Unlock()
	if now := time.Now(); session.trackers[tr.ref] == tr && !tr.queueState.IsQueued() {
		if o, start := session.evaluateTracker(tr, now); start {
			tr.queuedAt = now
			tr.dueSince = getEarliest(tr.dueSince, now)
			session.scheduler.Enqueue(tr, getClusterRef(tr, &o), o.isUrgent())
		}
	}
	session.dispatchReconciles()
}

// trackObject creates the tracker for ref if there is none, and enqueues it. The zero Ref is ignored.
func (session *leaderSession) trackObject(ref events.Ref) {
	if ref == (events.Ref{}) {
		return
	}
	if session.trackers[ref] == nil {
		session.trackers[ref] = &tracker{ref: ref}
	}
	session.queue.Add(session.trackers[ref])
}

func (session *leaderSession) enqueueDependents(ref events.Ref) {
	session.dependencies.forEachDependent(ref, session.queue.Add)
}

func (session *leaderSession) enqueueTrackers(trackers []*tracker) {
	for _, tr := range trackers {
		session.queue.Add(tr)
	}
}

// rerouteReconciles restarts in-flight and failed reconciles on the transport that now works: JetStream or the
// core NATS fallback.
func (session *leaderSession) rerouteReconciles() {
	session.mu.Lock()
	defer session.mu.Unlock()
	session.reroutedAt = time.Now()
	for _, tr := range session.trackers {
		if tr.lastAttempt != nil {
			session.queue.Add(tr)
		}
	}
}

func (session *leaderSession) enqueueAll() {
	for _, tr := range session.trackers {
		session.queue.Add(tr)
	}
}

// enqueueAt replaces the tracker's requeue timer. A zero time cancels it.
func (session *leaderSession) enqueueAt(tr *tracker, when time.Time) {
	if tr.timer != nil {
		tr.timer.Stop()
		tr.timer = nil
	}
	if !when.IsZero() {
		tr.timer = time.AfterFunc(time.Until(when), func() { session.queue.Add(tr) })
	}
}

func (session *leaderSession) stopTimers() {
	session.mu.Lock()
	defer session.mu.Unlock()
	for _, tr := range session.trackers {
		session.enqueueAt(tr, time.Time{})
	}
}

func (session *leaderSession) getProgress(kind events.Kind) *progress {
	for _, p := range []*progress{&session.caches.configs.progress, &session.caches.secrets.progress, &session.caches.configMaps.progress} {
		if p.kind == kind {
			return p
		}
	}
	if k := session.kinds[kind]; k != nil && k.store != nil {
		return &k.store.progress
	}
	return nil
}
