package telemetry_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

type logLine struct {
	KubeadmConfig, Cluster klog.ObjectRef
	Owner, Trace, Reason   string
}

func (r *run) logs() string { return r.Watcher.Log() + r.Renderer.Log() + r.Writer.Log() }

func (r *run) checkNoErrorLogs(t *testing.T) {
	r.expect(t, `bootstream_configs{state="Paused"} == 1`, `bootstream_effects_total{effect="LockReleased"} == 1`, `bootstream_passes_total{result="Unreachable"} > 1`)
	before, since := r.logs(), time.Now().Unix()+1
	// That is longer than the time between two extensions of a token, and between two retries.
	harness.AssertConsistently(t, 4*time.Second, "silence", func() error {
		return errorUnless(r.logs() == before, "the logs grew from\n%s\nto\n%s", before, r.logs())
	})
	for _, counter := range []string{`bootstream_effects_total{effect="TokenExtended"}`, `bootstream_passes_total{result="Unreachable"}`} {
		r.expect(t, fmt.Sprintf("%[1]s > last_over_time(%[1]s[1m] @ %[2]d)", counter, since))
	}
	if after := r.logs(); after != before || strings.Contains(after, "Feature gate") {
		t.Errorf("the logs grew, or began with noise:\n%s", after)
	}
}

func (r *run) checkFaultLog(t *testing.T) {
	var faults []logLine
	for text := range strings.Lines(r.logs()) {
		var line logLine
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Errorf("%v: %s", err, text)
		}
		if line.Reason == "MissingSource" {
			faults = append(faults, line)
		}
	}
	if len(faults) != 1 {
		t.Fatalf("the fault was logged %d times:\n%s", len(faults), r.logs())
	}
	actual := faults[0]
	expected := logLine{klog.KObj(r.failing.Config), klog.KObj(r.healthy), "Machine " + r.failing.Machine.Name, actual.Trace, "MissingSource"}
	if actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
	harness.WaitUntil(t, "the trace that the log names, marked as failed", func() error {
		return errorUnless(len(r.receiver.spans(func(s span) bool {
			return hex.EncodeToString(s.TraceId) == actual.Trace && r.isReconcileFinished(r.failing, s) &&
				s.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR && s.attribute("bootstream.reason") == "MissingSource"
		})) == 1, "trace %q has no such span", actual.Trace)
	})
}

func (r *run) checkEvents(t *testing.T) {
	var list corev1.EventList
	harness.Must(t, r.Client.List(t.Context(), &list, client.InNamespace(r.Namespace), client.MatchingFields{"source": "bootstream"}))
	actual := map[string]int{}
	for _, event := range list.Items {
		actual[event.InvolvedObject.Name+" "+event.Reason]++
		if event.Type != corev1.EventTypeWarning || conditions.Reason(event.Reason).IsWait() {
			t.Errorf("this is no warning of a fault: %+v", event)
		}
		// `kubectl describe` finds an object's Events by its UID.
		if config := r.failing.Config; event.InvolvedObject.Name == config.Name &&
			(event.InvolvedObject.UID != config.UID || event.Message != conditions.GetBlocker(&config.Status).Message) {
			t.Errorf("the Event is not the config's, or does not say what its condition does: %+v", event)
		}
	}
	if actual[configPrefix+"failing MissingSource"] != 1 || actual[configPrefix+"unreachable WorkloadClusterUnreachable"] != 1 {
		t.Errorf("the Events are %v", actual)
	}
}
