package webhook

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/cluster-api/util/topology"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Mode selects how the webhook handles an edit that would have no effect. It is a pflag.Value, and its
// zero value is Enforce.
type Mode string

// The modes.
const (
	// Enforce rejects the edit.
	Enforce Mode = "enforce"
	// Warn admits the edit with a warning.
	Warn Mode = "warn"
)

func (m *Mode) String() string {
	if *m == "" {
		return string(Enforce)
	}
	return string(*m)
}

// Set parses a flag's value.
func (m *Mode) Set(value string) error {
	if value != string(Enforce) && value != string(Warn) {
		return errors.New("must be enforce or warn")
	}
	*m = Mode(value)
	return nil
}

// Type names the flag's value in usage text.
func (*Mode) Type() string { return "enforce|warn" }

// maxNamedFields keeps a rejection readable when most of a spec was replaced.
const maxNamedFields = 10

// rejectChanges records that the changed fields under path are immutable.
func (v *admissionResult) rejectChanges(mode Mode, path *field.Path, changed []string, hint string) {
	if len(changed) == 0 {
		return
	}
	names := strings.Join(changed[:min(len(changed), maxNamedFields)], ", ")
	if more := len(changed) - maxNamedFields; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	if mode == Warn {
		v.warnings = append(v.warnings, "changed "+names, hint)
		return
	}
	v.errs = append(v.errs, field.Forbidden(path, fmt.Sprintf("cannot change %s: %s", names, hint)))
}

// isTopologyDryRun reports whether the request is a dry run with which the topology controller detects
// changes, so that it can rotate the object instead of updating it.
func isTopologyDryRun(ctx context.Context, object metav1.Object) bool {
	request, err := admission.RequestFromContext(ctx)
	return err == nil && topology.IsDryRunRequest(request, object)
}
