package telemetry_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const systemNamespace = "bootstream-system"

// target is one service's diagnostics endpoint. With a token it is the authenticated one.
type target struct{ component, address, token string }

// prometheus is a real server, with the shipped alerts.
type prometheus struct {
	prometheusv1.API
	started time.Time
}

func startPrometheus(t *testing.T, targets ...target) *prometheus {
	t.Helper()
	dir, address := t.TempDir(), harness.FreeAddress(t)
	config := fmt.Appendf(nil, "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n", writeRules(t, dir))
	for _, target := range targets {
		// These are the labels that the PodMonitor gives.
		config = fmt.Appendf(config, "- job_name: %[1]s\n  static_configs: [{targets: [%[2]q], labels: {job: bootstream, component: %[1]s, pod: %[1]s-0, namespace: %[3]s}}]\n",
			target.component, target.address, systemNamespace)
		if target.token != "" {
			config = fmt.Appendf(config, "  scheme: https\n  tls_config: {insecure_skip_verify: true}\n  authorization: {credentials: %q}\n", target.token)
		}
	}
	harness.StartProcess(t, "prometheus", harness.Tool(t, "prometheus"), "--web.listen-address="+address,
		"--config.file="+writeFile(t, dir, "prometheus.yaml", config), "--storage.tsdb.path="+filepath.Join(dir, "data"))
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	harness.Must(t, err)
	return &prometheus{API: prometheusv1.NewAPI(client), started: time.Now()}
}

func (p *prometheus) now(t *testing.T, expr string) (model.Vector, error) {
	value, _, _, err := p.Query(t.Context(), expr, time.Time{})
	vector, _ := value.(model.Vector)
	return vector, err
}

func (p *prometheus) sinceStart(t *testing.T, expr string) (model.Matrix, error) {
	value, _, _, err := p.QueryRange(t.Context(), expr, prometheusv1.Range{Start: p.started, End: time.Now(), Step: time.Second})
	matrix, _ := value.(model.Matrix)
	return matrix, err
}

// expect waits for each expression to have a result. A comparison that is false has none.
func (p *prometheus) expect(t *testing.T, exprs ...string) {
	t.Helper()
	for _, expr := range exprs {
		harness.WaitUntil(t, expr, func() error {
			result, err := p.now(t, expr)
			if err != nil || len(result) > 0 {
				return err
			}
			actual, _ := p.now(t, fmt.Sprintf("{__name__=%q}", metricName.FindString(expr)))
			return fmt.Errorf("there is only:\n%v", actual)
		})
	}
}

// buildAlertQuery is true while an alert's expression is, whether or not it has lasted long enough to fire.
func buildAlertQuery(alert string) string {
	return fmt.Sprintf("ALERTS{alertname=%q}", "Bootstream"+alert)
}
