package telemetry_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootstream/bootstream/test/integration/harness"
)

var metricName = regexp.MustCompile(`bootstream_[a-z_]+[a-z]`)

func (r *run) checkAccess(t *testing.T) {
	stranger := r.Management.ServiceAccount(t, r.Namespace, "stranger").Config.BearerToken
	for token, expected := range map[string]int{"": http.StatusUnauthorized, stranger: http.StatusForbidden, r.secured.token: http.StatusOK} {
		status, body := get(t, "https://"+r.secured.address+"/metrics", token)
		if status != expected || metricName.MatchString(body) != (expected == http.StatusOK) {
			t.Errorf("got status %d, expected %d:\n%.200s", status, expected, body)
		}
	}
}

func (r *run) checkGauges(t *testing.T) {
	r.healthy.Pool(named("pool")).WaitReady()
	r.expect(t,
		`bootstream_configs{state="Ready"} == 6`,
		`bootstream_configs{state="Paused"} == 1`,
		`bootstream_configs{state="Failed", reason="MissingSource"} == 1`,
		`bootstream_configs{state="Failed", reason="WorkloadClusterUnreachable"} == 1`,
		`bootstream_configs{state="Waiting", reason="WaitingForInitLock"} == 1`,
		`bootstream_configs{state="Waiting", reason="WaitingForControlPlane"} == 1`,
		`bootstream_configs{state="New"} == 0`,
		`sum(bootstream_configs) == 11`,
		`bootstream_config_longest_blocked_seconds{reason="MissingSource"} > 1 < 600`,

		// The paused Machine's token has expired.
		`bootstream_tokens{owner="node"} == 3`,
		`bootstream_tokens{owner="pool"} == 1`,
		`bootstream_tokens_at_risk{owner="node"} == 1`,
		`bootstream_tokens_at_risk{owner="pool"} == 0`,
		`bootstream_token_nearest_expiry_seconds{owner="node"} < 0`,
		`bootstream_token_nearest_expiry_seconds{owner="pool"} > 12 <= 24`,

		`bootstream_init_lock_longest_held_seconds > 1 < 600`,
		`bootstream_init_lock_hold_seconds_count == 1`,
		`bootstream_effects_total{effect="LockTaken"} == 2`,
		`bootstream_workload_cluster_reachable{cluster="healthy"} == 1`,
		`bootstream_workload_cluster_reachable{cluster="cut-off"} == 0`,

		// One for each config that got data, and none for renewal. A reconcile that is given up as slow is missed.
		`bootstream_change_to_ready_seconds_count >= 5 <= 7`,
		`bootstream_change_to_ready_seconds_sum > 0 < 600`,
		`bootstream_payload_size_bytes_count{role="Init"} >= 2`,
		`bootstream_api_requests_total{server="workload", code="error"} > 0`,
	)
}

func (r *run) checkQueues(t *testing.T) {
	r.Renderer.Stop()
	r.Writer.Stop()
	late := r.healthy.Worker(named("late"))
	r.expect(t,
		`bootstream_queue_depth{queue="render"} > 0`, `bootstream_queue_oldest_age_seconds{queue="render"} > 0`,
		`bootstream_configs{state="New"} == 1`, `bootstream_config_longest_blocked_seconds{state="New"} > 0`)

	r.Renderer.Restart()
	r.expect(t,
		`bootstream_queue_depth{queue="render"} == 0`, `bootstream_queue_oldest_age_seconds{queue="render"} == 0`,
		`bootstream_queue_depth{queue="write"} > 0`, `bootstream_queue_oldest_age_seconds{queue="write"} > 0`)

	r.Writer.Restart()
	late.WaitReady()
	r.expect(t, `bootstream_queue_depth{queue="write"} == 0`, `bootstream_configs{state="New"} == 0`)
}

func (r *run) checkLabels(t *testing.T) {
	all, _, _, err := r.Series(t.Context(), []string{`{job="bootstream"}`}, r.started, time.Now())
	harness.Must(t, err)
	if len(all) == 0 {
		t.Fatal("there are no series")
	}
	for _, series := range all {
		if text := series.String(); strings.Contains(text, configPrefix) || strings.Contains(text, string(r.failing.Config.UID)) {
			t.Errorf("%s names a config", text)
		}
	}
}

func (r *run) checkReference(t *testing.T) {
	metadata, err := r.Metadata(t.Context(), "", "")
	harness.Must(t, err)
	served := sets.New[string]()
	for name := range metadata {
		served.Insert(metricName.FindAllString(name, 1)...)
	}
	namedIn := func(path string) sets.Set[string] {
		return sets.New(metricName.FindAllString(projectFile(t, path), -1)...)
	}
	if odd := served.SymmetricDifference(namedIn("docs/monitoring.md")); len(odd) > 0 {
		t.Errorf("these are served or documented, but not both: %v", sets.List(odd))
	}
	for _, path := range []string{alertsFile, "docs/runbook.md"} {
		if unknown := namedIn(path).Difference(served); len(unknown) > 0 {
			t.Errorf("%s uses metrics that are not served: %v", path, sets.List(unknown))
		}
	}
}
