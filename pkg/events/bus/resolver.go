package bus

import (
	"context"
	"errors"
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootstream/bootstream/internal/platform/hedge"
)

const (
	// cacheFallbackDelay is how long a lookup may take before the cached addresses are used.
	cacheFallbackDelay = 200 * time.Millisecond
	// cacheRefreshInterval keeps the cache current for the servers that the client is not connected to.
	cacheRefreshInterval = 30 * time.Second
)

// lookupPolicy repeats a query long before the resolver's own timeout of 5 s. Each
// repeat has a new source port, so the DNS Service may route it to another pod.
var lookupPolicy = hedge.Policy{
	Delay:       wait.Backoff{Duration: 200 * time.Millisecond, Factor: 1.2, Steps: math.MaxInt, Cap: 2 * time.Second},
	MaxAttempts: 30,
}

// cachingResolver resolves the NATS servers' names, and falls back to the last
// known addresses while DNS fails. A lost node often has both a NATS and a DNS pod.
type cachingResolver struct {
	// ctx bounds lookups, which outlast the call that started them.
	ctx      context.Context
	resolver *net.Resolver
	lookups  singleflight.Group

	mu        sync.Mutex
	addresses map[string][]string
}

func newCachingResolver(ctx context.Context) *cachingResolver {
	return &cachingResolver{ctx: ctx, resolver: net.DefaultResolver, addresses: map[string][]string{}}
}

// resolveHost returns the IP addresses of host. The caller must not modify them.
func (r *cachingResolver) resolveHost(ctx context.Context, host string) ([]string, error) {
	if _, err := netip.ParseAddr(host); err == nil {
		return []string{host}, nil
	}
	r.mu.Lock()
	cached := r.addresses[host]
	r.mu.Unlock()
	var fallback <-chan time.Time
	if cached != nil {
		fallback = time.After(cacheFallbackDelay)
	}
	select {
	case result := <-r.startLookup(host):
		if failure, ok := errors.AsType[*net.DNSError](result.Err); ok && !failure.IsNotFound && cached != nil {
			return cached, nil
		}
		addresses, _ := result.Val.([]string)
		return addresses, result.Err
	case <-fallback:
		return cached, nil
	case <-ctx.Done():
		return nil, &net.DNSError{Name: host, Err: "no response from DNS", IsTimeout: true}
	}
}

// startLookup starts a lookup that updates the cache, or joins the one in progress.
func (r *cachingResolver) startLookup(host string) <-chan singleflight.Result {
	return r.lookups.DoChan(host, func() (any, error) {
		addresses, err := hedge.Run(r.ctx, lookupPolicy, func(ctx context.Context) ([]string, error) { return r.resolver.LookupHost(ctx, host) })
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.addresses[host] = addresses
		}
		return addresses, err
	})
}

// refreshCache looks up the hosts now and every cacheRefreshInterval, until r.ctx ends.
func (r *cachingResolver) refreshCache(hosts []string) {
	wait.Until(func() {
		for _, host := range hosts {
			r.startLookup(host)
		}
	}, cacheRefreshInterval, r.ctx.Done())
}
