// Package telemetry provides the metrics registry and the tracer that the services share. Each metric
// is declared beside the code that it measures.
package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Registry is the registry that the diagnostics endpoint serves.
var Registry prometheus.Registerer = metrics.Registry

// Metrics creates metrics that are registered with Registry.
var Metrics = promauto.With(Registry)

// LatencyBuckets run from a millisecond to about four minutes.
var LatencyBuckets = prometheus.ExponentialBuckets(0.001, 2, 19)
