package offline

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/manifest"
)

var kindsByGroup = map[string][]string{
	clusterv1.GroupVersion.Group:      {"Cluster", "ClusterClass", "Machine", "MachineDeployment", "MachinePool"},
	bootstrapv1.GroupVersion.Group:    {KindConfig, KindTemplate},
	controlplanev1.GroupVersion.Group: {KindControlPlane, KindControlPlaneTemplate},
}

// MistypedKind detects a misspelled kind, which would otherwise be skipped as a kind of another
// provider in the same API group.
func MistypedKind(object *manifest.Object) *field.Error {
	// AWS's NodeadmConfig is at edit distance 3, and must not match.
	const suggestion = 2
	kinds := kindsByGroup[object.Group]
	if kinds == nil || slices.Contains(kinds, object.Kind) {
		return nil
	}
	if object.Kind == "" {
		return field.Required(field.NewPath("kind"), "is missing")
	}
	for _, kind := range kinds {
		if len(object.Kind) <= len(kind)+suggestion && levenshtein.ComputeDistance(strings.ToLower(object.Kind), strings.ToLower(kind)) <= suggestion {
			return field.Invalid(field.NewPath("kind"), object.Kind, "unknown kind; did you mean "+kind+"?")
		}
	}
	return nil
}
