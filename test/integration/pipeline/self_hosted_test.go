package pipeline_test

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// startInPod starts bootstream with the identity of a Pod in the management cluster.
func startInPod(s *harness.Sandbox) *corev1.Pod {
	pod := &corev1.Pod{
		Name: "bootstream",
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "bootstream"}}},
	}
	s.Create(pod)
	s.Environ = []string{"POD_NAMESPACE=" + pod.Namespace, "POD_NAME=" + pod.Name}
	s.StartBootstream()
	return pod
}

// newProxyUser returns user's credentials with the proxy's address.
func newProxyUser(proxy *harness.Proxy, user *harness.User) *harness.User {
	proxy.User.Config.BearerToken = user.Config.BearerToken
	proxy.User.Config.CertData, proxy.User.Config.KeyData = user.Config.CertData, user.Config.KeyData
	return proxy.User
}

func TestSelfHostedClusterUsesInClusterAddress(t *testing.T) {
	s := newSandbox(t)
	startInPod(s)
	administrator := s.Management.NewUser(t, s.Namespace+"-administrator", "system:masters")
	loadBalancer := administrator.Proxy(t)
	loadBalancer.Inject(func(r harness.Request) harness.Fault { return harness.Fault{Cut: r.Resource != "pods"} })
	s.WorkloadUser = newProxyUser(loadBalancer, administrator)

	cluster := s.Cluster(initialized)
	if s.Management.TokenSecret(t, getToken(cluster.Worker().WaitReady())) == nil {
		t.Error("the token is not in the management cluster")
	}
	loadBalancer.InjectAll(harness.Fault{Cut: true})
	cluster.Worker().WaitReady()
	if count := administrator.Requests(t).Counts()["create secrets"]; count < 2 {
		t.Errorf("the kubeconfig's user created %d tokens, expected 2", count)
	}
}

func TestClusterThatOnlyClaimsThePodKeepsItsAddress(t *testing.T) {
	s := newSandbox(t)
	pod := startInPod(s)
	// Without a claim, the workload cluster responds that it has no such Pod.
	mustAuthenticate(t, s, getToken(s.Cluster(initialized).Worker().WaitReady()))

	proxy := s.WorkloadUser.Proxy(t)
	proxy.InjectFor("get pods", harness.NewResponseFault(http.StatusOK, "application/json", fmt.Sprintf(
		`{"kind":"Pod","apiVersion":"v1","metadata":{"namespace":%q,"name":%q,"uid":%q,"resourceVersion":"1"}}`, pod.Namespace, pod.Name, pod.UID)))
	// The proxy's own user has no credentials in its kubeconfig.
	s.WorkloadUser = proxy.User
	token := getToken(s.Cluster(initialized).Worker().WaitReady())
	mustAuthenticate(t, s, token)
	if s.Management.TokenSecret(t, token) != nil {
		t.Error("a tenant's token was created in the management cluster")
	}
	for _, request := range s.ManagementUser.Requests(t) {
		if request.Resource == "pods" || request.Namespace == metav1.NamespaceSystem {
			t.Errorf("bootstream's own credentials were used for %+v", request)
		}
	}
}
