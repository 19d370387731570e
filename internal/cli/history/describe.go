package history

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bootstream/bootstream/internal/cli/output"
	"github.com/bootstream/bootstream/internal/history"
)

// maxDisplayedChanges limits the changes printed for an event, except in wide output.
const maxDisplayedChanges = 8

var colors = map[history.Type]output.Color{
	history.Applied: output.Green, history.Ready: output.Green, history.Joined: output.Green,
	history.Waiting: output.Yellow, history.Paused: output.Yellow, history.Gap: output.Yellow, history.Failed: output.Red,
}

// timelinesView and replayView print as text, and encode as the value that they embed.
type (
	timelinesView struct{ *history.Timelines }
	replayView    struct{ *history.Replay }
)

// Describe implements output.Result.
func (t timelinesView) Describe(page *output.Page) {
	for i := range t.Items {
		if i > 0 {
			page.Line(output.Plain, "")
		}
		describeTimeline(&t.Items[i], page)
	}
}

func describeTimeline(t *history.Timeline, page *output.Page) {
	var configs []string
	subject := ""
	for _, e := range t.Events {
		if !slices.Contains(configs, e.Config) {
			configs = append(configs, e.Config)
		}
		if e.Owner != "" {
			subject = fmt.Sprintf(" of %s in Cluster %s", e.Owner, e.Cluster)
		}
	}
	page.Line(output.Cyan, "KubeadmConfig "+t.Namespace+"/"+strings.Join(configs, ", ")+subject)

	header := []string{"EVENT", "TIME", "AFTER", "RENDER", "WRITE", "WHAT", "CONFIG", "DETAIL"}
	rows := buildRows(t, page.Wide)
	if column := slices.Index(header, "CONFIG"); len(configs) == 1 {
		header = slices.Delete(header, column, column+1)
		for i := range rows {
			rows[i].Cells = slices.Delete(rows[i].Cells, column, column+1)
		}
	}
	page.Table(header, slices.Index(header, "WHAT"), rows)
}

// buildRows collapses consecutive equivalent routine events into one row, except in wide output.
func buildRows(t *history.Timeline, wide bool) []output.Row {
	var rows []output.Row
	first, previous := 0, time.Time{}
	for i := range t.Events {
		e := &t.Events[i]
		if !wide && i+1 < len(t.Events) && isRepeatedBy(e, &t.Events[i+1]) {
			continue
		}
		detail := e.Message
		if first < i {
			detail += fmt.Sprintf(" (%d times since %s)", i-first+1, output.FormatTime(t.Events[first].Time))
		}
		rows = append(append(rows, buildRow(e, previous, detail)), buildChangeRows(e.Changes, wide)...)
		first = i + 1
		previous = e.Time
	}
	return rows
}

func isRepeatedBy(e, next *history.Event) bool {
	return e.Routine && next.Routine && len(e.Changes)+len(next.Changes) == 0 &&
		e.Type == next.Type && e.Reason == next.Reason && e.Config == next.Config && (e.ID == 0) == (next.ID == 0)
}

func buildRow(e *history.Event, previous time.Time, detail string) output.Row {
	var id, after string
	if e.ID != 0 {
		id = strconv.FormatUint(e.ID, 10)
	}
	if !previous.IsZero() {
		after = formatDuration(e.Time.Sub(previous))
	}
	return output.Row{Color: cmp.Or(colors[e.Type], output.Plain), Cells: []string{
		id, output.FormatTime(e.Time), after, formatDuration(e.Render.Duration), formatDuration(e.Write.Duration), string(e.Type), e.Config, detail,
	}}
}

func buildChangeRows(changes []history.Change, wide bool) []output.Row {
	var rows []output.Row
	for i, change := range changes {
		if !wide && i == maxDisplayedChanges {
			return append(rows, buildDetailRow(fmt.Sprintf("and %d more, which -o wide shows", len(changes)-i)))
		}
		rows = append(rows, buildDetailRow("changed "+change.String()))
	}
	return rows
}

func buildDetailRow(text string) output.Row {
	return output.Row{Color: output.Plain, Cells: []string{7: "  " + text}}
}

func formatDuration(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d < time.Millisecond:
		return "<1ms"
	case d < 2*time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	default:
		return output.FormatDuration(d)
	}
}

// Describe implements output.Result.
func (r replayView) Describe(page *output.Page) {
	describeRendering(&r.At, page)
	if r.Other == nil {
		for line := range strings.Lines(r.At.GetText()) {
			page.Line(output.Plain, strings.TrimSuffix(line, "\n"))
		}
		return
	}
	describeRendering(r.Other, page)
	for _, change := range r.Changes {
		page.Line(output.Cyan, "# Changed "+change.String())
	}
	if r.Diff == "" {
		page.Line(output.Cyan, "# The masked payloads are the same")
	}
	for line := range strings.Lines(r.Diff) {
		color := map[byte]output.Color{'+': output.Green, '-': output.Red, '@': output.Cyan}[line[0]]
		page.Line(cmp.Or(color, output.Plain), strings.TrimSuffix(line, "\n"))
	}
}

func describeRendering(r *history.Rendering, page *output.Page) {
	page.Line(output.Cyan, fmt.Sprintf("# Event %d at %s: %s data of KubeadmConfig %s, masked", r.Event, output.FormatTime(r.Time), r.Role, r.Config))
	for _, caveat := range r.Caveats {
		page.Line(output.Yellow, "# "+caveat)
	}
}

// listPoints returns the shell completions for --at, each followed by a tab and a description.
func listPoints(t *history.Timelines) []string {
	points := []string{history.Latest}
	for _, timeline := range t.Items {
		for _, e := range timeline.Events {
			if e.ID != 0 {
				points = append(points, fmt.Sprintf("%d\t%s %s", e.ID, output.FormatTime(e.Time), e.Type))
			}
		}
	}
	return points
}
