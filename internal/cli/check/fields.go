package check

import (
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1beta1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
)

var apiTypes = map[string]func() any{
	"v1beta1 " + offline.KindConfig:               func() any { return &bootstrapv1beta1.KubeadmConfig{} },
	"v1beta2 " + offline.KindConfig:               func() any { return &bootstrapv1.KubeadmConfig{} },
	"v1beta1 " + offline.KindTemplate:             func() any { return &bootstrapv1beta1.KubeadmConfigTemplate{} },
	"v1beta2 " + offline.KindTemplate:             func() any { return &bootstrapv1.KubeadmConfigTemplate{} },
	"v1beta1 " + offline.KindControlPlane:         func() any { return &controlplanev1beta1.KubeadmControlPlane{} },
	"v1beta2 " + offline.KindControlPlane:         func() any { return &controlplanev1.KubeadmControlPlane{} },
	"v1beta1 " + offline.KindControlPlaneTemplate: func() any { return &controlplanev1beta1.KubeadmControlPlaneTemplate{} },
	"v1beta2 " + offline.KindControlPlaneTemplate: func() any { return &controlplanev1.KubeadmControlPlaneTemplate{} },
}

// checkUnknownFields decodes the whole object, because wrong indentation often moves a field out of the spec.
func (c *checker) checkUnknownFields(config *offline.Config) {
	unknown, fieldErr := manifest.Decode(config.Fields, nil, apiTypes[config.Version+" "+config.Kind]())
	if fieldErr != nil {
		c.addErrors(config.Object, fieldErr)
		unknown = config.UnknownFields
	}
	for _, path := range unknown {
		c.add(Error, config.Object, path, "unknown field in "+config.Version)
	}
}

// droppedFields are accepted at v1beta1 and lost in conversion.
var droppedFields = []struct{ path, instead string }{
	{"clusterConfiguration.clusterName", "the Cluster's name is used"},
	{"clusterConfiguration.kubernetesVersion", "the Machine's version is used"},
	{"clusterConfiguration.networking.dnsDomain", "set the Cluster's spec.clusterNetwork.serviceDomain"},
	{"clusterConfiguration.networking.podSubnet", "set the Cluster's spec.clusterNetwork.pods"},
	{"clusterConfiguration.networking.serviceSubnet", "set the Cluster's spec.clusterNetwork.services"},
	{"useExperimentalRetryJoin", "kubeadm retries by itself"},
}

func (c *checker) checkDroppedFields(config *offline.Config) {
	if config.Version != "v1beta1" {
		return
	}
	for _, dropped := range droppedFields {
		path := config.SpecPath.Child(dropped.path).String()
		if value := config.Text(path); value != "" && value != "false" {
			c.add(Warning, config.Object, path, "has no effect, since v1beta2 does not have it: "+dropped.instead)
		}
	}
}
