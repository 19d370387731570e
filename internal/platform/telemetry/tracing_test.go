package telemetry

import (
	"strings"
	"testing"
)

func TestTheEnvironmentTurnsTracingOnAndOff(t *testing.T) {
	// The test creates no span, so nothing is sent to this endpoint.
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector.invalid"
	for name, c := range map[string]struct {
		environ, problem string
		on               bool
	}{
		"it is off by default":             {},
		"an endpoint turns it on":          {environ: endpoint, on: true},
		"so does one for traces alone":     {environ: "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://collector.invalid", on: true},
		"the SDK can be disabled":          {environ: endpoint + " OTEL_SDK_DISABLED=TRUE"},
		"the exporter can be none":         {environ: endpoint + " OTEL_TRACES_EXPORTER=none"},
		"another exporter is refused":      {environ: "OTEL_TRACES_EXPORTER=zipkin", problem: "OTEL_TRACES_EXPORTER"},
		"another protocol is refused, too": {environ: endpoint + " OTEL_EXPORTER_OTLP_PROTOCOL=http/json", problem: "OTEL_EXPORTER_OTLP_PROTOCOL"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, name := range []string{"SDK_DISABLED", "TRACES_EXPORTER", "EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_PROTOCOL", "EXPORTER_OTLP_TRACES_PROTOCOL"} {
				t.Setenv("OTEL_"+name, "")
			}
			for setting := range strings.FieldsSeq(c.environ) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			exporter, err := newExporter(t.Context())
			if (exporter != nil) != c.on || (err != nil) != (c.problem != "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Errorf("got exporter %v and error %v", exporter, err)
			}
		})
	}
}
