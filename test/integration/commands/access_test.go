package commands_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/history/remote"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	system = "bootstream-system"
	// elsewhere is where the CRD says that its webhook is.
	elsewhere = "capi-bootstrap"
)

func TestRBACDecidesWhoReadsTheHistoryOfADeployedWatcher(t *testing.T) {
	s, admin := newSandbox(t)
	nats, port := harness.StartNATS(t, 1), harness.FreePort(t)
	deploy(t, s, system, port)
	s.StartBootstream("--nats-url="+nats.URL, "--system-namespace="+system, "--leader-elect")
	worker := s.Cluster(initialized).Worker(named("worker"))
	worker.WaitReady()
	mustFail(t, admin, "history worker", "no watcher in namespace bootstream-system can answer")
	// The Service leads to a replica that stands by.
	s.Launch("watcher", "--nats-url="+nats.URL, "--system-namespace="+system, "--leader-elect", fmt.Sprint("--history-address=127.0.0.1:", port)).WaitReady()

	waitFor(t, admin, "history worker", "Applied")
	assertContains(t, admin.Output("history", "worker-owner", "-A"), "Applied")
	mustFail(t, admin, "history nobody", "holds nothing of nobody")
	mustFail(t, admin, "history worker --system-namespace=default", "found no bootstream")

	selectSeveral(t, s)

	other := s.Sandbox(t)
	tenant, neighbour := reader(t, s, s.Management.NewUser(t, "tenant")), reader(t, other, s.Management.ServiceAccount(t, other.Namespace, "robot"))
	waitFor(t, tenant, "history worker", "Applied")
	assertContains(t, tenant.Output("replay", "worker"), "kubeadm join")
	mustFail(t, tenant, "history worker -A", "requires permission to create a token", "forbidden")
	waitFor(t, neighbour, "history worker", "holds nothing of worker in namespace "+other.Namespace)
	mustFail(t, neighbour, "history worker -n "+s.Namespace, "ClusterRole bootstream-system-history-reader")
	mustFail(t, neighbour, "replay worker -n "+s.Namespace, "ClusterRole bootstream-system-history-reader")

	for _, c := range []struct {
		with, token, namespace string
		expected               int
	}{
		{"the namespace's token", getToken(t, s, remote.Name, remote.Name), s.Namespace, http.StatusOK},
		{"no token", "", s.Namespace, http.StatusUnauthorized},
		{"text that is no token", "token", s.Namespace, http.StatusUnauthorized},
		{"another namespace's token", getToken(t, other, remote.Name, remote.Name), s.Namespace, http.StatusUnauthorized},
		{"a namespace's token, for all namespaces", getToken(t, s, remote.Name, remote.Name), "", http.StatusUnauthorized},
		{"another account's token", getToken(t, other, "robot", remote.Name), other.Namespace, http.StatusUnauthorized},
		{"a token for the API server", getToken(t, s, remote.Name), s.Namespace, http.StatusUnauthorized},
	} {
		if actual := queryHistoryDirectly(t, port, c.namespace, c.token); actual != c.expected {
			t.Errorf("a request with %s got %d, expected %d", c.with, actual, c.expected)
		}
	}

	nats.Wipe()
	worker.SetPaused(true)
	waitFor(t, tenant, "history worker", `Gap +The log lacks \d+ pass`, "Paused")

	deploy(t, s, elsewhere, harness.FreePort(t))
	waitFor(t, tenant, "history worker", "no watcher in namespace "+elsewhere)
}

// selectSeveral requires that one command looks for the watcher, and asks for each token, once.
func selectSeveral(t *testing.T, s *harness.Sandbox) {
	t.Helper()
	cluster := s.Cluster(harness.ClusterOptions{Name: "several", Initialized: true})
	for range 3 {
		cluster.Worker().WaitReady()
	}
	var (
		mu       sync.Mutex
		requests harness.Requests
	)
	proxy := s.ManagementUser.Proxy(t)
	proxy.Inject(func(r harness.Request) harness.Fault {
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r)
		return harness.Fault{}
	})
	assertContains(t, s.As(t, proxy.User).Output("history", "-l", "cluster.x-k8s.io/cluster-name=several"), "Observed", "Observed", "Observed")

	mu.Lock()
	defer mu.Unlock()
	seen := map[harness.Request]bool{}
	for _, r := range requests {
		if seen[r] && r.Resource != "services/proxy" {
			t.Errorf("history -l repeats %v in namespace %q", r, r.Namespace)
		}
		seen[r] = true
	}
}

// deploy applies the shipped manifests for history, with a pod at a port of loopback behind their Service.
func deploy(t *testing.T, s *harness.Sandbox, namespace string, port int) {
	t.Helper()
	harness.Must(t, s.Client.Create(t.Context(), &corev1.Namespace{Name: namespace}))
	manifests, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "k8s", "base", "history.yaml"))
	harness.Must(t, err)
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		if err = decoder.Decode(object); errors.Is(err, io.EOF) {
			break
		}
		harness.Must(t, err)
		object.SetNamespace(namespace)
		harness.Must(t, client.IgnoreAlreadyExists(s.Client.Create(t.Context(), object)))
	}

	meta := metav1.ObjectMeta{Namespace: namespace, Name: remote.Name}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "bootstream"}}}}
	s.Create(pod)
	pod.Status.PodIP, pod.Status.PodIPs = podIP, []corev1.PodIP{{IP: podIP}}
	harness.Must(t, s.Client.Status().Update(t.Context(), pod))
	//nolint:staticcheck // The service proxy still goes by Endpoints.
	s.Create(&corev1.Endpoints{ObjectMeta: meta, Subsets: []corev1.EndpointSubset{{
		Addresses: []corev1.EndpointAddress{{IP: podIP, TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: pod.Name}}},
		Ports:     []corev1.EndpointPort{{Name: "https", Port: int32(port)}},
	}}})
}

// pointConversionAt names a namespace in the CRD. Only v1beta2 is used, so the webhook is never called.
func pointConversionAt(t harness.T, env *harness.Env, namespace string) {
	crd := &apiextensionsv1.CustomResourceDefinition{Name: "kubeadmconfigs.bootstrap.cluster.x-k8s.io"}
	harness.Must(t, env.Management.Client.Patch(context.Background(), crd, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
		`{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"service":{"name":"webhook","namespace":%q}}}}}}`,
		namespace))))
}

// reader gives a user one namespace's history, as docs/troubleshooting.md says to.
func reader(t *testing.T, s *harness.Sandbox, user *harness.User) *harness.Terminal {
	t.Helper()
	s.Create(&corev1.ServiceAccount{Name: remote.Name}, &rbacv1.RoleBinding{
		Name:     "history",
		RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: system + "-history-reader"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	})
	return s.As(t, user)
}

func getToken(t *testing.T, s *harness.Sandbox, account string, audiences ...string) string {
	t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	harness.Must(t, s.Client.SubResource("token").Create(t.Context(),
		&corev1.ServiceAccount{Namespace: s.Namespace, Name: account}, request))
	return request.Status.Token
}

// queryHistoryDirectly does what any pod that reaches the watcher's port could.
func queryHistoryDirectly(t *testing.T, port int, namespace, token string) int {
	t.Helper()
	url := fmt.Sprintf("https://127.0.0.1:%d%s?namespace=%s&name=worker", port, remote.HistoryPath, namespace)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	harness.Must(t, err)
	request.Header.Set(remote.TokenHeader, token)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(request)
	harness.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}
