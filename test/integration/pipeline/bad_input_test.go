package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestBadInputIsNamedLeavesNothingBehindAndClearsOnceFixed(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	keyless, huge, squatter := newSecret("keyless", "other", "x"), newSecret("huge", "text", strings.Repeat("x", corev1.MaxSecretSize-10)), newSecret("taken", "value", "theirs")
	leftOver := newSecret("left-over", "value", "a predecessor's")
	leftOver.Labels = map[string]string{clusterv1.ClusterNameLabel: cluster.Name}
	leftOver.OwnerReferences = []metav1.OwnerReference{{APIVersion: bootstrapv1.GroupVersion.String(), Kind: "KubeadmConfig", Name: "left-over", UID: "1", Controller: new(true)}}
	s.Create(keyless, huge, squatter, leftOver)

	setVersion := func(n *harness.Node) { s.Update(n.Machine, func() { n.Machine.Spec.Version = "v1.34.3" }) }
	dropFiles := func(n *harness.Node) { s.Update(n.Config, func() { n.Config.Spec = withCommand("true").Spec }) }
	deleteUnchanged := func(n *harness.Node) {
		if secret := n.Secret(); len(secret.Annotations) > 0 || strings.Contains(getData(secret), "kubeadm") {
			t.Errorf("Secret %s was written to", secret.Name)
		}
		s.Delete(n.Secret())
	}
	cases := map[string]struct {
		options harness.NodeOptions
		reason  conditions.Reason
		names   string
		mend    func(*harness.Node)
	}{
		"a missing Secret": {withFileFrom("absent", "text"), "MissingSource", "absent", func(*harness.Node) { s.Create(newSecret("absent", "text", "x")) }},
		"a missing key": {withFileFrom("keyless", "text"), "MissingSource", "text", func(*harness.Node) {
			s.Update(keyless, func() { keyless.Data["text"] = []byte("x") })
		}},
		"an unsupported version": {harness.NodeOptions{Version: "v1.21.0"}, "UnsupportedVersion", "v1.21.0", setVersion},
		"an empty version":       {harness.NodeOptions{EditMachine: func(m *clusterv1.Machine) { m.Spec.Version = "" }}, "UnsupportedVersion", "spec.version", setVersion},
		"a bad template":         {withTemplate("{{ if }}"), "InvalidTemplate", "files[0]", dropFiles},
		"a payload over 1 MiB": {withFileFrom("huge", "text"), "PayloadTooLarge", "/etc/example", func(*harness.Node) {
			s.Update(huge, func() { huge.Data["text"] = []byte("x") })
		}},
		"the installation key as a file":  {withFileFrom(keyring.SecretName, keyring.CurrentEntry), "MissingSource", keyring.SecretName, dropFiles},
		"a Secret of the same name":       {harness.NodeOptions{Name: "taken"}, conditions.ForeignSecret, "taken", deleteUnchanged},
		"a deleted predecessor's Secret":  {harness.NodeOptions{Name: "left-over"}, conditions.ForeignSecret, "left-over", deleteUnchanged},
		"an annotation that is not known": {harness.NodeOptions{Annotations: map[string]string{annotation.Prefix + "failfast": "true"}}, conditions.InvalidAnnotation, "failfast", func(n *harness.Node) { s.Update(n.Config, func() { n.Config.Annotations = nil }) }},
	}

	nodes := map[string]*harness.Node{}
	for name, c := range cases {
		nodes[name] = cluster.Worker(c.options)
	}
	for name, c := range cases {
		n := nodes[name]
		waitBlocked(t, n, c.reason, c.names)
		if len(listTokens(t, s, n)) > 0 || n.Secret() != nil && c.reason != conditions.ForeignSecret {
			t.Errorf("%s left a token or a Secret behind", name)
		}
	}
	cluster.Worker().WaitReady()
	for name, c := range cases {
		c.mend(nodes[name])
		mustAuthenticate(t, s, getToken(nodes[name].WaitReady()))
	}
}

func TestARefusedSecretLeavesNoTokenAndIsRetried(t *testing.T) {
	s := newSandbox(t)
	proxy := s.ManagementUser.Proxy(t)
	s.ManagementUser = proxy.User
	s.StartBootstream()
	cluster := s.Cluster(initialized)
	proxy.Inject(func(r harness.Request) harness.Fault {
		if r.String() == "create secrets" {
			return harness.Fault{Status: 403}
		}
		return harness.Fault{}
	})
	worker := cluster.Worker()
	waitBlocked(t, worker, conditions.RequestFailed, "write Secret "+worker.Config.Name)
	waitUntil(t, "the token to be withdrawn", func() bool { return len(listTokens(t, s, worker)) == 0 })

	proxy.ClearFaults()
	mustAuthenticate(t, s, getToken(worker.WaitReady()))
}

func TestASpecThatDoesNotDecodeBlocksNoOther(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	broken := cluster.Worker(harness.NodeOptions{Annotations: map[string]string{clusterv1.PausedAnnotation: ""}})
	patch := `{"metadata":{"annotations":null},"spec":{"initConfiguration":{"bootstrapTokens":[{"token":"not-a-token-but-secret"}]}}}`
	config := &unstructured.Unstructured{}
	config.SetGroupVersionKind(bootstrapv1.GroupVersion.WithKind("KubeadmConfig"))
	config.SetNamespace(s.Namespace)
	config.SetName(broken.Config.Name)
	harness.Must(t, s.Client.Patch(t.Context(), config, client.RawPatch(types.MergePatchType, []byte(patch))))

	var status string
	waitUntil(t, "the condition", func() bool {
		s.Get(config.GetName(), config)
		status = fmt.Sprint(config.Object["status"])
		return strings.Contains(status, "bootstrapTokens")
	})
	if strings.Contains(status, "but-secret") {
		t.Errorf("the status quotes the token: %s", status)
	}
	cluster.Worker().WaitReady()
}
