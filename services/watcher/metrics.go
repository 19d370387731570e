package watcher

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bootstream/bootstream/internal/platform/telemetry"
	"github.com/bootstream/bootstream/pkg/events"
)

// The watcher observes the start and the outcome of every reconcile, so it records these metrics for all services.
var (
	leaderGauge = telemetry.Metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "bootstream_leader",
		Help: "1 on the watcher that leads, 0 on those that stand by.",
	}, nil)
	reconcileCounter = telemetry.Metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "bootstream_passes_total",
		Help: "Finished reconciles, by action and result.",
	}, []string{"action", "result"})
	effectCounter = telemetry.Metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "bootstream_effects_total",
		Help: "Changes that the writers made.",
	}, []string{"effect"})
	stageDuration = telemetry.Metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "bootstream_stage_duration_seconds",
		Help:    "Time that a reconcile spent in the watcher's backlog, until it was rendered, and until it was written.",
		Buckets: telemetry.LatencyBuckets,
	}, []string{"stage"})
	changeToReady = telemetry.Metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "bootstream_change_to_ready_seconds",
		Help:    "Time from the change that called for new data until that data was published and Ready.",
		Buckets: telemetry.LatencyBuckets,
	}, nil)
	lockHoldDuration = telemetry.Metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "bootstream_init_lock_hold_seconds",
		Help:    "How long each init lock was held.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 14),
	}, nil)
)

// initMetrics exports rarely incremented series at zero; otherwise Prometheus would miss their first increment.
func initMetrics() {
	leaderGauge.WithLabelValues()
	changeToReady.WithLabelValues()
	lockHoldDuration.WithLabelValues()
	for _, effect := range []events.Effect{events.TokenCreated, events.TokenExtended, events.TokenRestored, events.TokenDeleted} {
		effectCounter.WithLabelValues(string(effect))
	}
}

func observeStage(stage string, from, to time.Time) {
	// Two processes' clocks may differ a little.
	stageDuration.WithLabelValues(stage).Observe(max(to.Sub(from), 0).Seconds())
}

// countEffects is called for every outcome, because the writes of an abandoned attempt took effect too.
func countEffects(outcome *events.Outcome) {
	for _, effect := range outcome.Effects {
		effectCounter.WithLabelValues(string(effect)).Inc()
	}
}

// recordMetrics records the metrics of the attempt that has just finished.
func (tr *tracker) recordMetrics(now time.Time) {
	a := tr.lastAttempt
	outcome := tr.lastAttempt.outcome
	reconcileCounter.WithLabelValues(a.getActionName(), string(outcome.Result)).Inc()
	if !outcome.RenderedAt.IsZero() {
		observeStage("render", a.getStartTime(), outcome.RenderedAt)
		if outcome.FinishedAt.After(outcome.RenderedAt) {
			observeStage("write", outcome.RenderedAt, outcome.FinishedAt)
		}
	}

	tr.awaitingReady = tr.awaitingReady || outcome.WroteData() && !a.isUrgent()
	if outcome.Result != events.Applied && outcome.Result != events.Settled {
		return
	}
	if tr.awaitingReady && outcome.Report.DataSecretName != "" && outcome.Report.Blocker.IsZero() {
		changeToReady.WithLabelValues().Observe(now.Sub(tr.dueSince).Seconds())
	}
	if tr.awaitingReady || outcome.Result == events.Settled {
		tr.dueSince = time.Time{}
		tr.awaitingReady = false
	}
}

// getActionName returns the reconcile's action, as used in metric labels and span names.
func (o *observation) getActionName() string {
	if o.event.InitLock != nil {
		return "ReleaseLock"
	}
	return cmp.Or(string(o.decision.Action), "InformOwner")
}
