package secretwriter

import (
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

const (
	// nodeIndexTTL is how long a list of Nodes stays in memory.
	nodeIndexTTL = time.Minute
	// overLimitBackoff is how long a cluster is not listed again after it exceeded a limit.
	overLimitBackoff = 20 * time.Second
)

var providerIDSeed = maphash.MakeSeed()

// nodeIndex caches the provider IDs of one cluster's Nodes. Nodes cannot be
// selected by provider ID, so one list serves every Machine of a restored cluster.
type nodeIndex struct {
	clock clock.PassiveClock

	mu sync.Mutex
	// hashes is sorted. It takes 8 bytes per Node, whatever the length of the ID.
	hashes   []uint64
	listedAt time.Time

	// lastErr is returned to the calls that start before retryAt.
	lastErr error
	retryAt time.Time
}

// contains reports whether a Node has providerID. It uses a cached hit, and a cached miss if the list
// started after requestedAt.
func (n *nodeIndex) contains(providerID string, requestedAt time.Time, list func(visit func(providerID string)) error) (bool, error) {
	calledAt := n.clock.Now()
	hash := maphash.String(providerIDSeed, providerID)
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, found := slices.BinarySearch(n.hashes, hash); found || n.listedAt.After(requestedAt) {
		return found, nil
	}
	if calledAt.Before(n.retryAt) {
		return false, n.lastErr
	}

	var hashes []uint64
	startedAt := n.clock.Now()
	if err := list(func(id string) { hashes = append(hashes, maphash.String(providerIDSeed, id)) }); err != nil {
		n.lastErr = err
		n.retryAt = n.clock.Now()
		if _, overLimit := errors.AsType[*kube.ResponseLimitError](err); overLimit {
			n.retryAt = n.retryAt.Add(overLimitBackoff)
		}
		return false, err
	}
	slices.Sort(hashes)
	n.hashes = hashes
	n.listedAt = startedAt
	time.AfterFunc(nodeIndexTTL, func() { n.evict(startedAt) })
	_, found := slices.BinarySearch(hashes, hash)
	return found, nil
}

func (n *nodeIndex) evict(listedAt time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listedAt.Equal(listedAt) {
		n.hashes = nil
		n.listedAt = time.Time{}
	}
}
