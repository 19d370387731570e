package watcher

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	discoveryTimeout = 15 * time.Second
	// minDiscoveryInterval bounds the discovery requests, however many kinds are missing.
	minDiscoveryInterval = time.Second
	// watchedCatalogTTL applies while CRDs are watched. It covers aggregated API servers, which have none.
	watchedCatalogTTL = 10 * time.Minute
	// pollingCatalogTTL applies while they are not.
	pollingCatalogTTL = 10 * time.Second
	// discoveryLag is how long after a CRD's change an API server's discovery may still lack it.
	discoveryLag = 8 * time.Second
	// crdWatchRetryPeriod is the time before a failed watch of CRDs is started again.
	crdWatchRetryPeriod = time.Minute
	// forbiddenRetryRate is the retries per second that all forbidden kinds share.
	forbiddenRetryRate = 5
)

type crdWatchState int

const (
	crdWatchStopped crdWatchState = iota
	crdWatchStarting
	crdWatchSynced
)

// kindResolver shares one discovery among all kinds, so that the cost of
// missing kinds does not depend on their number. It fetches only on demand.
// The zero value is ready for use.
type kindResolver struct {
	// fetchMu is held during a fetch, and mu never is.
	fetchMu sync.Mutex

	mu                sync.Mutex
	catalog           *kindCatalog
	crdWatch          crdWatchState
	crdWatchStoppedAt time.Time
	crdChangedAt      time.Time
	retryLimiter      *rate.Limiter
}

// getCatalog returns the current catalog, or calls fetch if that has expired or was fetched before notBefore.
func (r *kindResolver) getCatalog(ctx context.Context, notBefore time.Time, fetch func() *kindCatalog) *kindCatalog {
	r.fetchMu.Lock()
	defer r.fetchMu.Unlock()
	// Only this function assigns r.catalog.
	if previous := r.catalog; previous != nil {
		if previous.expired.Err() == nil && !previous.fetchedAt.Before(notBefore) {
			return previous
		}
		select {
		case <-ctx.Done():
			return previous
		case <-time.After(time.Until(previous.fetchedAt.Add(minDiscoveryInterval))):
		}
		defer previous.expire()
	}

	r.mu.Lock()
	fetchedAt := time.Now()
	stateBefore := r.crdWatch
	r.mu.Unlock()
	catalog := fetch()

	r.mu.Lock()
	defer r.mu.Unlock()
	ttl := r.getTTL(catalog, fetchedAt)
	if r.crdWatch != stateBefore {
		ttl = minDiscoveryInterval
	}
	catalog.fetchedAt = fetchedAt
	catalog.expired, catalog.expire = context.WithTimeout(context.Background(), ttl)
	r.catalog = catalog
	return catalog
}

func (r *kindResolver) getTTL(catalog *kindCatalog, fetchedAt time.Time) time.Duration {
	switch sinceChange := fetchedAt.Sub(r.crdChangedAt); {
	case sinceChange < discoveryLag:
		return max(sinceChange, minDiscoveryInterval)
	case catalog.err != nil:
		return 2 * minDiscoveryInterval
	case r.crdWatch != crdWatchSynced:
		return pollingCatalogTTL
	default:
		return watchedCatalogTTL
	}
}

// claimCRDWatch reports whether the caller is to start the watch of CRDs.
func (r *kindResolver) claimCRDWatch() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.crdWatch != crdWatchStopped || time.Since(r.crdWatchStoppedAt) < crdWatchRetryPeriod {
		return false
	}
	r.crdWatch = crdWatchStarting
	return true
}

// setCRDWatchState expires the catalog, whose TTL depends on the state.
func (r *kindResolver) setCRDWatchState(state crdWatchState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.crdWatch = state; state == crdWatchStopped {
		r.crdWatchStoppedAt = time.Now()
	}
	r.expireCatalog()
}

func (r *kindResolver) recordCRDChange() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.crdChangedAt = time.Now()
	r.expireCatalog()
}

func (r *kindResolver) expireCatalog() {
	if r.catalog != nil {
		r.catalog.expire()
	}
}

// waitForRetry blocks until a forbidden kind may be tried again.
func (r *kindResolver) waitForRetry(ctx context.Context) error {
	r.mu.Lock()
	if r.retryLimiter == nil {
		r.retryLimiter = rate.NewLimiter(forbiddenRetryRate, forbiddenRetryRate)
	}
	limiter := r.retryLimiter
	r.mu.Unlock()
	return limiter.Wait(ctx)
}
