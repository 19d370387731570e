package parity

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// corpus is what every provider is given, down to names and keys.
type corpus struct {
	samples      []harness.Sample
	certificates secret.Certificates
}

// outcome is all that a provider made for one config.
type outcome struct {
	Name   string
	Status bootstrapv1.KubeadmConfigStatus
	Secret dataSecret
	// Token holds the keys of the token's Secret that say what it may do. An init payload has none.
	Token map[string]string
	Node  node
}

type dataSecret struct {
	Type   corev1.SecretType
	Labels map[string]string
	Owners []metav1.OwnerReference
	Keys   []string
	Format string
}

// serve has a provider render each sample twice: as the first node of a
// cluster of its own, and as one that joins in the role that its name gives.
func (c corpus) serve(t *testing.T, start func(*harness.Sandbox)) []outcome {
	t.Helper()
	s := harness.Shared(t).Sandbox(t)
	s.CreatePlaceholderSecrets(c.samples...)
	running := s.Cluster(harness.ClusterOptions{Name: "running", Initialized: true, Certificates: c.certificates})
	var nodes []*harness.Node
	for i, sample := range c.samples {
		first, joining := sample.Options(), sample.Options()
		first.Name, joining.Name = sample.Name+"-as-init", sample.Name+"-as-join"
		if i%4 == 0 {
			first.Version, joining.Version = "v1.30.3", "v1.30.3" // The last with kubeadm's v1beta3.
		}
		own := s.Cluster(harness.ClusterOptions{Name: fmt.Sprint("new-", i), NoKubeconfig: true, Certificates: c.certificates})
		nodes = append(nodes, own.ControlPlane(first), running.Node(sample.Role, joining))
	}
	start(s)

	outcomes, payloads := make([]outcome, len(nodes)), make([][]byte, len(nodes))
	for i, n := range nodes {
		outcomes[i], payloads[i] = collect(t, s, n)
	}
	for i, n := range interpret(t, payloads) {
		outcomes[i].Node = n
	}
	return outcomes
}

// collect returns an outcome without its Node, and the payload with a fixed token in place of its own.
func collect(t *testing.T, s *harness.Sandbox, n *harness.Node) (outcome, []byte) {
	t.Helper()
	data := n.WaitReady()
	o := outcome{Name: n.Config.Name, Status: comparableStatus(n.Config), Secret: dataSecret{
		Type: data.Type, Labels: data.Labels, Owners: data.OwnerReferences,
		Keys: slices.Sorted(maps.Keys(data.Data)), Format: string(data.Data["format"]),
	}}
	for i, owner := range o.Secret.Owners {
		if owner.UID == n.Config.UID {
			o.Secret.Owners[i].UID = "the config's"
		}
	}
	payload := data.Data["value"]
	if token := harness.TokenIn(payload); token != "" {
		if !s.Workload.Authenticates(t, token) {
			t.Fatalf("the token of %s does not authenticate", o.Name)
		}
		o.Token = map[string]string{}
		for key, value := range s.Workload.TokenSecret(t, token).Data {
			if strings.HasPrefix(key, "usage-") || strings.HasPrefix(key, "auth-") {
				o.Token[key] = string(value)
			}
		}
		payload = bytes.ReplaceAll(payload, []byte(token), []byte("abcdef.0123456789abcdef"))
	}
	return o, payload
}

// comparableStatus drops times, generations and order. Upstream raises the
// generation by writing to the spec, and catches up with it in a later pass.
func comparableStatus(config *bootstrapv1.KubeadmConfig) bootstrapv1.KubeadmConfigStatus {
	status := *config.Status.DeepCopy()
	status.ObservedGeneration = 0
	for i := range status.Conditions {
		status.Conditions[i].LastTransitionTime, status.Conditions[i].ObservedGeneration = metav1.Time{}, 0
	}
	slices.SortFunc(status.Conditions, func(a, b metav1.Condition) int { return cmp.Compare(a.Type, b.Type) })
	if status.Deprecated != nil && status.Deprecated.V1Beta1 != nil {
		old := status.Deprecated.V1Beta1.Conditions
		for i := range old {
			old[i].LastTransitionTime = metav1.Time{}
		}
		slices.SortFunc(old, func(a, b clusterv1.Condition) int { return cmp.Compare(a.Type, b.Type) })
	}
	return status
}
