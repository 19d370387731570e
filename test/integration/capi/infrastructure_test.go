package capi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	caPath           = "/etc/kubernetes/pki/ca.crt"
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	joiningGroup     = "system:bootstrappers:kubeadm:default-node-token"
)

var kubeadmConfigMap = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}

// simulatedInfrastructure simulates one cluster's hosts: it does to the workload server what
// kubeadm and the kubelet would, given a host's payload.
type simulatedInfrastructure struct {
	workload *harness.APIServer
	endpoint clusterv1.APIEndpoint

	mu       sync.Mutex
	machines sets.Set[string]
	hosts    map[string]*host
	first    *host
	trouble  error
}

// host is a machine that has booted.
type host struct {
	*payload
	name                       string
	kubeletArgs, apiServerArgs map[string]string
}

func newSimulatedInfrastructure(t *testing.T, workload *harness.APIServer) *simulatedInfrastructure {
	t.Helper()
	address, err := netip.ParseAddrPort(strings.Trim(strings.TrimPrefix(workload.Admin.Config.Host, "https://"), "/"))
	harness.Must(t, err)
	return &simulatedInfrastructure{
		workload: workload, endpoint: clusterv1.APIEndpoint{Host: address.Addr().String(), Port: int32(address.Port())},
		machines: sets.New[string](), hosts: map[string]*host{},
	}
}

func providerID(name string) string { return "test://" + name }

func (s *simulatedInfrastructure) recordMachine(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machines.Insert(name)
}

func (s *simulatedInfrastructure) recordError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = err
}

// history returns every Machine and host that there has been, and the provider's last error.
func (s *simulatedInfrastructure) history() (machines sets.Set[string], hosts map[string]*host, trouble error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machines.Clone(), maps.Clone(s.hosts), s.trouble
}

// boot starts a host, unless it runs already.
func (s *simulatedInfrastructure) boot(ctx context.Context, name, version string, data []byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hosts[name] != nil {
		return nil
	}
	h := &host{name: name}
	if h.payload, err = readPayload(data); err != nil {
		return err
	}
	if h.kubeletArgs, err = h.kubeadm.args(h.kubeadm.NodeRegistration.KubeletExtraArgs); err != nil {
		return err
	}
	enter := s.join
	if h.isInit() {
		enter = s.initialize
	}
	if err := enter(ctx, h); err != nil {
		return err
	}
	if h.isControlPlane() {
		if err := s.startStaticPods(ctx, h); err != nil {
			return err
		}
	}
	if err := s.register(ctx, h, version); err != nil {
		return err
	}
	s.hosts[name] = h
	return nil
}

func (s *simulatedInfrastructure) initialize(ctx context.Context, h *host) error {
	if s.first != nil && s.first.name != h.name {
		return fmt.Errorf("has init data, but %s has initialized the cluster", s.first.name)
	}
	s.first = h
	return client.IgnoreAlreadyExists(s.workload.Client.Create(ctx, &corev1.ConfigMap{
		Namespace: kubeadmConfigMap.Namespace, Name: kubeadmConfigMap.Name,
		Data: map[string]string{"ClusterConfiguration": h.clusterConfiguration},
	}))
}

func (s *simulatedInfrastructure) join(ctx context.Context, h *host) error {
	if s.first == nil {
		return errors.New("has join data, but there is no control plane")
	}
	ca, err := certs.DecodeCertPEM([]byte(s.first.files[caPath]))
	if err != nil {
		return err
	}
	discovery := h.kubeadm.Discovery.BootstrapToken
	switch {
	case discovery.APIServerEndpoint != s.endpoint.String():
		return fmt.Errorf("would join %s, not %s", discovery.APIServerEndpoint, s.endpoint)
	case !slices.Contains(discovery.CACertHashes, fmt.Sprintf("sha256:%x", sha256.Sum256(ca.RawSubjectPublicKeyInfo))):
		return errors.New("does not pin the CA that the cluster was initialized with")
	case h.isControlPlane() && h.files[caPath] != s.first.files[caPath]:
		return errors.New("has another CA than the first control plane node")
	}
	return s.authenticate(ctx, discovery.Token)
}

func (s *simulatedInfrastructure) authenticate(ctx context.Context, token string) error {
	config := rest.AnonymousClientConfig(s.workload.Admin.Config)
	config.BearerToken = token
	api, err := authentication.NewForConfig(config)
	if err != nil {
		return err
	}
	review, err := api.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil && !slices.Contains(review.Status.UserInfo.Groups, joiningGroup) {
		return fmt.Errorf("its token is not in the group %s", joiningGroup)
	}
	return err
}

// startStaticPods takes the API server's arguments from the ConfigMap, as a joining kubeadm does.
func (s *simulatedInfrastructure) startStaticPods(ctx context.Context, h *host) (err error) {
	var configMap corev1.ConfigMap
	if err := s.workload.Client.Get(ctx, kubeadmConfigMap, &configMap); err != nil {
		return err
	}
	var cluster kubeadmDocument
	if err := yaml.Unmarshal([]byte(configMap.Data["ClusterConfiguration"]), &cluster); err != nil {
		return err
	}
	if h.apiServerArgs, err = cluster.args(cluster.APIServer.ExtraArgs); err != nil {
		return err
	}
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		// With no node in its spec, nothing can try to reach a kubelet for it.
		pod := &corev1.Pod{
			Namespace: metav1.NamespaceSystem, Name: component + "-" + h.name,
			Labels: map[string]string{"tier": "control-plane", "component": component},
			Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: component, Image: component}}},
		}
		if err := s.workload.Client.Create(ctx, pod); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		before := pod.DeepCopy()
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		if err := s.workload.Client.Status().Patch(ctx, pod, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulatedInfrastructure) register(ctx context.Context, h *host, version string) error {
	nodeLabels, err := labels.ConvertSelectorToLabelsMap(h.kubeletArgs["node-labels"])
	if err != nil {
		return err
	}
	node := &corev1.Node{
		Name: h.name, Labels: nodeLabels,
		Spec: corev1.NodeSpec{ProviderID: providerID(h.name), Taints: h.kubeadm.NodeRegistration.Taints},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: version},
			Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
				{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
				{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
				{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse},
			},
		},
	}
	if h.isControlPlane() {
		node.Labels[controlPlaneRole] = ""
		if node.Spec.Taints == nil {
			node.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	return client.IgnoreAlreadyExists(s.workload.Client.Create(ctx, node))
}
