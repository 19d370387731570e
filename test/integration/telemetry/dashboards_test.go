package telemetry_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/bootstream/bootstream/test/integration/harness"
)

type dashboard struct {
	Panels []struct {
		Title   string
		Targets []panelQuery
	}
}

type panelQuery struct {
	Expr    string
	Instant bool
}

var grafanaVariables = strings.NewReplacer("$namespace", systemNamespace, "$__rate_interval", "15s")

func (r *run) checkPanels(t *testing.T) {
	for _, name := range []string{"fleet", "pipeline", "tokens"} {
		var d dashboard
		harness.Must(t, json.Unmarshal([]byte(projectFile(t, "deploy/k8s/monitoring/dashboards/"+name+".json")), &d))
		if len(d.Panels) == 0 {
			t.Errorf("%s has no panels", name)
		}
		for _, panel := range d.Panels {
			if len(panel.Targets) == 0 {
				t.Errorf("%s, %q has no query", name, panel.Title)
			}
			for _, query := range panel.Targets {
				// A scrape that times out leaves a gap of a second.
				harness.WaitUntil(t, name+", "+panel.Title, func() error {
					values, err := r.evaluate(t, query)
					return errorUnless(err == nil && slices.ContainsFunc(values, isDrawn), "%s gives %v and error %v", query.Expr, values, err)
				})
			}
		}
	}
}

// isDrawn is false for the quantile of no observations.
func isDrawn(value model.SampleValue) bool { return !math.IsNaN(float64(value)) }

// evaluate asks as Grafana would, and returns every value in the answer.
func (r *run) evaluate(t *testing.T, query panelQuery) (values []model.SampleValue, err error) {
	expr := grafanaVariables.Replace(query.Expr)
	if query.Instant {
		vector, err := r.now(t, expr)
		for _, sample := range vector {
			values = append(values, sample.Value)
		}
		return values, err
	}
	matrix, err := r.sinceStart(t, expr)
	for _, series := range matrix {
		for _, sample := range series.Values {
			values = append(values, sample.Value)
		}
	}
	return values, err
}
