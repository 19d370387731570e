package harness

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Endpoint is every Cluster's control plane endpoint. Nothing is there: the
// kubeconfig Secret is what leads to the workload server.
var Endpoint = clusterv1.APIEndpoint{Host: "api.cluster.test", Port: 6443}

// ClusterOptions describe a Cluster. The zero value is one that is ready for
// `kubeadm init`: it has infrastructure, an endpoint, certificates and a kubeconfig.
type ClusterOptions struct {
	// Name is generated if empty.
	Name string
	// Initialized says that the control plane is up, so that nodes can join.
	Initialized bool
	// These each leave one thing out.
	NoInfrastructure, NoEndpoint, NoCertificates, NoKubeconfig bool
	// Certificates are made by [NewCertificates] if nil.
	Certificates secret.Certificates
	// ControlPlaneVersion, if set, gives the Cluster a KubeadmControlPlane of the same name.
	ControlPlaneVersion string
	// Edit may change the Cluster before it is created.
	Edit func(*clusterv1.Cluster)
}

// Cluster is a Cluster on the management server. The embedded object is as it
// was last read or written.
type Cluster struct {
	*clusterv1.Cluster
	// Certificates are those in its Secrets, unless it was made without.
	Certificates secret.Certificates

	s *Sandbox
}

// Cluster creates a Cluster with its Secrets.
func (s *Sandbox) Cluster(options ClusterOptions) *Cluster {
	s.t.Helper()
	c := &Cluster{s: s, Cluster: s.newCluster(options), Certificates: options.Certificates}
	if options.ControlPlaneVersion != "" {
		c.createControlPlane(options.ControlPlaneVersion)
	}
	if options.Edit != nil {
		options.Edit(c.Cluster)
	}
	s.Create(c.Cluster)
	if !options.NoCertificates {
		c.CreateCertificates()
	}
	if !options.NoKubeconfig {
		s.Create(kubeconfig.GenerateSecret(c.Cluster, s.WorkloadUser.Kubeconfig(s.t)))
	}
	s.UpdateStatus(c.Cluster, func() {
		c.Status.Initialization.InfrastructureProvisioned = new(!options.NoInfrastructure)
		c.setInitialized(options.Initialized)
	})
	return c
}

func (s *Sandbox) newCluster(options ClusterOptions) *clusterv1.Cluster {
	cluster := &clusterv1.Cluster{
		Namespace: s.Namespace, Name: cmp.Or(options.Name, s.newName("cluster")),
		Spec: clusterv1.ClusterSpec{ClusterNetwork: clusterv1.ClusterNetwork{
			ServiceDomain: "cluster.local",
			Services:      clusterv1.NetworkRanges{CIDRBlocks: []string{"10.96.0.0/12"}},
			Pods:          clusterv1.NetworkRanges{CIDRBlocks: []string{"192.168.0.0/16"}},
		}},
	}
	if !options.NoEndpoint {
		cluster.Spec.ControlPlaneEndpoint = Endpoint
	}
	return cluster
}

func (c *Cluster) createControlPlane(version string) {
	c.s.t.Helper()
	controlPlane := &controlplanev1.KubeadmControlPlane{
		Name: c.Name, Labels: map[string]string{clusterv1.ClusterNameLabel: c.Name}}
	controlPlane.Spec.Version = version
	controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = infrastructureRef("TestMachineTemplate", c.Name)
	c.s.Create(controlPlane)
	c.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{
		APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: c.Name,
	}
}

// NewCertificates generates a cluster's certificates, with keys that are quick to make.
func NewCertificates(t T) secret.Certificates {
	t.Helper()
	certificates := secret.NewCertificatesForInitialControlPlane(&bootstrapv1.ClusterConfiguration{
		EncryptionAlgorithm: bootstrapv1.EncryptionAlgorithmECDSAP256,
	})
	Must(t, certificates.Generate())
	return certificates
}

// CreateCertificates creates the certificate Secrets, as a control plane provider does.
func (c *Cluster) CreateCertificates() {
	c.s.t.Helper()
	if c.Certificates == nil {
		c.Certificates = NewCertificates(c.s.t)
	}
	for _, certificate := range c.Certificates {
		c.s.Create(certificate.AsSecret(client.ObjectKeyFromObject(c.Cluster), ownerReference(c.s.t, c.Cluster)))
	}
}

// ProvisionInfrastructure reports the infrastructure as ready.
func (c *Cluster) ProvisionInfrastructure() {
	c.s.t.Helper()
	c.s.UpdateStatus(c.Cluster, func() { c.Status.Initialization.InfrastructureProvisioned = new(true) })
}

// SetEndpoint sets the control plane endpoint.
func (c *Cluster) SetEndpoint(endpoint clusterv1.APIEndpoint) {
	c.s.t.Helper()
	c.s.Update(c.Cluster, func() { c.Spec.ControlPlaneEndpoint = endpoint })
}

// Initialize reports the control plane as initialized.
func (c *Cluster) Initialize() {
	c.s.t.Helper()
	c.s.UpdateStatus(c.Cluster, func() { c.setInitialized(true) })
}

func (c *Cluster) setInitialized(initialized bool) {
	condition := metav1.Condition{
		Type:   clusterv1.ClusterControlPlaneInitializedCondition,
		Status: metav1.ConditionFalse, Reason: clusterv1.ClusterControlPlaneNotInitializedReason,
	}
	if initialized {
		condition.Status, condition.Reason = metav1.ConditionTrue, clusterv1.ClusterControlPlaneInitializedReason
		c.Status.Initialization.ControlPlaneInitialized = new(true)
	}
	meta.SetStatusCondition(&c.Status.Conditions, condition)
}

// SetPaused pauses the Cluster, or lets it go on.
func (c *Cluster) SetPaused(paused bool) {
	c.s.t.Helper()
	c.s.Update(c.Cluster, func() { c.Spec.Paused = &paused })
}

// InitLock returns the ConfigMap that is the cluster's init lock, or nil.
func (c *Cluster) InitLock() *corev1.ConfigMap {
	c.s.t.Helper()
	if lock := (&corev1.ConfigMap{}); c.s.Get(c.Name+"-lock", lock) {
		return lock
	}
	return nil
}
