package payload

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Reason classifies a Problem. Reasons appear in conditions and metrics.
type Reason string

// Why a payload cannot be rendered.
const (
	// MissingSource: a Secret, a ConfigMap or one of their keys is absent.
	MissingSource Reason = "MissingSource"
	// MissingCertificate: a certificate Secret is absent, incomplete or unreadable.
	MissingCertificate Reason = "MissingCertificate"
	// MissingEndpoint: a join needs the Cluster's control plane endpoint.
	MissingEndpoint Reason = "WaitingForEndpoint"
	// UnsupportedVersion: the Kubernetes version is empty, malformed or too old.
	UnsupportedVersion Reason = "UnsupportedVersion"
	// InvalidTemplate: a file with contentFormat Template does not parse or run.
	InvalidTemplate Reason = "InvalidTemplate"
	// InvalidSpec: a field or annotation cannot be honoured.
	InvalidSpec Reason = "InvalidSpec"
	// TooLarge: the payload exceeds a Secret's capacity or the max-size annotation.
	TooLarge Reason = "PayloadTooLarge"
)

// Problem is why an Input cannot be rendered. Message names the field or
// object to fix and never quotes content, so it is safe in a condition or log.
type Problem struct { //nolint:errname // It is a result to report as much as an error.
	Reason  Reason
	Message string
}

func (p *Problem) Error() string { return p.Message }

func problemf(reason Reason, format string, arguments ...any) error {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, arguments...)}
}

// newInvalidSpecProblem includes only the first few errors, so that the message fits in a condition.
func newInvalidSpecProblem(errs field.ErrorList) error {
	const shown = 5
	return problemf(InvalidSpec, "%v", errs[:min(len(errs), shown)].ToAggregate())
}
