package watcher

import (
	"time"

	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// observeLock returns an event for an init lock whose control plane is initialized. A lock whose holder was
// deleted is released by the next candidate, which it would otherwise block.
func (reader *trackingReader) observeLock(tr *tracker, now time.Time) observation {
	ref := tr.ref
	lock := reader.session.caches.configMaps.getEntry(reader, ref.Namespace, initlock.Name(ref.Name))
	tr.recordLock(lock, now)
	if lock == nil {
		return observation{untrack: true}
	}
	cluster := reader.session.caches.clusters.getEntry(reader, ref.Namespace, ref.Name)
	if cluster == nil || !cluster.value.ControlPlaneInitialized || cluster.value.Paused || !reader.session.isInScope(cluster.value.watchLabel) {
		return observation{}
	}
	return observation{event: &events.Observed{InitLock: &snapshot.InitLock{Version: lock.version}, Reconcile: events.Reconcile{ClusterName: ref.Name}}}
}

// recordLock records the hold duration of an init lock once it is deleted or replaced.
func (tr *tracker) recordLock(lock *entry[cachedConfigMap], now time.Time) {
	var lockedAt time.Time
	if lock != nil && lock.value.clusterName == tr.ref.Name {
		lockedAt = lock.value.created
	}
	if !tr.lockedAt.IsZero() && !tr.lockedAt.Equal(lockedAt) {
		lockHoldDuration.WithLabelValues().Observe(now.Sub(tr.lockedAt).Seconds())
	}
	tr.lockedAt = lockedAt
}
