package migration

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/cli/output"
)

// Ref identifies an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefTo returns the Ref of object, which has the given kind.
func RefTo(kind string, object metav1.Object) Ref {
	return Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Severity says whether a finding blocks the migration.
type Severity string

// The severities.
const (
	Blocker Severity = "blocker"
	Warning Severity = "warning"
)

// Finding is a blocker or a warning for a migration. Its message never quotes content.
type Finding struct {
	Severity Severity `json:"severity"`
	Object   Ref      `json:"object"`
	Message  string   `json:"message"`
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s: %s", f.Severity, f.Object, f.Message) }

// Findings is a list of Finding values.
type Findings []Finding

// Add appends a finding.
func (f *Findings) Add(severity Severity, object Ref, format string, args ...any) {
	*f = append(*f, Finding{severity, object, fmt.Sprintf(format, args...)})
}

// Sorted returns the findings with the blockers first and without duplicates, which occur because
// every config of a Cluster reports that Cluster's errors.
func (f Findings) Sorted() Findings {
	sorted := append(Findings{}, f...)
	slices.SortFunc(sorted, func(a, b Finding) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(sorted)
}

// Count returns the number of findings with the given severity.
func (f Findings) Count(severity Severity) int {
	count := 0
	for _, finding := range f {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// Describe writes one line for each finding.
func (f Findings) Describe(page *output.Page) {
	colors := map[Severity]output.Color{Blocker: output.Red, Warning: output.Yellow}
	for _, finding := range f {
		page.Line(colors[finding.Severity], finding.String())
	}
}
