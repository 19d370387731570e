// Package scheduler orders the watcher's backlog and limits the reconciles in flight, overall and per cluster.
package scheduler

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootstream/bootstream/pkg/events"
)

// The backlog is held here rather than in the broker, whose queues cannot be reordered. Reconciles in flight are
// limited to a minimum concurrency plus the number that finished within about the last throughputWindow. The limit
// therefore follows the throughput of any number of workers, and a new event waits in the broker for about one
// throughputWindow.
const (
	throughputWindow = 200 * time.Millisecond
	// MinConcurrency is the overall limit while no reconcile has finished recently.
	MinConcurrency = 32
	// MinClusterConcurrency is the number of slots that a hung cluster can occupy.
	MinClusterConcurrency = 8
	// Up to maxSlowCount slow reconciles do not count against the overall limit.
	maxSlowCount = 64
)

// Scheduler dequeues items round-robin across clusters. It is not safe for concurrent use.
type Scheduler[T Item[T]] struct {
	concurrencyLimiter
	clusterQueues map[events.Ref]*clusterQueue[T]
	// roundRobin holds the cluster queues that are not empty.
	roundRobin []*clusterQueue[T]
	// backlogSize counts the queued items.
	backlogSize int
	// slowCount counts the reconciles in flight that are exempt from the overall limit.
	slowCount int
}

// Item is a pointer to an object that stores its own QueueState.
type Item[T comparable] interface {
	comparable
	GetQueueState() *QueueState[T]
}

// New returns an empty Scheduler.
func New[T Item[T]]() Scheduler[T] {
	return Scheduler[T]{clusterQueues: map[events.Ref]*clusterQueue[T]{}}
}

// GetBacklogSize returns the number of queued items.
func (s *Scheduler[T]) GetBacklogSize() int { return s.backlogSize }

// clusterQueue holds one cluster's queued items and concurrency limit.
type clusterQueue[T comparable] struct {
	concurrencyLimiter
	cluster events.Ref
	// Items in urgent are dequeued before those in normal.
	urgent, normal []T
	// While the workload cluster is unreachable, only probe retries. The other items are blocked until the probe
	// reaches the cluster.
	probe   T
	blocked sets.Set[T]
}

// QueueState is an item's state in the Scheduler. The zero value is an idle item.
type QueueState[T comparable] struct {
	queued bool
	// inFlight is the queue of the item's reconcile in flight. slow is true once that reconcile has released its
	// overall slot.
	inFlight *clusterQueue[T]
	slow     bool
	// partitioned is the queue of the unreachable cluster that the item probes or is blocked on.
	partitioned *clusterQueue[T]
	isProbe     bool
}

// IsQueued reports whether the item is in the backlog.
func (s *QueueState[T]) IsQueued() bool { return s.queued }

// IsInFlight reports whether the item is between StartReconcile and FinishReconcile.
func (s *QueueState[T]) IsInFlight() bool { return s.inFlight != nil }

// IsBlocked reports whether the item waits for the probe of an unreachable cluster.
func (s *QueueState[T]) IsBlocked() bool { return s.partitioned != nil && !s.isProbe }

// concurrencyLimiter limits the reconciles in flight.
type concurrencyLimiter struct {
	inFlightCount int
	// recentCount counts finished reconciles, and decays exponentially with the time constant throughputWindow.
	recentCount float64
	updatedAt   time.Time
}

func (l *concurrencyLimiter) getDecayedCount(now time.Time) float64 {
	return l.recentCount * math.Exp(-float64(now.Sub(l.updatedAt))/float64(throughputWindow))
}

func (l *concurrencyLimiter) hasCapacity(minConcurrency int, now time.Time) bool {
	return l.inFlightCount < minConcurrency || l.inFlightCount < minConcurrency+int(l.getDecayedCount(now))
}

func (l *concurrencyLimiter) recordCompletion(now time.Time) {
	l.recentCount = l.getDecayedCount(now) + 1
	l.updatedAt = now
}

func (s *Scheduler[T]) getClusterQueue(cluster events.Ref) *clusterQueue[T] {
	if s.clusterQueues[cluster] == nil {
		s.clusterQueues[cluster] = &clusterQueue[T]{cluster: cluster, blocked: sets.New[T]()}
	}
	return s.clusterQueues[cluster]
}

func (queue *clusterQueue[T]) getLength() int { return len(queue.urgent) + len(queue.normal) }

func (s *Scheduler[T]) deleteIfIdle(queue *clusterQueue[T]) {
	if queue.inFlightCount == 0 && queue.getLength() == 0 && !queue.hasProbe() {
		delete(s.clusterQueues, queue.cluster)
	}
}

// Enqueue adds item to the queue of cluster, unless it is already queued.
func (s *Scheduler[T]) Enqueue(item T, cluster events.Ref, urgent bool) {
	if item.GetQueueState().queued {
		return
	}
	queue := s.getClusterQueue(cluster)
	if queue.getLength() == 0 {
		s.roundRobin = append(s.roundRobin, queue)
	}
	if urgent {
		queue.urgent = append(queue.urgent, item)
	} else {
		queue.normal = append(queue.normal, item)
	}
	item.GetQueueState().queued = true
	s.backlogSize++
}

// Dequeue removes and returns the next item. It returns nil if the backlog is empty or the concurrency limits are
// reached.
func (s *Scheduler[T]) Dequeue(now time.Time) T {
	var none T
	if !s.hasCapacity(MinConcurrency, now) {
		return none
	}
	for range len(s.roundRobin) {
		queue := popFront(&s.roundRobin)
		var item T
		switch {
		case !queue.hasCapacity(MinClusterConcurrency, now):
		case len(queue.urgent) > 0:
			item = popFront(&queue.urgent)
		default:
			item = popFront(&queue.normal)
		}
		if queue.getLength() > 0 {
			s.roundRobin = append(s.roundRobin, queue)
		}
		if item != none {
			item.GetQueueState().queued = false
			s.backlogSize--
			s.deleteIfIdle(queue)
			return item
		}
	}
	return none
}

// StartReconcile counts the item's reconcile as in flight.
func (s *Scheduler[T]) StartReconcile(item T, cluster events.Ref) {
	item.GetQueueState().inFlight = s.getClusterQueue(cluster)
	item.GetQueueState().slow = false
	item.GetQueueState().inFlight.inFlightCount++
	s.inFlightCount++
}

// MarkSlow releases the overall slot of the item's reconcile, so that several hung clusters cannot occupy all
// slots.
func (s *Scheduler[T]) MarkSlow(item T) {
	if !item.GetQueueState().slow && s.slowCount < maxSlowCount {
		item.GetQueueState().slow = true
		s.inFlightCount--
		s.slowCount++
	}
}

// FinishReconcile releases the item's slots, and returns the items that result unblocks.
func (s *Scheduler[T]) FinishReconcile(item T, result events.Result, now time.Time) []T {
	if item.GetQueueState().slow {
		s.slowCount--
	} else {
		s.inFlightCount--
	}
	queue := item.GetQueueState().inFlight
	item.GetQueueState().inFlight = nil
	queue.inFlightCount--
	defer s.deleteIfIdle(queue)

	if result == events.Unreachable && item.GetQueueState().partitioned == queue {
		return nil
	}
	unblocked := s.Unblock(item)
	switch result {
	case events.Unreachable:
		queue.markPartitioned(item, item.GetQueueState())
	case events.Failed, events.Lost:
	default:
		queue.recordCompletion(now)
		s.recordCompletion(now)
	}
	return unblocked
}

// IsUnreachable reports whether the last reconcile of an item that still has work could not reach cluster.
func (s *Scheduler[T]) IsUnreachable(cluster events.Ref) bool {
	return s.clusterQueues[cluster] != nil && s.clusterQueues[cluster].hasProbe()
}

func (queue *clusterQueue[T]) hasProbe() bool {
	var none T
	return queue.probe != none
}

func (queue *clusterQueue[T]) markPartitioned(item T, state *QueueState[T]) {
	state.partitioned = queue
	state.isProbe = !queue.hasProbe()
	if state.isProbe {
		queue.probe = item
	} else {
		queue.blocked.Insert(item)
	}
}

// Unblock records that item no longer waits for its workload cluster. If item was the probe, Unblock returns the
// items that were blocked on it.
func (s *Scheduler[T]) Unblock(item T) []T {
	queue := item.GetQueueState().partitioned
	wasProbe := item.GetQueueState().isProbe
	if queue == nil {
		return nil
	}
	item.GetQueueState().partitioned = nil
	item.GetQueueState().isProbe = false
	if queue.blocked.Delete(item); !wasProbe {
		return nil
	}
	unblocked := queue.blocked.UnsortedList()
	for _, other := range unblocked {
		other.GetQueueState().partitioned = nil
	}
	var none T
	queue.probe = none
	queue.blocked.Clear()
	s.deleteIfIdle(queue)
	return unblocked
}

func popFront[T any](queue *[]T) T {
	first := (*queue)[0]
	clear((*queue)[:1])
	*queue = (*queue)[1:]
	return first
}
