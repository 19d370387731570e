package watcher

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/pkg/events"
)

func newGaugeDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("bootstream_"+name, help, labels, nil)
}

var (
	configsGauge   = newGaugeDesc("configs", "KubeadmConfigs, by state and by the reason why they are not Ready.", "state", "reason")
	blockedGauge   = newGaugeDesc("config_longest_blocked_seconds", "The longest that any config has been blocked for this reason, or without a status.", "state", "reason")
	tokensGauge    = newGaugeDesc("tokens", "Bootstrap tokens that nodes may still need, including those of paused configs.", "owner")
	expiryGauge    = newGaugeDesc("token_nearest_expiry_seconds", "Time until the first of those tokens expires. It is negative once one has lapsed.", "owner")
	atRiskGauge    = newGaugeDesc("tokens_at_risk", "Bootstrap tokens that are closer to their expiry than renewal normally lets them come.", "owner")
	lockGauge      = newGaugeDesc("init_lock_longest_held_seconds", "The age of the oldest init lock, or 0.")
	depthGauge     = newGaugeDesc("queue_depth", "Reconciles in the watcher's backlog, and in each of the broker's queues.", "queue")
	ageGauge       = newGaugeDesc("queue_oldest_age_seconds", "How long the oldest of them has been there, or 0.", "queue")
	streamsGauge   = newGaugeDesc("streams_available", "0 while JetStream fails, so that events use the core NATS fallback and leave no history, else 1.")
	reachableGauge = newGaugeDesc("workload_cluster_reachable", "0 while work waits for a workload cluster that does not respond, else 1 once it has been used.", "cluster_namespace", "cluster")
)

// Describe makes a Watcher a prometheus.Collector.
func (w *Watcher) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{configsGauge, blockedGauge, tokensGauge, expiryGauge, atRiskGauge, lockGauge, depthGauge, ageGauge, streamsGauge, reachableGauge} {
		descriptions <- d
	}
}

// Collect emits the gauges if this replica is the leader. All except the broker's queue gauges come from the
// caches, so they stay correct while the broker is down.
func (w *Watcher) Collect(metrics chan<- prometheus.Metric) {
	session := w.session.Load()
	if session == nil || !session.synced.Load() {
		return
	}
	c := session.collectMetrics(time.Now())

	c.values[series{gauge: streamsGauge}] = 0
	if session.streams.getLastError() == nil {
		c.values[series{gauge: streamsGauge}] = 1
		for name, queue := range session.streams.getQueueStates() {
			c.values[series{depthGauge, name, ""}] = float64(queue.Depth)
			c.recordMaxAge(series{ageGauge, name, ""}, queue.Oldest)
		}
	}

	for s, value := range c.values {
		labels := []string{s.firstLabel, s.secondLabel}
		switch s.gauge {
		case lockGauge, streamsGauge:
			labels = nil
		case tokensGauge, expiryGauge, atRiskGauge, depthGauge, ageGauge:
			labels = labels[:1]
		}
		metrics <- prometheus.MustNewConstMetric(s.gauge, prometheus.GaugeValue, value, labels...)
	}
}

// series is a gauge with its label values.
type series struct {
	gauge                   *prometheus.Desc
	firstLabel, secondLabel string
}

type metricsCollector struct {
	now    time.Time
	tokens token.Settings
	values map[series]float64
}

func (session *leaderSession) collectMetrics(now time.Time) *metricsCollector {
	session.mu.Lock()
	defer session.mu.Unlock()
	c := &metricsCollector{now: now, tokens: session.options.Tokens, values: map[series]float64{
		{lockGauge, "", ""}: 0, {depthGauge, "backlog", ""}: float64(session.scheduler.GetBacklogSize()), {ageGauge, "backlog", ""}: 0,
		{tokensGauge, "node", ""}: 0, {tokensGauge, "pool", ""}: 0, {atRiskGauge, "node", ""}: 0, {atRiskGauge, "pool", ""}: 0,
	}}
	for _, state := range conditions.States {
		c.values[series{configsGauge, string(state), ""}] = 0
	}
	for _, tr := range session.trackers {
		if tr.queueState.IsQueued() {
			c.recordMaxAge(series{ageGauge, "backlog", ""}, tr.queuedAt)
		}
		c.recordMaxAge(series{lockGauge, "", ""}, tr.lockedAt)
		if tr.ref.Kind == events.KindConfig && tr.lastKnown.config != nil && !tr.lastKnown.deleted {
			c.countConfig(&tr.lastKnown)
		}
	}
	for cluster := range session.contactedClusters {
		reachable := series{reachableGauge, cluster.Namespace, cluster.Name}
		if session.caches.clusters.getEntry(&trackingReader{session: session}, cluster.Namespace, cluster.Name) == nil {
			session.contactedClusters.Delete(cluster)
		} else if c.values[reachable] = 1; session.scheduler.IsUnreachable(cluster) {
			c.values[reachable] = 0
		}
	}
	return c
}

func (c *metricsCollector) countConfig(lastKnown *lastKnownState) {
	summary := conditions.SummarizeState(lastKnown.config.value.Status.Conditions, metav1.NewTime(lastKnown.config.value.Created))
	state := string(summary.State)
	reason := string(summary.Reason)
	c.values[series{configsGauge, state, reason}]++
	if summary.State != conditions.Ready && summary.State != conditions.Paused {
		c.recordMaxAge(series{blockedGauge, state, reason}, summary.Since.Time)
	}
	// A paused config's token counts too: it is not renewed, and no node can join once it has expired.
	if !lastKnown.activeTokenExpiry.IsZero() {
		c.countToken(lastKnown.owner.value.Pool, lastKnown.activeTokenExpiry.Sub(c.now))
	}
}

func (c *metricsCollector) countToken(pool bool, remaining time.Duration) {
	owner := "node"
	if pool {
		owner = "pool"
	}
	c.values[series{tokensGauge, owner, ""}]++
	if (token.Schedule{Settings: c.tokens, Pool: pool}).IsAtRisk(remaining) {
		c.values[series{atRiskGauge, owner, ""}]++
	}
	if nearest, found := c.values[series{expiryGauge, owner, ""}]; !found || remaining.Seconds() < nearest {
		c.values[series{expiryGauge, owner, ""}] = remaining.Seconds()
	}
}

// recordMaxAge sets series s to the greater of its value and the seconds elapsed from since. A zero since has age
// 0.
func (c *metricsCollector) recordMaxAge(s series, since time.Time) {
	var age float64
	if !since.IsZero() {
		age = c.now.Sub(since).Seconds()
	}
	c.values[s] = max(c.values[s], age)
}
