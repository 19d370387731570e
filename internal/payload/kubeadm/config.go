// Package kubeadm writes kubeadm's configuration file in the API version that
// a Kubernetes version needs, and reads the join settings back from one.
package kubeadm

import (
	"errors"
	"fmt"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	kubeadmtypes "sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstream"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstreamhub"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstreamv1beta3"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstreamv1beta4"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// API is a version of kubeadm's configuration API.
type API struct{ version schema.GroupVersion }

// APIFor returns the API that the kubeadm of a Kubernetes version reads.
func APIFor(kubernetesVersion string) (API, error) {
	if kubernetesVersion == "" {
		return API{}, errors.New("the owner has no Kubernetes version: set its version field")
	}
	parsed, err := semver.ParseTolerant(kubernetesVersion)
	if err != nil {
		return API{}, fmt.Errorf("the owner's Kubernetes version %q is not a semantic version", kubernetesVersion)
	}
	version, err := kubeadmtypes.KubeVersionToKubeadmAPIGroupVersion(parsed)
	if err != nil {
		return API{}, fmt.Errorf("the owner's Kubernetes version %s is not supported: the oldest is v1.22.0", kubernetesVersion)
	}
	return API{version}, nil
}

// IsV1Beta3 reports whether this is the older API, which lacks some of the spec's fields.
func (a API) IsV1Beta3() bool { return a.version == upstreamv1beta3.GroupVersion }

// Init returns the file for `kubeadm init`.
func (a API) Init(cluster *bootstrapv1.ClusterConfiguration, init *bootstrapv1.InitConfiguration, data upstream.AdditionalData) (yamlnode.Stream, error) {
	var clusterObject, initObject conversion.Convertible = &upstreamv1beta4.ClusterConfiguration{}, &upstreamv1beta4.InitConfiguration{}
	if a.IsV1Beta3() {
		clusterObject = &upstreamv1beta3.ClusterConfiguration{}
		initObject = &upstreamv1beta3.InitConfiguration{}
	}
	first, err := a.buildDocument("ClusterConfiguration", clusterObject, &upstreamhub.ClusterConfiguration{ClusterConfiguration: *cluster.DeepCopy()}, data)
	if err != nil {
		return nil, err
	}
	second, err := a.buildDocument("InitConfiguration", initObject, &upstreamhub.InitConfiguration{InitConfiguration: *init.DeepCopy()}, data)
	return yamlnode.Stream{first, second}, err
}

// Join returns the file for `kubeadm join`. It may change join.
func (a API) Join(join *bootstrapv1.JoinConfiguration) (yamlnode.Stream, error) {
	var object conversion.Convertible = &upstreamv1beta4.JoinConfiguration{}
	if a.IsV1Beta3() {
		object = &upstreamv1beta3.JoinConfiguration{}
	}
	document, err := a.buildDocument("JoinConfiguration", object, &upstreamhub.JoinConfiguration{JoinConfiguration: *join}, upstream.AdditionalData{})
	return yamlnode.Stream{document}, err
}

func (a API) buildDocument(kind string, object conversion.Convertible, from conversion.Hub, data upstream.AdditionalData) (yamlnode.Map, error) {
	if err := object.ConvertFrom(from); err != nil {
		return nil, fmt.Errorf("converting to kubeadm's %s: %w", kind, err)
	}
	if setter, takesData := object.(upstream.AdditionalDataSetter); takesData {
		setter.SetAdditionalData(data)
	}
	object.GetObjectKind().SetGroupVersionKind(a.version.WithKind(kind))
	return yamlnode.FromObject(object)
}
