package migration_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// createUserToken makes a token as an operator would, and returns options for a config that has it.
func createUserToken(t *testing.T, s *harness.Sandbox) harness.NodeOptions {
	t.Helper()
	id, secret := rand.String(6), rand.String(16)
	harness.Must(t, s.Workload.Client.Create(t.Context(), &corev1.Secret{
		Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + id,
		Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": secret, "usage-bootstrap-authentication": "true",
			"expiration": time.Now().Add(time.Hour).UTC().Format(time.RFC3339),
		},
	}))
	return byToken(bootstrapv1.BootstrapTokenDiscovery{Token: id + "." + secret})
}

func deleteToken(t *testing.T, s *harness.Sandbox, n *harness.Node) {
	t.Helper()
	harness.Must(t, s.Workload.Client.Delete(t.Context(), s.Workload.TokenSecret(t, getToken(n))))
}

func TestMachinesKeepTheirDataAndUpstreamsTokensStayAlive(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	joined, lapsed := cluster.Worker(), cluster.Worker()
	joining := []*harness.Node{cluster.Worker(), cluster.ControlPlane(), cluster.Worker(asIgnition(harness.NodeOptions{})), lapsed}
	own, ownRevoked, tokenless := cluster.Worker(createUserToken(t, s)), cluster.Worker(createUserToken(t, s)), cluster.Worker(byFile())
	all := append([]*harness.Node{joined, own, ownRevoked, tokenless}, joining...)
	upstream := startUpstream(s, shortTTL)
	waitForPublication(t, all...)
	joined.Join()
	upstream.Kill()

	deleteToken(t, s, lapsed)
	deleteToken(t, s, ownRevoked)
	data, specs := make([][]byte, len(all)), make([]bootstrapv1.KubeadmConfigSpec, len(all))
	for i, n := range all {
		data[i], specs[i] = getData(n), n.Refresh().Spec
	}
	s.ManagementUser.Requests(t)
	s.StartBootstream(shortTTL)

	waitForRenewal(t, s, joining...)
	waitForRenewal(t, s, joining...)
	for _, n := range []*harness.Node{own, ownRevoked, tokenless} {
		waitUntil(t, n.Config.Name+" to be adopted without a token", func() bool { return getRecord(n) != nil && getRecord(n).Token.ID == "" })
	}
	if s.Workload.TokenSecret(t, getToken(ownRevoked)) != nil {
		t.Error("a user's revoked token was brought back")
	}
	if role := getRecord(joining[1]).Role; role != payload.ControlPlaneJoin {
		t.Errorf("the control plane Machine was adopted as %s", role)
	}
	for i, n := range all {
		if !bytes.Equal(getData(n), data[i]) || !reflect.DeepEqual(n.Refresh().Spec, specs[i]) || !harness.IsReady(n.Config) {
			t.Errorf("the data or the spec of %s changed, or it is not Ready: %+v", n.Config.Name, n.Config.Status.Conditions)
		}
	}
	for _, write := range s.ManagementUser.Requests(t).Writes() {
		if write.Name == joined.Config.Name || write.Resource == "machines" {
			t.Errorf("bootstream made the request %s %s", write, write.Name)
		}
	}
}

func TestATokenThatIsTakenOverJustBeforeItExpiresSurvivesAFailedReplacement(t *testing.T) {
	s := newSandbox(t)
	proxy := s.WorkloadUser.Proxy(t)
	s.WorkloadUser = proxy.User
	worker := s.Cluster(initialized).Worker()
	upstream := startUpstream(s)
	waitForPublication(t, worker)
	upstream.Kill()

	// As after a restore, nothing shows who put the token in the spec.
	s.Update(worker.Refresh(), func() { worker.Config.ManagedFields = []metav1.ManagedFieldsEntry{{}} })
	old := s.Workload.TokenSecret(t, getToken(worker))
	old.Data["expiration"] = []byte(time.Now().Add(time.Minute).UTC().Format(time.RFC3339))
	harness.Must(t, s.Workload.Client.Update(t.Context(), old))
	proxy.Inject(func(r harness.Request) harness.Fault { return harness.Fault{CutReply: r.Verb == "delete"} })
	s.StartBootstream()

	waitUntil(t, "the token to be replaced", func() bool {
		token := s.Workload.TokenSecret(t, getToken(worker))
		return token != nil && token.UID != old.UID && getRecord(worker).Token.UID == token.UID
	})
	worker.WaitReady()
	if !s.Workload.Authenticates(t, getToken(worker)) {
		t.Error("the published token does not work")
	}
}

func TestWorkThatUpstreamLeftHalfDoneIsFinished(t *testing.T) {
	s := newSandbox(t)
	direct, proxy := s.ManagementUser, s.ManagementUser.Proxy(t)
	cluster := s.Cluster(initialized)
	tokenOnly := []*harness.Node{cluster.Worker(fileFrom("late")), cluster.Pool(fileFrom("late"))}
	secretOnly := []*harness.Node{cluster.Worker(named("stuck", harness.NodeOptions{})), cluster.Pool(named("stuck-pool", harness.NodeOptions{}))}
	// One holder has its data. The other has only the lock, as it is still reading a file.
	initializing, locked := s.Cluster(harness.ClusterOptions{}), s.Cluster(harness.ClusterOptions{})
	first, holder := initializing.ControlPlane(), locked.ControlPlane(named("z-holder", fileFrom("slow")))
	s.Create(newSecret("slow", "content"))

	proxy.Inject(func(r harness.Request) harness.Fault {
		stuck := r.Verb == "patch" && slices.Contains([]string{"stuck", "stuck-pool"}, r.Name) && s.Get(r.Name, &corev1.Secret{})
		return harness.Fault{Hang: stuck || r.Name == "slow"}
	})
	s.ManagementUser = proxy.User
	upstream := startUpstream(s)
	waitForPublication(t, first)
	waitUntil(t, "upstream to get half way", func() bool {
		return getDiscovery(tokenOnly[0]).Token != "" && getDiscovery(tokenOnly[1]).Token != "" &&
			secretOnly[0].Secret() != nil && secretOnly[1].Secret() != nil && locked.InitLock() != nil
	})
	upstream.Kill()
	if harness.IsReady(secretOnly[0].Refresh()) || getDiscovery(secretOnly[0]).Token != "" || holder.Secret() != nil {
		t.Fatal("upstream got further than this test needs")
	}

	machinesData, initData := getData(secretOnly[0]), getData(first)
	contenders := []*harness.Node{initializing.ControlPlane(), locked.ControlPlane(named("a-contender", harness.NodeOptions{}))}
	s.Create(newSecret("late", "content"))
	s.ManagementUser = direct
	s.StartBootstream()

	for _, n := range slices.Concat(tokenOnly, secretOnly) {
		n.WaitReady()
		if !s.Workload.Authenticates(t, getToken(n)) || getRecord(n).Token.ID != getToken(n)[:6] {
			t.Errorf("the token of %s does not work, or is not kept up: %+v", n.Config.Name, getRecord(n))
		}
	}
	holder.WaitReady()
	for _, n := range contenders {
		n.WaitCondition(conditions.BlockedCondition, metav1.ConditionTrue, string(conditions.WaitingForInitLock))
	}
	if !bytes.Equal(getData(secretOnly[0]), machinesData) || !bytes.Equal(getData(first), initData) || !dataContains(holder, "kubeadm init") {
		t.Error("a Machine's data changed, or the lock's holder got no init data")
	}

	initializing.Initialize()
	if contenders[0].WaitReady(); !dataContains(contenders[0], "kubeadm join") {
		t.Error("the second control plane Machine does not join")
	}
	waitUntil(t, "upstream's lock to be released", func() bool { return initializing.InitLock() == nil })
	if contenders[1].Secret() != nil {
		t.Error("a Machine got data while another holds the lock")
	}
}
