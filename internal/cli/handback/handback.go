// Package handback implements `bootstream handback`. The kubeadm bootstrap provider renews only the
// tokens in a config's spec, which the services never write, so this command copies the tokens there.
// It needs only the Kubernetes API.
package handback

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/cli/output"
)

// Options select the configs and configure Run.
type Options struct {
	Scope migration.Scope
	// DryRun makes the API server validate each change without storing it.
	DryRun bool
	// IgnoreLeader continues although a watcher holds a Lease, as a watcher with another scope may.
	IgnoreLeader bool
}

// Change lists the edits made to one config.
type Change struct {
	Object migration.Ref `json:"object"`
	Owner  string        `json:"owner,omitempty"`
	// Edits identify a token only by its ID.
	Edits []string `json:"edits"`
}

// Report is the result. A blocker is a config that was not handed back.
type Report struct {
	DryRun   bool               `json:"dryRun,omitempty"`
	Configs  int                `json:"configs"`
	Changes  []Change           `json:"changes"`
	Findings migration.Findings `json:"findings"`
}

// Run hands the configs in scope back to upstream. It is idempotent.
func Run(ctx context.Context, c client.Client, options Options) (*Report, error) {
	findings, err := checkLeaders(ctx, c, options)
	if err != nil {
		return nil, err
	}
	c = client.WithFieldOwner(c, annotation.HandbackFieldManager)
	if options.DryRun {
		c = client.NewDryRunClient(c)
	}
	results, err := migration.ForEachConfig(ctx, c, options.Scope, func(ctx context.Context, m *migration.ConfigInfo) (result, error) {
		return handBack(ctx, c, m)
	})
	if err != nil {
		return nil, err
	}
	report := &Report{DryRun: options.DryRun, Configs: len(results), Changes: []Change{}}
	for _, r := range results {
		if findings = append(findings, r.findings...); len(r.Edits) > 0 {
			report.Changes = append(report.Changes, r.Change)
		}
	}
	report.Findings = findings.Sorted()
	return report, nil
}

type result struct {
	Change
	findings migration.Findings
}

// handBack reports a failed write as a finding, so that one config does not block the others.
func handBack(ctx context.Context, c client.Client, m *migration.ConfigInfo) (result, error) {
	r := result{Object: m.Ref()}
	if m.Owner != nil {
		r.Owner = m.Owner.String()
	}
	var err error
	if r.findings, err = findUnsupportedFeatures(ctx, m); err != nil {
		return r, err
	}
	edit, err := planEdit(ctx, m)
	if err != nil {
		return r, err
	}
	if err := edit.apply(ctx, c, m); err != nil {
		r.findings.Add(migration.Blocker, m.Ref(), "%v; run handback again", err)
	} else {
		r.Edits = edit.descriptions
	}
	return r, nil
}

// Describe writes a line for each change and finding, and a summary.
func (r *Report) Describe(page *output.Page) {
	for _, change := range r.Changes {
		page.Line(output.Plain, fmt.Sprintf("%s: %s", change.Object, strings.Join(change.Edits, ", ")))
	}
	r.Findings.Describe(page)
	page.Line(output.Plain, fmt.Sprintf("Configs: %d, changed: %d, failed: %d. Warnings: %d.",
		r.Configs, len(r.Changes), r.Findings.Count(migration.Blocker), r.Findings.Count(migration.Warning)))
	if r.DryRun {
		page.Line(output.Plain, "This was a dry run: nothing was stored.")
	}
}
