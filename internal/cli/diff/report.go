package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/cli/output"
	"github.com/bootstream/bootstream/internal/payload"
)

// Verdict is how a config's published data compares with what bootstream would render.
type Verdict string

// The verdicts.
const (
	// Same means that both payloads have the same effect on a node.
	Same Verdict = "Same"
	// Different means that the payloads differ, and no input is known to have changed.
	Different Verdict = "Different"
	// InputsChanged means that the payloads differ, and an input was written after the data.
	InputsChanged Verdict = "InputsChanged"
	// Unreadable means that the published data does not parse, so it cannot be compared.
	Unreadable Verdict = "Unreadable"
	// Refused means that bootstream would not render the config. A finding has the reason.
	Refused Verdict = "Refused"
	// Incomplete means that an input of the payload does not exist.
	Incomplete Verdict = "Incomplete"
	// NoData means that no data is published.
	NoData Verdict = "NoData"
	// Scrubbed means that bootstream has removed the secrets from a joined node's data.
	Scrubbed Verdict = "Scrubbed"
	// Unused means that no owner boots from the config.
	Unused Verdict = "Unused"
)

// Config is the comparison for one config. It holds no content.
type Config struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Owner     string       `json:"owner,omitempty"`
	Pool      bool         `json:"pool,omitempty"`
	Role      payload.Role `json:"role,omitempty"`

	PublishedBytes int     `json:"publishedBytes,omitempty"`
	RenderedBytes  int     `json:"renderedBytes,omitempty"`
	Verdict        Verdict `json:"verdict"`
	Why            string  `json:"why,omitempty"`
	// Differences names the parts of the payload that differ.
	Differences []string `json:"differences,omitempty"`
}

// Report is the result of a diff.
type Report struct {
	Blockers int                `json:"blockers"`
	Warnings int                `json:"warnings"`
	Configs  []Config           `json:"configs"`
	Findings migration.Findings `json:"findings"`
}

func newReport(configs []Config, findings migration.Findings) *Report {
	findings = findings.Sorted()
	return &Report{
		Blockers: findings.Count(migration.Blocker), Warnings: findings.Count(migration.Warning),
		Configs: append([]Config{}, configs...), Findings: findings,
	}
}

// Describe writes a table of the configs, what differs, the findings and a
// summary. Only a wide page lists the configs whose data is the same.
func (r *Report) Describe(page *output.Page) {
	others := slices.DeleteFunc(slices.Clone(r.Configs), func(c Config) bool { return c.Verdict == Same })
	listed := others
	if page.Wide {
		listed = r.Configs
	}
	if len(listed) > 0 {
		rows := make([]output.Row, len(listed))
		for i, c := range listed {
			rows[i] = c.buildRow()
		}
		header := []string{"NAMESPACE", "NAME", "OWNER", "ROLE", "PUBLISHED", "RENDERED", "VERDICT"}
		page.Table(header, len(header)-1, rows)
		page.Line(output.Plain, "")
	}
	for _, c := range others {
		if explanation := c.explain(page.Wide); explanation != "" {
			page.Line(output.Plain, fmt.Sprintf("%s/%s: %s", c.Namespace, c.Name, explanation))
		}
	}
	r.Findings.Describe(page)
	page.Line(output.Plain, fmt.Sprintf("Configs: %d, the same: %d. Blockers: %d, warnings: %d.",
		len(r.Configs), len(r.Configs)-len(others), r.Blockers, r.Warnings))
}

var colors = map[Verdict]output.Color{Same: output.Green, Refused: output.Red, Different: output.Yellow, Unreadable: output.Yellow}

func (c Config) buildRow() output.Row {
	return output.Row{Color: cmp.Or(colors[c.Verdict], output.Plain), Cells: []string{
		c.Namespace, c.Name, cmp.Or(c.Owner, "-"), cmp.Or(string(c.Role), "-"), formatSize(c.PublishedBytes), formatSize(c.RenderedBytes), string(c.Verdict),
	}}
}

func (c Config) explain(wide bool) string {
	const shown = 8
	var clauses []string
	if names := c.Differences; len(names) > shown && !wide {
		clauses = append(clauses, fmt.Sprintf("differs in %s and %d more", strings.Join(names[:shown], ", "), len(names)-shown))
	} else if len(names) > 0 {
		clauses = append(clauses, "differs in "+strings.Join(names, ", "))
	}
	if c.Why != "" {
		clauses = append(clauses, c.Why)
	}
	if changes := len(c.Differences) > 0 || c.Verdict == Unreadable; changes && c.Pool {
		clauses = append(clauses, "the pool gets bootstream's data at the switch")
	} else if changes {
		clauses = append(clauses, "the Machine keeps its data")
	}
	return strings.Join(clauses, "; ")
}

func formatSize(bytes int) string {
	if bytes == 0 {
		return "-"
	}
	return strconv.Itoa(bytes)
}
