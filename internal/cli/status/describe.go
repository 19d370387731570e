package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootstream/bootstream/internal/cli/output"
	"github.com/bootstream/bootstream/internal/model/conditions"
)

var colors = map[conditions.State]output.Color{
	conditions.Failed: output.Red, conditions.Waiting: output.Yellow, conditions.New: output.Yellow, conditions.Paused: output.Yellow, conditions.Ready: output.Green, Joined: output.Green,
}

// Describe implements output.Result. Joined nodes are only counted, unless the output is wide or the
// config was selected by name.
func (s *Status) Describe(page *output.Page) {
	for _, warning := range s.Warnings {
		page.Line(output.Yellow, "Warning: "+warning)
	}
	if len(s.Clusters) == 0 {
		page.Line(output.Plain, "No KubeadmConfigs found")
	}
	now := time.Now()
	for i := range s.Clusters {
		if i > 0 {
			page.Line(output.Plain, "")
		}
		s.Clusters[i].describe(page, page.Wide || s.isSelectedByName, now)
	}
}

func (c *Cluster) describe(page *output.Page, all bool, now time.Time) {
	page.Line(output.Cyan, c.formatSummary())
	if lock := c.InitLock; lock != nil {
		page.Line(output.Plain, fmt.Sprintf("Machine %s has held the init lock for %s", lock.Machine, output.FormatDuration(now.Sub(lock.Since))))
	}
	var rows []output.Row
	for i := range c.Configs {
		if config := &c.Configs[i]; all || config.State != Joined {
			rows = append(rows, config.buildRow(now))
		}
	}
	if header := []string{"CONFIG", "OWNER", "ROLE", "STATE", "FOR", "TOKEN", "DETAIL"}; len(rows) > 0 {
		page.Table(header, slices.Index(header, "STATE"), rows)
	}
}

func (c *Cluster) formatSummary() string {
	counts := map[conditions.State]int{}
	for i := range c.Configs {
		counts[c.Configs[i].State]++
	}
	var parts []string
	for _, state := range states {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", strings.ToLower(string(state))))
		}
	}
	title := "Cluster " + c.Namespace + "/" + c.Name
	if c.Name == "" {
		title = "In no cluster yet, in namespace " + c.Namespace
	}
	return title + ": " + strings.Join(parts, ", ")
}

func (c *Config) buildRow(now time.Time) output.Row {
	age, detail, color := "-", c.Message, colors[c.State]
	if !c.Since.IsZero() {
		age = output.FormatDuration(now.Sub(c.Since))
	}
	if c.State == conditions.Failed {
		detail = string(c.Reason) + ": " + detail
	}
	if t := c.Token; c.State == conditions.Ready && t != nil && t.isRequired && !t.InSpec && !t.Expires.IsZero() && t.Expires.Before(now) {
		detail = "The token has lapsed, so no node can join until bootstream renews it. Is it running?"
		color = output.Red
	}
	if c.Warning != "" {
		detail = strings.TrimPrefix(detail+". Warning: "+c.Warning, ". ")
	}
	return output.Row{Color: color, Cells: []string{
		c.Name, cmp.Or(c.Owner, "-"), cmp.Or(string(c.Role), "-"), string(c.State), age, c.Token.describe(now), detail,
	}}
}

func (t *Token) describe(now time.Time) string {
	switch {
	case t == nil:
		return "-"
	case t.Ended != "":
		return t.ID + " " + strings.ToLower(t.Ended)
	case t.InSpec && t.Expires.Before(now):
		return t.ID + " expiry unknown"
	case t.InSpec:
		return t.ID + " valid for at least " + output.FormatDuration(t.Expires.Sub(now))
	case t.Expires.IsZero():
		return t.ID
	case t.Expires.Before(now):
		return t.ID + " expired " + output.FormatDuration(now.Sub(t.Expires)) + " ago"
	}
	return t.ID + formatRenewalTime(" rotates", t.Rotates, now) + formatRenewalTime(" extends", t.Extends, now) + " expires in " + output.FormatDuration(t.Expires.Sub(now))
}

func formatRenewalTime(verb string, at, now time.Time) string {
	switch {
	case at.IsZero():
		return ""
	case at.Before(now):
		return " overdue by " + output.FormatDuration(now.Sub(at)) + ","
	default:
		return verb + " in " + output.FormatDuration(at.Sub(now)) + ","
	}
}
