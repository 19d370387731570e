// Package diff implements `bootstream diff`. It compares each live data Secret with the payload that
// bootstream would render, and reports migration blockers. It is read-only, and never contacts a
// workload cluster.
package diff

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// Run compares the configs and validates the templates in scope. systemNamespace is where bootstream will run.
func Run(ctx context.Context, c client.Client, scope migration.Scope, systemNamespace string) (*Report, error) {
	findings, readable, err := checkCRDs(ctx, c)
	if err != nil || !readable {
		return newReport(nil, findings), err
	}
	templateFindings, err := checkTemplates(ctx, c, scope)
	if err != nil {
		return nil, err
	}
	leaseFindings, err := checkUpstreamLeases(ctx, c, kube.ResolveUpstreamNamespaces(systemNamespace, scope.UpstreamNamespaces))
	if err != nil {
		return nil, err
	}
	results, err := migration.ForEachConfig(ctx, c, scope, compareConfig)
	if err != nil {
		return nil, err
	}
	findings = slices.Concat(findings, templateFindings, leaseFindings)
	configs := make([]Config, len(results))
	for i, e := range results {
		configs[i] = e.Config
		findings = append(findings, e.findings...)
	}
	return newReport(configs, findings), nil
}

// result holds the verdict and the findings for one config.
type result struct {
	Config
	findings migration.Findings
}

// comparison holds the state that computes one result.
type comparison struct {
	result
	m *migration.ConfigInfo
}

func compareConfig(ctx context.Context, m *migration.ConfigInfo) (result, error) {
	e := comparison{m: m, Namespace: m.Config.Namespace, Name: m.Config.Name, PublishedBytes: len(m.Data())}
	if m.Owner != nil {
		e.Owner = m.Owner.String()
		e.Pool = m.Owner.Pool
	}
	if e.findings = checkConfig(m); len(e.findings) > 0 {
		e.Verdict = Refused
	}
	if !m.InUse() {
		e.setVerdict(Unused, "no Machine or pool of an existing Cluster boots from it")
		return e.result, nil
	}
	if err := e.compare(ctx); err != nil {
		return e.result, err
	}
	e.checkSize()
	e.checkSecret()
	e.checkToken()
	e.checkExternalScaling()
	err := e.checkKubeconfig(ctx)
	return e.result, err
}

// setVerdict sets the verdict, unless it is already Refused.
func (e *comparison) setVerdict(verdict Verdict, reason string) {
	if e.Verdict == "" {
		e.Verdict = verdict
		e.Why = reason
	}
}
