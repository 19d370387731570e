package payload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstream"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/payload/kubeadm"
	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

func (b *builder) addKubeadm(node *plan.Node) (err error) {
	switch joinPath := specPath.Child("joinConfiguration"); {
	case b.Role == Init:
		node.Kubeadm.Init = true
		node.Kubeadm.Config, err = b.buildInitConfig()
	case b.Role == WorkerJoin && b.Spec.JoinConfiguration.ControlPlane != nil:
		return problemf(InvalidSpec, "%s: must not be set, because the owner is not a control plane Machine", joinPath.Child("controlPlane"))
	case b.Role == WorkerJoin || b.Role == ControlPlaneJoin:
		node.Kubeadm.Config, err = b.buildJoinConfig(node)
	default:
		return problemf(InvalidSpec, "%q is not a role", b.Role)
	}
	if err != nil {
		return problemf(InvalidSpec, "%v", err)
	}
	return nil
}

func (b *builder) buildInitConfig() (yamlnode.Stream, error) {
	optional := func(value string) *string {
		if value == "" {
			return nil
		}
		return &value
	}
	cluster := b.Spec.ClusterConfiguration
	cluster.ControlPlaneEndpoint = cmp.Or(cluster.ControlPlaneEndpoint, b.Cluster.Endpoint)
	return b.api.Init(&cluster, &b.Spec.InitConfiguration, upstream.AdditionalData{
		ClusterName:       optional(b.Cluster.Name),
		KubernetesVersion: optional(b.KubernetesVersion),
		DNSDomain:         optional(b.Cluster.ServiceDomain),
		ServiceSubnet:     optional(b.Cluster.ServiceSubnet),
		PodSubnet:         optional(b.Cluster.PodSubnet),

		ControlPlaneComponentHealthCheckSeconds: b.Spec.InitConfiguration.Timeouts.ControlPlaneComponentHealthCheckSeconds,
	})
}

func (b *builder) buildJoinConfig(node *plan.Node) (yamlnode.Stream, error) {
	join := b.Spec.JoinConfiguration.DeepCopy()
	if b.Role == WorkerJoin {
		taintUninitialized(&join.NodeRegistration)
	} else if join.ControlPlane == nil {
		join.ControlPlane = &bootstrapv1.JoinControlPlane{}
	}
	if file := &join.Discovery.File; !file.IsDefined() {
		b.discoverByToken(&join.Discovery.BootstrapToken)
	} else if file.KubeConfig.IsDefined() {
		kubeconfig, err := b.buildDiscoveryKubeconfig(file.KubeConfig)
		if err != nil {
			return nil, err
		}
		node.Files = append(node.Files, plan.File{
			Field: specPath.Child("joinConfiguration", "discovery", "file"),
			Path:  file.KubeConfigPath, Owner: "root:root", Permissions: "0640", YAML: kubeconfig,
		})
	}
	return b.api.Join(join)
}

// taintUninitialized keeps Pods off a worker until Cluster API has labelled its Node.
func taintUninitialized(registration *bootstrapv1.NodeRegistrationOptions) {
	taints := ptr.Deref(registration.Taints, nil)
	if !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&clusterv1.NodeUninitializedTaint) }) {
		registration.Taints = new(append(taints, clusterv1.NodeUninitializedTaint))
	}
}

// discoverByToken fills in the token discovery fields that the spec omits.
func (b *builder) discoverByToken(discovery *bootstrapv1.BootstrapTokenDiscovery) {
	discovery.Token = cmp.Or(discovery.Token, b.Token)
	if discovery.APIServerEndpoint == "" {
		discovery.APIServerEndpoint = b.getEndpoint()
	}
	if len(discovery.CACertHashes) > 0 {
		return
	}
	source, data := b.getClusterCA()
	ca := secret.Certificate{KeyPair: &certs.KeyPair{Cert: data}}
	var err error
	if discovery.CACertHashes, err = ca.Hashes(); err != nil {
		b.recordMissingCertificate(source, "has no valid certificate in "+secret.TLSCrtDataName)
	}
}

func (b *builder) buildDiscoveryKubeconfig(kubeconfig bootstrapv1.FileDiscoveryKubeConfig) (yamlnode.Stream, error) {
	if kubeconfig.Cluster.Server == "" {
		kubeconfig.Cluster.Server = "https://" + b.getEndpoint()
	}
	if len(kubeconfig.Cluster.CertificateAuthorityData) == 0 {
		_, kubeconfig.Cluster.CertificateAuthorityData = b.getClusterCA()
	}
	return kubeadm.DiscoveryKubeconfig(kubeconfig)
}

func (b *builder) getEndpoint() string {
	if b.Cluster.Endpoint == "" {
		b.missingEndpoint = problemf(MissingEndpoint, "Cluster %s has no spec.controlPlaneEndpoint yet", b.Cluster.Name)
	}
	return b.Cluster.Endpoint
}

func (b *builder) getClusterCA() (Source, []byte) {
	source := Source{Secret, secret.Name(b.Cluster.Name, secret.ClusterCA)}
	return source, b.Sources[source][secret.TLSCrtDataName]
}
