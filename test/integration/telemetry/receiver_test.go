package telemetry_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// receiver serves OTLP's trace service over gRPC and HTTP.
type receiver struct {
	collectorpb.UnimplementedTraceServiceServer
	// overGRPC and overHTTP are the environments that send a process's spans here.
	overGRPC, overHTTP []string

	mu       sync.Mutex
	received []span
}

type span struct {
	*tracepb.Span
	resource []*commonpb.KeyValue
}

func (s span) service() string { return formatValue(s.resource, "service.name") }

func (s span) attribute(key string) string { return formatValue(s.Attributes, key) }

func formatValue(attributes []*commonpb.KeyValue, key string) string {
	for _, attribute := range attributes {
		if attribute.Key == key {
			return attribute.Value.GetStringValue()
		}
	}
	return ""
}

func startReceiver(t *testing.T) *receiver {
	t.Helper()
	r := &receiver{}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Must(t, err)
	grpcServer := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(grpcServer, r)
	go grpcServer.Serve(listener) //nolint:errcheck // It ends only with Stop.
	t.Cleanup(grpcServer.Stop)

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", r.serveHTTP)
	httpServer := httptest.NewServer(mux)
	t.Cleanup(httpServer.Close)

	const promptly = "OTEL_BSP_SCHEDULE_DELAY=200"
	r.overGRPC = []string{promptly, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"}
	r.overHTTP = []string{promptly, "OTEL_EXPORTER_OTLP_ENDPOINT=" + httpServer.URL}
	return r
}

func (r *receiver) serveHTTP(w http.ResponseWriter, request *http.Request) {
	var export collectorpb.ExportTraceServiceRequest
	body, err := io.ReadAll(request.Body)
	if err != nil || proto.Unmarshal(body, &export) != nil {
		http.Error(w, "not an export request", http.StatusBadRequest)
		return
	}
	_, _ = r.Export(request.Context(), &export)
}

func (r *receiver) Export(_ context.Context, export *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range export.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				r.received = append(r.received, span{s, resource.Resource.GetAttributes()})
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

// spans returns those received so far that match.
func (r *receiver) spans(match func(span) bool) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.received), func(s span) bool { return !match(s) })
}
