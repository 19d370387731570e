package keyring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

// Errors of a Keyring.
var (
	ErrNoKey      = errors.New("the installation key is not loaded yet")
	ErrUnknownKey = errors.New("not encrypted with the current installation key")
)

// Fetch reads the key Secret from Kubernetes.
type Fetch func(context.Context) (*corev1.Secret, error)

const (
	// maxCacheAge is how long after a rotation a retired key may still be accepted.
	maxCacheAge  = 10 * time.Second
	fetchTimeout = 3 * time.Second
)

// Keyring is a service's cache of the key Secret. The watcher updates its cache with Set. The other
// services have no watch: they fetch the Secret again when an event has a key ID other than the
// current one, or arrives when the cache is older than maxCacheAge.
type Keyring struct {
	keys atomic.Pointer[keySet]
	// isWatched is true once Set has been called.
	isWatched atomic.Bool

	fetch      Fetch
	fetchedAt  atomic.Pointer[time.Time]
	fetchMutex sync.Mutex
	// fetchLimiter prevents events with forged key IDs from causing unbounded API requests.
	fetchLimiter *rate.Limiter
}

type keySet struct {
	current *Key
	byID    map[string]*Key
}

// NewKeyring returns an empty Keyring. fetch is nil for a Keyring that is updated only by Set.
func NewKeyring(fetch Fetch) *Keyring {
	r := &Keyring{fetch: fetch, fetchLimiter: rate.NewLimiter(1, 3)}
	r.fetchedAt.Store(&time.Time{})
	return r
}

// Set replaces the keys with those in secret, and must be called whenever the Secret changes. On an
// error it keeps the previous keys.
func (r *Keyring) Set(secret *corev1.Secret) error {
	r.isWatched.Store(true)
	return r.replace(secret)
}

func (r *Keyring) replace(secret *corev1.Secret) error {
	set := &keySet{byID: map[string]*Key{}}
	for entry, material := range secret.Data {
		key, err := NewKey(material)
		if err != nil {
			return fmt.Errorf("entry %q of Secret %s is not a key: %w", entry, klog.KObj(secret), err)
		}
		set.byID[key.ID] = key
		if entry == CurrentEntry {
			set.current = key
		}
	}
	if set.current == nil {
		return fmt.Errorf("there is no entry %q in Secret %s", CurrentEntry, klog.KObj(secret))
	}
	r.keys.Store(set)
	return nil
}

// Load fetches the keys, and retries until it has them or the context ends.
func (r *Keyring) Load(ctx context.Context) error {
	const logDelayThreshold = time.Second
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 5*time.Second) {
		err := r.refreshIfEmpty(ctx)
		if err == nil {
			return nil
		}
		// On a new installation the secret-writer creates the Secret shortly, so the first NotFound errors are not logged.
		if delay > logDelayThreshold || !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Waiting for the installation key, which a secret-writer makes when it starts")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
	}
}

// Current returns the key to use for encryption and derivation.
func (r *Keyring) Current() (*Key, error) {
	set := r.keys.Load()
	if set == nil {
		return nil, ErrNoKey
	}
	return set.current, nil
}

// Accept returns the current key if its ID is id. It rejects a key that is known to be retired, so
// that an event encrypted with a stolen key cannot cause a write.
func (r *Keyring) Accept(ctx context.Context, id string) (*Key, error) {
	var err error
	if r.needsRefresh(id) {
		r.fetchMutex.Lock()
		defer r.fetchMutex.Unlock()
		if r.needsRefresh(id) && r.fetchLimiter.Allow() {
			err = r.refresh(ctx)
		}
	}
	// If the Secret is deleted or cannot be read, the cached current key stays valid.
	if key, ok := r.matchCurrentKey(id); ok {
		return key, nil
	}
	return nil, cmp.Or(err, ErrUnknownKey)
}

// needsRefresh reports whether fetching the Secret could change whether id is the current key.
func (r *Keyring) needsRefresh(id string) bool {
	if r.fetch == nil {
		return false
	}
	_, current := r.matchCurrentKey(id)
	return !current || !r.isWatched.Load() && time.Since(*r.fetchedAt.Load()) > maxCacheAge
}

// Lookup returns the current or retired key whose ID is id, for decrypting history.
func (r *Keyring) Lookup(id string) (*Key, error) {
	if set := r.keys.Load(); set != nil && set.byID[id] != nil {
		return set.byID[id], nil
	}
	return nil, ErrUnknownKey
}

func (r *Keyring) matchCurrentKey(id string) (*Key, bool) {
	key, err := r.Current()
	return key, err == nil && key.ID == id
}

func (r *Keyring) refreshIfEmpty(ctx context.Context) error {
	r.fetchMutex.Lock()
	defer r.fetchMutex.Unlock()
	if r.keys.Load() != nil {
		return nil
	}
	return r.refresh(ctx)
}

func (r *Keyring) refresh(ctx context.Context) error {
	// Update fetchedAt only when the fetch ends, so that concurrent calls of Accept wait for its result.
	defer func() { r.fetchedAt.Store(new(time.Now())) }()
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	secret, err := r.fetch(ctx)
	if err != nil {
		return err
	}
	return r.replace(secret)
}
