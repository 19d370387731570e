package kube

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/client-go/rest"

	"github.com/bootstream/bootstream/internal/platform/telemetry"
)

// Server distinguishes the management and workload API servers in metrics and spans.
type Server string

// The kinds of API server.
const (
	Management Server = "management"
	Workload   Server = "workload"
)

var (
	requests = telemetry.Metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "bootstream_api_requests_total",
		Help: `Requests to Kubernetes API servers. The code is "error" where no answer came.`,
	}, []string{"server", "method", "code"})
	requestDuration = telemetry.Metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "bootstream_api_request_duration_seconds",
		Help:    "Time until a Kubernetes API server began to respond.",
		Buckets: telemetry.LatencyBuckets,
	}, []string{"server"})
)

// Instrument counts and times the config's requests, and gives a span to each that is part of a trace.
func Instrument(config *rest.Config, server Server) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &instrumentedTransport{next: next, server: server}
	})
}

type instrumentedTransport struct {
	next   http.RoundTripper
	server Server
}

// WrappedRoundTripper lets client-go reach the transport's connections.
func (t *instrumentedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *instrumentedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	span := trace.SpanFromContext(request.Context())
	if span.IsRecording() {
		request, span = t.startSpan(request)
		defer span.End()
	}
	start, code := time.Now(), "error"
	response, err := t.next.RoundTrip(request)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
		span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	}
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, code)
	}
	requests.WithLabelValues(string(t.server), request.Method, code).Inc()
	requestDuration.WithLabelValues(string(t.server)).Observe(time.Since(start).Seconds())
	return response, err
}

func (t *instrumentedTransport) startSpan(request *http.Request) (*http.Request, trace.Span) {
	ctx, span := telemetry.Tracer.Start(request.Context(), request.Method+" "+string(t.server), trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("http.request.method", request.Method), attribute.String("url.path", request.URL.Path)))
	request = request.Clone(ctx)
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(request.Header))
	return request, span
}
