// Package offline renders payloads from manifests, without a cluster. It resolves the renderer's
// inputs from the manifests, and uses placeholders for the missing ones.
package offline

import (
	"encoding/json"
	"fmt"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	conversionutil "sigs.k8s.io/cluster-api/util/conversion"

	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/validation"
)

// The kinds that hold a KubeadmConfig's spec.
const (
	KindConfig               = "KubeadmConfig"
	KindTemplate             = "KubeadmConfigTemplate"
	KindControlPlane         = "KubeadmControlPlane"
	KindControlPlaneTemplate = "KubeadmControlPlaneTemplate"
)

// layout holds the paths of a kind's spec, and of the metadata that propagates to its configs.
type layout struct {
	group, spec, metadata string
}

var layouts = map[string]layout{
	KindConfig:               {bootstrapv1.GroupVersion.Group, "spec", "metadata"},
	KindTemplate:             {bootstrapv1.GroupVersion.Group, "spec.template.spec", "spec.template.metadata"},
	KindControlPlane:         {controlplanev1.GroupVersion.Group, "spec.kubeadmConfigSpec", "spec.machineTemplate.metadata"},
	KindControlPlaneTemplate: {controlplanev1.GroupVersion.Group, "spec.template.spec.kubeadmConfigSpec", "spec.template.spec.machineTemplate.metadata"},
}

// ListLimits are the CRD's limits on the lists whose cost, in conversion or
// rendering, grows faster than their length.
var ListLimits = []struct {
	Path     string
	MaxItems int
}{
	{"files", 200},
	{"diskSetup.partitions", 100},
	{"clusterConfiguration.apiServer.extraVolumes", 100},
	{"clusterConfiguration.controllerManager.extraVolumes", 100},
	{"clusterConfiguration.scheduler.extraVolumes", 100},
}

// MaxConfigValues limits the values in one config, whose typed form takes many
// times the memory of its manifest. The CRD's limits keep a real config far below it.
const MaxConfigValues = 100_000

// Config is an object of one of the four kinds, with its spec at v1beta2.
type Config struct {
	*manifest.Object
	validation.Subject
	// UnknownFields are the paths in the spec that the API does not have.
	UnknownFields []string
}

// HoldsConfig reports whether object is of one of the four kinds.
func HoldsConfig(object *manifest.Object) bool {
	_, found := layouts[object.Kind]
	return found
}

// Decode reads the spec of an object for which HoldsConfig is true.
func Decode(object *manifest.Object) (*Config, *field.Error) {
	layout := layouts[object.Kind]
	if valueCount := manifest.CountValues(map[string]any(object.Fields)); valueCount > MaxConfigValues {
		return nil, field.Forbidden(field.NewPath("spec"), fmt.Sprintf("the object has %d values, over the limit of %d", valueCount, MaxConfigValues))
	}
	config := &Config{Object: object,
		Spec:         &bootstrapv1.KubeadmConfigSpec{},
		SpecPath:     field.NewPath(layout.spec),
		MetadataPath: field.NewPath(layout.metadata),
		Metadata: clusterv1.ObjectMeta{
			Labels:      object.TextMap(layout.metadata + ".labels"),
			Annotations: object.TextMap(layout.metadata + ".annotations"),
		}}
	for _, limit := range ListLimits {
		if list, _ := object.Value(layout.spec + "." + limit.Path).([]any); len(list) > limit.MaxItems {
			return nil, field.TooMany(config.SpecPath.Child(limit.Path), len(list), limit.MaxItems)
		}
	}
	var fieldErr *field.Error
	switch apiVersion := object.Text("apiVersion"); apiVersion {
	case layout.group + "/v1beta2":
		config.UnknownFields, fieldErr = manifest.Decode(object.Value(layout.spec), config.SpecPath, config.Spec)
	case layout.group + "/v1beta1":
		fieldErr = config.decodeV1Beta1()
	default:
		fieldErr = field.NotSupported(field.NewPath("apiVersion"), apiVersion, []string{layout.group + "/v1beta1", layout.group + "/v1beta2"})
	}
	return config, fieldErr
}

func (c *Config) decodeV1Beta1() (fieldErr *field.Error) {
	spoke := &bootstrapv1beta1.KubeadmConfigSpec{}
	if c.UnknownFields, fieldErr = manifest.Decode(c.Value(c.SpecPath.String()), c.SpecPath, spoke); fieldErr != nil {
		return fieldErr
	}
	stored, fieldErr := c.getStoredSpec()
	if fieldErr != nil {
		return fieldErr
	}
	spec, err := validation.FromV1Beta1(spoke, stored)
	if err != nil {
		return field.InternalError(c.SpecPath, err)
	}
	c.Spec = spec
	return nil
}

// getStoredSpec is the v1beta2 spec that the API server attaches to an object served at v1beta1.
func (c *Config) getStoredSpec() (*bootstrapv1.KubeadmConfigSpec, *field.Error) {
	spec := &bootstrapv1.KubeadmConfigSpec{}
	data, found := c.TextMap("metadata.annotations")[conversionutil.DataAnnotation]
	if !found {
		return spec, nil
	}
	path := field.NewPath("metadata", "annotations").Key(conversionutil.DataAnnotation)
	if len(data) > apivalidation.TotalAnnotationSizeLimitB {
		return nil, field.TooLong(path, "", apivalidation.TotalAnnotationSizeLimitB)
	}
	var stored manifest.Fields
	if err := json.Unmarshal([]byte(data), &stored); err != nil {
		return nil, field.Invalid(path, field.OmitValueType{}, "must be a JSON object")
	}
	_, fieldErr := manifest.Decode(stored.Value(c.SpecPath.String()), path, spec)
	return spec, fieldErr
}

// IsControlPlane reports whether the control plane provider makes configs from c.
func (c *Config) IsControlPlane() bool {
	return c.Kind == KindControlPlane || c.Kind == KindControlPlaneTemplate
}
