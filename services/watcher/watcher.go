// Package watcher holds bootstream's only informers and timers. For each object that has work due it publishes a
// snapshot, and republishes until it observes the result, so correctness does not depend on the broker retaining a
// message.
package watcher

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/internal/platform/leaderelection"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
)

// Options configure a Watcher.
type Options struct {
	// SystemNamespace holds the installation key and the leader's Lease.
	SystemNamespace string
	// Namespace and WatchFilter restrict the configs that are served.
	Namespace   string
	WatchFilter string
	// DisjointFromUpstream states that a running upstream serves other configs.
	DisjointFromUpstream bool
	// UpstreamNamespaces are searched for upstream's Lease, in addition to its default namespace and SystemNamespace.
	UpstreamNamespaces []string

	// MachinePools is upstream's feature gate.
	MachinePools bool
	// WakeOtherPools extends data-revision to pools whose data bootstream does not generate.
	WakeOtherPools bool

	Tokens    token.Settings
	Retention bus.Retention
	Election  leaderelection.Config
	// SyncPeriod is how often every config is re-evaluated from the caches.
	SyncPeriod time.Duration
}

// getLeaseName differs by scope, so that shards in one namespace each have a leader.
func (o *Options) getLeaseName() string {
	if o.Namespace == "" && o.WatchFilter == "" {
		return kube.WatcherLease
	}
	return kube.WatcherLease + "-" + record.Digest([]byte(o.Namespace + "/" + o.WatchFilter))[:8]
}

// Broker is the watcher's side of the event bus.
type Broker interface {
	EnsureStreams(context.Context, bus.Retention) error
	Publish(context.Context, events.Event) error
	GetQueueStates(context.Context) (map[string]bus.QueueState, error)
	FollowOutcomes(context.Context, func(*events.Outcome)) error
}

// Watcher is the watcher service.
type Watcher struct {
	options Options
	config  *rest.Config
	client  kubernetes.Interface
	broker  Broker
	keys    *keyring.Keyring

	kindResolver kindResolver

	// session is nil unless this replica is the leader.
	session atomic.Pointer[leaderSession]
}

// New returns a Watcher, which keeps keys current once it runs.
func New(config *rest.Config, broker Broker, keys *keyring.Keyring, options Options) (*Watcher, error) {
	config = kube.Redialing(config)
	client, err := kubernetes.NewForConfig(config)
	return &Watcher{options: options, config: config, client: client, broker: broker, keys: keys}, err
}

// Run watches, whenever this replica leads, until the context ends.
func (w *Watcher) Run(ctx context.Context) error {
	initMetrics()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { w.watchKey(ctx); return nil })
	group.Go(func() error { return w.runLeaderElection(ctx) })
	return group.Wait()
}

// Ready is a readiness check. A standby replica is ready.
func (w *Watcher) Ready(*http.Request) error {
	session := w.session.Load()
	switch {
	case session == nil && w.options.Election.Enabled:
		return nil
	case session == nil || !session.synced.Load():
		return errors.New("the caches have not synced")
	case !session.streams.isStateKnown():
		return errNotSetUp
	default:
		return nil
	}
}

// CheckStreams is a readiness check that fails while this replica leads and JetStream does not work.
func (w *Watcher) CheckStreams(*http.Request) error {
	if session := w.session.Load(); session != nil {
		return session.streams.getLastError()
	}
	return nil
}

func (w *Watcher) runLeaderElection(ctx context.Context) error {
	lease := types.NamespacedName{Namespace: w.options.SystemNamespace, Name: w.options.getLeaseName()}
	return leaderelection.Run(ctx, w.config, lease, w.options.Election, w.runSessions)
}

// runSessions starts a new leader session, with empty caches, after each etcd restore of the management cluster.
func (w *Watcher) runSessions(ctx context.Context) error {
	for restoredAt := (time.Time{}); ; restoredAt = time.Now() {
		err := w.runSession(ctx, restoredAt)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The session ended because the Lease was lost or the process is stopping.
		} else if !errors.Is(err, errRestored) {
			return err
		}
		klog.FromContext(ctx).Error(err, "Listing all objects again, and checking every token")
	}
}

func (w *Watcher) runSession(ctx context.Context, restoredAt time.Time) error {
	session, err := newLeaderSession(w, restoredAt)
	if err != nil {
		return err
	}
	w.session.Store(session)
	defer w.session.Store(nil)
	leaderGauge.WithLabelValues().Inc()
	defer leaderGauge.WithLabelValues().Dec()
	return session.run(ctx)
}
