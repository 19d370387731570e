package commands_test

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/history/remote"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// recreateNamespace deletes the sandbox's namespace, as the namespace controller would, and creates it again.
func recreateNamespace(t *testing.T, s *harness.Sandbox) {
	t.Helper()
	namespace := &corev1.Namespace{Name: s.Namespace}
	harness.Must(t, s.Client.Delete(t.Context(), namespace))
	for _, kind := range []client.Object{
		&bootstrapv1.KubeadmConfig{}, &clusterv1.Machine{}, &clusterv1.Cluster{}, &corev1.Secret{}, &corev1.ServiceAccount{}, &rbacv1.RoleBinding{},
	} {
		harness.Must(t, s.Client.DeleteAllOf(t.Context(), kind, client.InNamespace(s.Namespace)))
	}
	// The controller waits for 5 s, so the two namespaces' objects never have the same creationTimestamp.
	time.Sleep(time.Second)
	harness.Must(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(namespace), namespace))
	namespace.Spec.Finalizers = nil
	harness.Must(t, s.Client.SubResource("finalize").Update(t.Context(), namespace))
	harness.WaitUntil(t, "the namespace to be created again", func() error {
		return s.Client.Create(t.Context(), &corev1.Namespace{Name: s.Namespace})
	})
}

func TestARecreatedNamespaceCannotReadThePreviousTenantsHistory(t *testing.T) {
	s, admin := newSandbox(t)
	home, port := s.Namespace+"-system", harness.FreePort(t)
	deploy(t, s, home, port)
	homeFlag := " --system-namespace=" + home
	s.StartBootstream(homeFlag[1:], fmt.Sprint("--history-address=127.0.0.1:", port))
	addWorker := func(cluster *harness.Cluster, name, command string) {
		cluster.Worker(harness.NodeOptions{Name: name, Spec: bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{command}}}).WaitReady()
	}
	cluster := s.Cluster(harness.ClusterOptions{Name: "previous-cluster", Initialized: true})
	addWorker(cluster, "reused", "echo previous-command")
	addWorker(cluster, "deleted", "echo previous-command")
	// The ServiceAccount is newer than the configs, and still opens their history.
	time.Sleep(time.Second)
	tenant := reader(t, s, s.Management.NewUser(t, "previous-tenant"))
	waitFor(t, tenant, "replay reused"+homeFlag, "previous-command")
	previousEvent := regexp.MustCompile(`(?m)^(\d+) .*Applied`).FindStringSubmatch(waitFor(t, tenant, "history reused"+homeFlag, "Applied"))[1]

	recreateNamespace(t, s)
	tenant = reader(t, s, s.Management.NewUser(t, "next-tenant"))
	waitFor(t, tenant, "history missing"+homeFlag, "holds nothing")
	for _, line := range []string{"history deleted", "history machine/deleted-owner", "replay deleted", "history reused", "replay reused"} {
		mustFail(t, tenant, line+homeFlag, "holds nothing")
	}

	addWorker(s.Cluster(initialized), "reused", "echo next-command")
	assertNotContains(t, waitFor(t, tenant, "history reused -o wide"+homeFlag, "Applied"), "previous", "Deleted")
	assertContains(t, tenant.Output("replay", "reused", homeFlag[1:]), "next-command")
	mustFail(t, tenant, "replay reused --at "+previousEvent+homeFlag, "there is no event")
	assertContains(t, admin.Output("replay", "deleted", homeFlag[1:]), "previous-command")
}

func TestHistoryTriesTheOtherWatchers(t *testing.T) {
	s, admin := newSandbox(t)
	home, port, otherPort, nats := s.Namespace+"-system", harness.FreePort(t), harness.FreePort(t), harness.StartNATS(t, 1)
	deploy(t, s, home, port)
	//nolint:staticcheck // The service proxy still goes by Endpoints.
	endpoints := &corev1.Endpoints{Namespace: home, Name: remote.Name}
	harness.Must(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(endpoints), endpoints))
	endpoints.Subsets = append(endpoints.Subsets, *endpoints.Subsets[0].DeepCopy())
	endpoints.Subsets[1].Ports[0].Port = int32(otherPort)
	harness.Must(t, s.Client.Update(t.Context(), endpoints))

	homeFlag, natsFlag := "--system-namespace="+home, "--nats-url="+nats.URL
	s.StartBootstream(homeFlag, natsFlag, "--leader-elect", fmt.Sprint("--history-address=127.0.0.1:", port))
	s.Cluster(initialized).Worker(named("worker")).WaitReady()
	waitFor(t, admin, "history worker "+homeFlag, "Applied")
	assertHistoryIsServed := func(queryCount int) {
		t.Helper()
		for range queryCount {
			assertContains(t, admin.Output("history", "worker", homeFlag), "Applied")
		}
	}

	// The other endpoint refuses connections, then has no NATS connection, then hangs.
	assertHistoryIsServed(8)
	other := s.Launch("watcher", homeFlag, "--nats-url=nats://"+harness.FreeAddress(t), "--leader-elect", fmt.Sprint("--history-address=127.0.0.1:", otherPort))
	harness.WaitUntil(t, "the other watcher to start", func() error {
		_, err := harness.Fetch("http://" + other.HealthAddr + "/readyz/caches")
		return err
	})
	assertHistoryIsServed(4)
	other.Signal(syscall.SIGSTOP)
	assertHistoryIsServed(4)
}
