package snapshot

import (
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/json"

	"github.com/bootstream/bootstream/internal/model/conditions"
)

// Spec is a KubeadmConfig's spec as the API server sent it. It stays JSON so
// that a field from a newer CRD than ours is noticed rather than dropped.
type Spec string

type parsedSpec struct {
	spec    *bootstrapv1.KubeadmConfigSpec
	problem conditions.Cause
}

// The Machines of one deployment have equal specs, so a few entries serve many configs.
var parsedSpecs, _ = lru.New[Spec, parsedSpec](64)

// Parse decodes the known fields of the spec, and returns a cause if any field is unknown or malformed. The result is
// shared: callers must not modify it.
func (s Spec) Parse() (*bootstrapv1.KubeadmConfigSpec, conditions.Cause) {
	parsed, ok := parsedSpecs.Get(s)
	if !ok {
		parsed = s.parse()
		parsedSpecs.Add(s, parsed)
	}
	return parsed.spec, parsed.problem
}

func (s Spec) parse() parsedSpec {
	parsed := parsedSpec{spec: &bootstrapv1.KubeadmConfigSpec{}}
	if s == "" {
		return parsed
	}
	unknown, err := json.UnmarshalStrict([]byte(s), parsed.spec, json.DisallowUnknownFields)
	switch {
	case err != nil:
		// The decoder's own message may quote the value, which can be a token.
		parsed.problem = conditions.NewCause(conditions.InvalidSpec,
			"spec has a value of the wrong form; each of spec.initConfiguration.bootstrapTokens must match [a-z0-9]{6}.[a-z0-9]{16}")
	case len(unknown) > 0:
		parsed.problem = conditions.NewCause(conditions.UnknownField,
			"This release of bootstream does not know %s: upgrade bootstream or remove the field", joinFieldPaths(unknown))
	}
	return parsed
}

func joinFieldPaths(errs []error) string {
	paths := make([]string, 0, len(errs))
	for _, err := range errs {
		if field, ok := err.(json.FieldError); ok { //nolint:errorlint // UnmarshalStrict does not wrap them.
			paths = append(paths, fmt.Sprintf("spec.%s", field.FieldPath()))
		}
	}
	return strings.Join(paths, ", ")
}
