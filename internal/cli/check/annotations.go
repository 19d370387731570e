package check

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/validation"
)

// propagationPaths lists, by kind, the metadata paths whose annotations propagate to a KubeadmConfig.
var propagationPaths = map[string][]string{
	offline.KindConfig:               {"metadata"},
	offline.KindTemplate:             {"spec.template.metadata"},
	offline.KindControlPlane:         {"spec.machineTemplate.metadata"},
	offline.KindControlPlaneTemplate: {"spec.template.spec.machineTemplate.metadata"},
	"MachineDeployment":              {"spec.template.metadata"},
	"MachinePool":                    {},
	"Cluster":                        {"spec.topology.controlPlane.metadata", "spec.topology.workers.machineDeployments[].metadata"},
	"ClusterClass": {
		"spec.controlPlane.metadata",
		"spec.workers.machineDeployments[].metadata", "spec.workers.machineDeployments[].template.metadata",
	},
}

// nonConfigAnnotations are valid only on other kinds.
var nonConfigAnnotations = map[string][]string{
	"Cluster":     {annotation.KubeconfigSecretName, annotation.KubeconfigSecretKey},
	"MachinePool": {annotation.DataRevision, annotation.ConfigChecksum},
}

// checkAnnotations validates bootstream's annotations on the object that declares them, so that the
// finding names the object to edit.
func (c *checker) checkAnnotations(object *manifest.Object) {
	propagatedPaths, isRelevant := propagationPaths[object.Kind]
	// The topology controller copies annotations to several metadata fields of the objects that it generates.
	_, isGenerated := object.Child("metadata.labels")[clusterv1.ClusterTopologyOwnedLabel]
	if !isRelevant {
		return
	}
	walk(map[string]any(object.Fields), nil, "", func(value any, path *field.Path, shape string) {
		metadata, isMap := value.(map[string]any)
		if !isMap || !strings.HasSuffix(shape, "metadata") {
			return
		}
		annotations := manifest.Fields(metadata).TextMap("annotations")
		if shape == "metadata" {
			maps.DeleteFunc(annotations, func(name, _ string) bool { return slices.Contains(nonConfigAnnotations[object.Kind], name) })
		}
		_, errs := validation.Options(annotations, path)
		c.addErrors(object, errs...)
		if len(errs) == 0 && !isGenerated && !slices.Contains(propagatedPaths, shape) {
			c.checkMisplacedAnnotations(object, annotations, path)
		}
	})
}

func (c *checker) checkMisplacedAnnotations(object *manifest.Object, annotations map[string]string, metadata *field.Path) {
	expectedLocation := "the KubeadmConfig, or its template's spec.template.metadata"
	if shapes := propagationPaths[object.Kind]; len(shapes) == 1 {
		expectedLocation = shapes[0]
	}
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(name, annotation.Prefix) {
			c.add(Warning, object, metadata.Child("annotations").Key(name).String(), "has no effect here: put it in "+expectedLocation)
		}
	}
}
