package kubeadm

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

// Unsupported returns the fields that spec sets and this API version lacks. They are omitted instead
// of rejected, because one template often serves Machines both before and after an upgrade.
func (a API) Unsupported(spec *bootstrapv1.KubeadmConfigSpec, path *field.Path) []*field.Path {
	if !a.IsV1Beta3() {
		return nil
	}
	var found finder
	cluster, at := &spec.ClusterConfiguration, path.Child("clusterConfiguration")
	found.add(cluster.CertificateValidityPeriodDays != 0, at.Child("certificateValidityPeriodDays"))
	found.add(cluster.EncryptionAlgorithm != "", at.Child("encryptionAlgorithm"))
	found.checkComponent(cluster.APIServer.ExtraArgs, cluster.APIServer.ExtraEnvs, at.Child("apiServer"))
	found.checkComponent(cluster.ControllerManager.ExtraArgs, cluster.ControllerManager.ExtraEnvs, at.Child("controllerManager"))
	found.checkComponent(cluster.Scheduler.ExtraArgs, cluster.Scheduler.ExtraEnvs, at.Child("scheduler"))
	found.checkComponent(cluster.Etcd.Local.ExtraArgs, cluster.Etcd.Local.ExtraEnvs, at.Child("etcd", "local"))

	init, join := &spec.InitConfiguration, &spec.JoinConfiguration
	found.checkNode(init.NodeRegistration, init.Timeouts, path.Child("initConfiguration"))
	found.add(init.Timeouts.TLSBootstrapSeconds != nil, path.Child("initConfiguration", "timeouts", "tlsBootstrapSeconds"))
	found.checkNode(join.NodeRegistration, join.Timeouts, path.Child("joinConfiguration"))
	return found
}

type finder []*field.Path

func (f *finder) add(isSet bool, path *field.Path) {
	if isSet {
		*f = append(*f, path)
	}
}

func (f *finder) checkComponent(args []bootstrapv1.Arg, envs *[]bootstrapv1.EnvVar, path *field.Path) {
	f.checkRepeatedArgs(args, path.Child("extraArgs"))
	f.add(envs != nil && len(*envs) > 0, path.Child("extraEnvs"))
}

func (f *finder) checkNode(registration bootstrapv1.NodeRegistrationOptions, timeouts bootstrapv1.Timeouts, path *field.Path) {
	f.checkRepeatedArgs(registration.KubeletExtraArgs, path.Child("nodeRegistration", "kubeletExtraArgs"))
	f.add(registration.ImagePullSerial != nil, path.Child("nodeRegistration", "imagePullSerial"))
	f.add(timeouts.KubeletHealthCheckSeconds != nil, path.Child("timeouts", "kubeletHealthCheckSeconds"))
	f.add(timeouts.KubernetesAPICallSeconds != nil, path.Child("timeouts", "kubernetesAPICallSeconds"))
	f.add(timeouts.EtcdAPICallSeconds != nil, path.Child("timeouts", "etcdAPICallSeconds"))
	f.add(timeouts.DiscoverySeconds != nil, path.Child("timeouts", "discoverySeconds"))
}

// checkRepeatedArgs finds the arguments that a later one of the same name replaces: v1beta3 keeps them in a map.
func (f *finder) checkRepeatedArgs(args []bootstrapv1.Arg, path *field.Path) {
	for i, arg := range args {
		f.add(slices.ContainsFunc(args[i+1:], func(later bootstrapv1.Arg) bool { return later.Name == arg.Name }), path.Index(i))
	}
}
