package telemetry_test

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	alertsFile     = "deploy/k8s/monitoring/alerts.yaml"
	alertTestsFile = "test/integration/telemetry/testdata/alerts_test.yaml"
)

// writeRules makes a rule file of the PrometheusRule, as the operator does.
func writeRules(t *testing.T, dir string) string {
	t.Helper()
	var resource struct{ Spec json.RawMessage }
	harness.Must(t, yaml.Unmarshal([]byte(projectFile(t, alertsFile)), &resource))
	return writeFile(t, dir, "rules.yaml", resource.Spec)
}

func TestEachAlertFiresWhenItShouldAndNoSooner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeRules(t, dir)
	tests := writeFile(t, dir, "tests.yaml", []byte(projectFile(t, alertTestsFile)))
	if output, err := exec.CommandContext(t.Context(), harness.Tool(t, "promtool"), "test", "rules", tests).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestEachAlertLinksToItsRunbookSectionAndIsTested(t *testing.T) {
	t.Parallel()
	runbook, tests := projectFile(t, "docs/runbook.md"), projectFile(t, alertTestsFile)
	alerts := regexp.MustCompile(`(?m)- alert: (\w+)$`).FindAllStringSubmatch(projectFile(t, alertsFile), -1)
	if sections := strings.Count(runbook, "\n## Bootstream"); sections != len(alerts) || sections == 0 {
		t.Errorf("the runbook has %d sections for %d alerts", sections, len(alerts))
	}
	for _, alert := range alerts {
		// promtool compares the link of each alert that a test expects to fire.
		if name := alert[1]; !strings.Contains(runbook, "\n## "+name+"\n") || !strings.Contains(tests, "runbook.md#"+strings.ToLower(name)+"\n") {
			t.Errorf("%s lacks a section, or a test in which it fires", name)
		}
	}
}

func (r *run) checkFleetAlerts(t *testing.T) {
	r.expect(t, buildAlertQuery("ClusterUnreachable"), "absent("+buildAlertQuery("ConfigStuck")+")", "absent("+buildAlertQuery("EventsSetAside")+")")
	config := r.failing.Config
	r.UpdateStatus(config, func() {
		meta.FindStatusCondition(config.Status.Conditions, conditions.BlockedCondition).LastTransitionTime.Time = time.Now().Add(-time.Hour)
	})
	conn, err := nats.Connect(r.broker.URL)
	harness.Must(t, err)
	defer conn.Close()
	_, err = conn.Request("bootstream.work.rendered.change.KubeadmConfig."+r.Namespace+".forged", []byte("not sealed"), harness.DefaultTimeout)
	harness.Must(t, err)
	r.expect(t, buildAlertQuery("ConfigStuck"), `sum(bootstream_events_set_aside_total) == 1`, buildAlertQuery("EventsSetAside"))
}

func (r *run) checkUpstreamAlert(t *testing.T) {
	lease := &coordinationv1.Lease{Name: kube.UpstreamLease, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("upstream"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600)),
	}}
	r.Create(lease)
	r.expect(t, buildAlertQuery("UpstreamLeading"))
	r.Delete(lease)
	r.expect(t, `max(bootstream_upstream_leading) == 0`)
}

func (r *run) checkBrokerOutage(t *testing.T) {
	r.expect(t, buildAlertQuery("TokenAboutToLapse"))
	r.paused.SetPaused(false)
	r.expect(t, `sum(bootstream_tokens_at_risk) == 0`, "absent("+buildAlertQuery("TokenAboutToLapse")+")", "absent("+buildAlertQuery("BrokerDown")+")")
	r.expect(t, `bootstream_streams_available == 1`, "absent("+buildAlertQuery("StreamsUnavailable")+")")
	r.broker.StopJetStream()
	r.expect(t, buildAlertQuery("StreamsUnavailable"), `sum(bootstream_broker_connected) == 3`)

	r.broker.Stop()
	for _, service := range r.services() {
		harness.WaitUntil(t, "readiness to fail", func() error {
			return errorUnless(service.Ready() != nil && service.Running(), "it is ready, or has ended")
		})
	}
	r.expect(t,
		`sum(bootstream_broker_connected) == 0`, "count("+buildAlertQuery("BrokerDown")+") == 3",
		`bootstream_tokens_at_risk{owner="node"} == 4`, buildAlertQuery("TokenAboutToLapse"),
		`bootstream_token_nearest_expiry_seconds{owner="node"} < 0`,
		// The broker's queues are unknown, not empty.
		`count(bootstream_queue_depth) == 1`)

	r.broker.Start()
	for _, service := range r.services() {
		service.WaitReady()
	}
	r.expect(t, `sum(bootstream_broker_connected) == 3`, `sum(bootstream_tokens_at_risk) == 0`)
}

func (r *run) checkLeaderAlert(t *testing.T) {
	r.expect(t, "absent("+buildAlertQuery("NoLeader")+")")
	r.Watcher.Stop()
	r.expect(t, buildAlertQuery("NoLeader"))
}
