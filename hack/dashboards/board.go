package main

import (
	"fmt"
	"regexp"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const gridWidth = 24

// Grafana's names of units.
const (
	count     = "short"
	seconds   = "s"
	size      = "bytes"
	perSecond = "ops"
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("$datasource")}

// board is a row of figures above graphs, two abreast.
type board struct {
	name, description string
	figures           []figure
	graphs            []graph
}

// figure is one number, as it is now.
type figure struct {
	title, description, unit, expr string
	colours                        []dashboard.Threshold
}

type graph struct {
	title, description, unit string
	queries                  []query
}

type query struct{ legend, expr string }

var neutral = []dashboard.Threshold{{Color: "text"}}

func badFrom(limit float64) []dashboard.Threshold {
	return []dashboard.Threshold{{Color: "green"}, {Color: "red", Value: &limit}}
}

func badBelow(limit float64) []dashboard.Threshold {
	return []dashboard.Threshold{{Color: "red"}, {Color: "green", Value: &limit}}
}

func rate(counter, by string) string {
	return fmt.Sprintf("sum by (%s) (rate(%s[$__rate_interval]))", by, counter)
}

// percentile is that of a histogram, for each value of a label unless that is empty.
func percentile(p int, histogram, label string) query {
	legend, by := fmt.Sprint("p", p), "le"
	if label != "" {
		legend, by = "{{"+label+"}} "+legend, "le, "+label
	}
	return query{legend, fmt.Sprintf("histogram_quantile(%g, %s)", float64(p)/100, rate(histogram+"_bucket", by))}
}

func percentiles(histogram, label string) []query {
	return []query{percentile(50, histogram, label), percentile(99, histogram, label)}
}

//nolint:staticcheck // Its successor's schema needs Grafana 12 or later.
func (b board) builder() *dashboard.DashboardBuilder {
	tags := []string{"bootstream"}
	builder := dashboard.NewDashboardBuilder("bootstream / "+b.name).
		Uid("bootstream-"+b.name).Description(b.description).Tags(tags).
		Time("now-3h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("bootstream").Type(dashboard.DashboardLinkTypeDashboards).Tags(tags).KeepTime(true).IncludeVars(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(dashboard.NewQueryVariableBuilder("namespace").Label("Installed in").Datasource(datasource).
			Query(dashboard.StringOrMap{String: new("label_values(bootstream_leader, namespace)")}).
			Refresh(dashboard.VariableRefreshOnTimeRangeChanged).IncludeAll(true).AllValue(".*"))
	for i, f := range b.figures {
		builder.WithPanel(f.panel().Id(uint32(1 + i)).Span(uint32(gridWidth / len(b.figures))))
	}
	for i, g := range b.graphs {
		builder.WithPanel(g.panel().Id(uint32(1 + len(b.figures) + i)).Span(gridWidth / 2))
	}
	return builder
}

func (f figure) panel() *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(f.title).Description(f.description).Unit(f.unit).Height(4).
		Datasource(datasource).WithTarget(target(0, f.expr).Instant()).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(f.colours))
}

func (g graph) panel() *timeseries.PanelBuilder {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range g.queries {
		targets = append(targets, target(i, q.expr).LegendFormat(q.legend).Range())
	}
	return timeseries.NewPanelBuilder().Title(g.title).Description(g.description).Unit(g.unit).Height(8).
		Datasource(datasource).Targets(targets).FillOpacity(10).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
}

var selector = regexp.MustCompile(`(bootstream_\w+)(?:\{([^}]*)\})?`)

// target narrows each of bootstream's metrics in expr to the chosen installation.
func target(index int, expr string) *prometheus.DataqueryBuilder {
	expr = selector.ReplaceAllStringFunc(expr, func(match string) string {
		parts, matchers := selector.FindStringSubmatch(match), `namespace=~"$namespace"`
		if parts[2] != "" {
			matchers += ", " + parts[2]
		}
		return parts[1] + "{" + matchers + "}"
	})
	return prometheus.NewDataqueryBuilder().RefId(string(rune('A' + index))).Expr(expr)
}
