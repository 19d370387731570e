package watcher

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/internal/platform/telemetry"
	"github.com/bootstream/bootstream/services/watcher/internal/informer"
)

var upstreamLeadingGauge = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
	Name: "bootstream_upstream_leading",
	Help: "1 while bootstream writes nothing because the kubeadm bootstrap provider holds its leader lease.",
})

const (
	// upstreamRetryPeriod is the time between reads of a Lease whose state is unknown.
	upstreamRetryPeriod = 2 * time.Second
	// forbiddenTimeout is how long work waits on 403s that the authorizer does not confirm.
	forbiddenTimeout = 30 * time.Second
)

// upstreamGuard suspends every reconcile while upstream leads: two providers
// on the same configs would overwrite each other's Secrets.
type upstreamGuard struct {
	session *leaderSession
	client  *kube.LeaseClient
	// held has, by namespace, each Lease that was held when last read. leaderSession.mu guards it.
	held map[string]*heldLease
}

type heldLease struct {
	expiryTimer *time.Timer
	logLimiter  rate.Sometimes
}

// startUpstreamGuard starts the guard. It reports whether it read the Leases before the context ended.
func (session *leaderSession) startUpstreamGuard(ctx context.Context) bool {
	if session.options.DisjointFromUpstream {
		return true
	}
	client, err := kube.NewLeaseClient(session.config, 0)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot create the Lease client")
		return false
	}
	guard := &upstreamGuard{session: session, client: client, held: map[string]*heldLease{}}
	context.AfterFunc(ctx, guard.stop)
	var namespaces sync.WaitGroup
	for _, namespace := range kube.ResolveUpstreamNamespaces(session.options.SystemNamespace, session.options.UpstreamNamespaces) {
		namespaces.Go(func() { guard.watchNamespace(ctx, namespace) })
	}
	namespaces.Wait()
	return ctx.Err() == nil
}

// watchNamespace returns once the namespace's Lease is known, or is known to be unreadable.
// The informer keeps retrying in that case, so a permission that is granted later takes effect.
func (g *upstreamGuard) watchNamespace(ctx context.Context, namespace string) {
	log := klog.FromContext(ctx).WithValues("Lease", klog.KRef(namespace, kube.UpstreamLease))
	leases := informer.New(informer.NewSource(g.client.Leases(namespace), &coordinationv1.Lease{}, kube.Named(kube.UpstreamLease)), func(_, after any) {
		lease, _ := after.(*coordinationv1.Lease)
		g.session.mu.Lock()
		defer g.session.mu.Unlock()
		g.setLease(ctx, namespace, lease)
	})
	forbidden := make(chan struct{}, 1)
	leases.OnError = func(ctx context.Context, reflector *cache.Reflector, err error) {
		if !apierrors.IsForbidden(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
			return
		}
		select {
		case forbidden <- struct{}{}:
		default:
		}
	}
	g.session.spawn(leases.Run)

	// Once configs can be listed, the roles of a new installation are in force.
	cache.WaitFor(ctx, "", g.session.caches.configs.informer)
	for deadline := time.Now().Add(forbiddenTimeout); ; {
		select {
		case <-ctx.Done():
			return
		case <-leases.Done():
			return
		case <-forbidden:
		}
		if g.client.IsUpstreamLeaseDenied(ctx, namespace) || time.Now().After(deadline) {
			log.Info("May not list Leases in this namespace, so cannot tell whether the kubeadm bootstrap provider is running there")
			return
		}
		log.Info("Listing the Lease was forbidden although RBAC does not deny it; retrying before any write")
	}
}

// setLease records a Lease, which is nil if it does not exist. The caller holds leaderSession.mu.
func (g *upstreamGuard) setLease(ctx context.Context, namespace string, lease *coordinationv1.Lease) {
	if ctx.Err() != nil {
		return
	}
	if previous := g.held[namespace]; previous != nil {
		previous.expiryTimer.Stop()
		delete(g.held, namespace)
	}
	if lease != nil && kube.IsHeld(lease) {
		held := &heldLease{logLimiter: rate.Sometimes{Interval: 30 * time.Second}}
		held.expiryTimer = time.AfterFunc(time.Until(kube.GetLeaseExpiry(lease)), func() { g.confirmExpiry(ctx, namespace, held) })
		g.held[namespace] = held
	}

	session := g.session
	if session.upstreamIsLeader == (len(g.held) > 0) {
		return
	}
	if session.upstreamIsLeader = len(g.held) > 0; session.upstreamIsLeader {
		upstreamLeadingGauge.Set(1)
		klog.FromContext(ctx).Error(nil, "Writing nothing while the kubeadm bootstrap provider is running: "+
			"stop it, or pass --disjoint-from-upstream if the two serve different configs", "Lease", klog.KObj(lease))
		return
	}
	upstreamLeadingGauge.Set(0)
	klog.FromContext(ctx).Info("The kubeadm bootstrap provider has stopped; taking over")
	session.enqueueAll()
}

// confirmExpiry reads the Lease before the takeover: a watch that fails also delivers no renewals.
func (g *upstreamGuard) confirmExpiry(ctx context.Context, namespace string, expired *heldLease) {
	lease, err := g.client.FindHeldUpstreamLease(ctx, namespace)
	g.session.mu.Lock()
	defer g.session.mu.Unlock()
	switch {
	case g.held[namespace] != expired:
		// The informer has delivered a newer state, or the guard has stopped.
	case err != nil:
		expired.logLimiter.Do(func() {
			klog.FromContext(ctx).Error(err, "Writing nothing until the kubeadm bootstrap provider's Lease can be read", "Lease", klog.KRef(namespace, kube.UpstreamLease))
		})
		expired.expiryTimer.Reset(upstreamRetryPeriod)
	default:
		g.setLease(ctx, namespace, lease)
	}
}

func (g *upstreamGuard) stop() {
	g.session.mu.Lock()
	defer g.session.mu.Unlock()
	for _, held := range g.held {
		held.expiryTimer.Stop()
	}
	clear(g.held)
	upstreamLeadingGauge.Set(0)
}
