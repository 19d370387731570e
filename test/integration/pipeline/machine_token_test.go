package pipeline_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// ttl is short, but leaves renewal several seconds on a loaded machine.
const (
	ttl      = 10 * time.Second
	shortTTL = "--bootstrap-token-ttl=10s"
)

// startWithShortTTL is startSandbox with a short TTL. Expired tokens are deleted by the package's token cleaner.
func startWithShortTTL(t *testing.T, args ...string) *harness.Sandbox {
	t.Helper()
	return startSandbox(t, append(args, shortTTL)...)
}

func waitTokenGone(t *testing.T, s *harness.Sandbox, token string) {
	t.Helper()
	waitUntil(t, "the token to be deleted", func() bool { return s.Workload.TokenSecret(t, token) == nil })
}

// waitFreshToken returns just after an extension, so that the next is far from the token's expiry.
func waitFreshToken(t *testing.T, n *harness.Node) {
	t.Helper()
	expiry := getRecord(t, n).Token.Expires
	waitUntil(t, "an extension", func() bool { return getRecord(t, n).Token.Expires.After(expiry) })
}

func withProviderID(id string) harness.NodeOptions {
	return harness.NodeOptions{EditMachine: func(m *clusterv1.Machine) { m.Spec.ProviderID = id }}
}

func createNode(t *testing.T, s *harness.Sandbox, providerID string) {
	t.Helper()
	harness.Must(t, s.Workload.Client.Create(t.Context(),
		&corev1.Node{GenerateName: "node-", Spec: corev1.NodeSpec{ProviderID: providerID}}))
}

func TestAMachinesTokenIsValidUntilItsNodeJoinsThoughEveryServiceRestarts(t *testing.T) {
	s := newSandbox(t)
	services := s.StartServices(harness.StartNATS(t, 1), shortTTL)
	worker := s.Cluster(initialized).Worker()
	published := worker.WaitReady()
	token, made := getToken(published), s.Workload.TokenSecret(t, getToken(published)).UID

	for _, service := range []*harness.Process{services.Watcher, services.Renderer, services.Writer} {
		waitFreshToken(t, worker)
		service.Restart()
	}
	waitFreshToken(t, worker)
	mustAuthenticate(t, s, token)
	if getData(worker.Secret()) != getData(published) || s.Workload.TokenSecret(t, token).UID != made {
		t.Error("the data changed, or the token lapsed in between")
	}

	worker.Join()
	waitTokenGone(t, s, token)
	worker.WaitReady()
}

func TestAMachinesTokenIsRemovedIfTheMachineIsDeletedFirst(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	for name, remove := range map[string]func(*harness.Node){
		"held by a finalizer": func(n *harness.Node) {
			s.Update(n.Machine, func() { n.Machine.Finalizers = []string{"example.com/hold"} })
			s.Delete(n.Machine)
		},
		"at once":                     func(n *harness.Node) { s.Delete(n.Machine) },
		"after its config and Secret": func(n *harness.Node) { s.Delete(n.Config, n.Secret(), n.Machine) },
	} {
		t.Log("deleted", name)
		worker := cluster.Worker()
		token := getToken(worker.WaitReady())
		waitUntilIdle(t, s)
		remove(worker)
		waitTokenGone(t, s, token)
	}
}

func TestATokenThatExpiredInAPauseIsRestoredUnlessItsNodeExists(t *testing.T) {
	s := startWithShortTTL(t)
	cluster := s.Cluster(initialized)
	booting, joined := cluster.Worker(withProviderID("test://"+s.Namespace+"/booting")), cluster.Worker(withProviderID("test://"+s.Namespace+"/joined"))
	bootingToken, joinedToken := getToken(booting.WaitReady()), getToken(joined.WaitReady())

	cluster.SetPaused(true)
	createNode(t, s, joined.Machine.Spec.ProviderID)
	waitTokenGone(t, s, bootingToken)
	waitTokenGone(t, s, joinedToken)
	cluster.SetPaused(false)

	waitUntil(t, "the token to be back", func() bool { return s.Workload.Authenticates(t, bootingToken) })
	waitUntil(t, "the Node to be noticed", func() bool { return getRecord(t, joined).Token.State == record.Consumed })
	joined.WaitReady()
	if s.Workload.TokenSecret(t, joinedToken) != nil {
		t.Error("the token of a Machine that has a Node was restored")
	}
}

func TestATokenThatExpiredWhileItsClusterWasPartitionedIsRestored(t *testing.T) {
	s := startWithShortTTL(t)
	proxy := s.WorkloadUser.Proxy(t)
	s.WorkloadUser = proxy.User
	cluster := s.Cluster(initialized)
	workers := []*harness.Node{cluster.Worker(), cluster.Worker(), cluster.Worker()}
	for _, worker := range workers {
		worker.WaitReady()
	}

	proxy.InjectAll(harness.Fault{Cut: true})
	for _, worker := range workers {
		waitBlocked(t, worker, conditions.WorkloadUnreachable, cluster.Name+"-kubeconfig")
		waitTokenGone(t, s, getToken(worker.Secret()))
	}
	proxy.ClearFaults()
	for _, worker := range workers {
		mustAuthenticate(t, s, getToken(worker.WaitReady()))
	}
}

func TestARevokedTokenIsReportedAndNeverComesBack(t *testing.T) {
	s := newSandbox(t)
	bootstream := s.StartBootstream(shortTTL)
	worker := s.Cluster(initialized).Worker()
	token := getToken(worker.WaitReady())
	waitFreshToken(t, worker)
	revoke(t, s, token)
	waitBlocked(t, worker, conditions.TokenRevoked, token[:6], worker.Machine.Name)

	// Past its expiry, and with the record gone, it would be indistinguishable from one that expired.
	bootstream.Kill()
	s.Delete(worker.Secret())
	bootstream.Restart().WaitReady()
	assertConsistently(t, ttl, "the token to stay gone", func() bool { return s.Workload.TokenSecret(t, token) == nil })
	waitBlocked(t, worker, conditions.TokenRevoked)
}

func TestATokenIDThatIsTakenIsSkipped(t *testing.T) {
	s := startSandbox(t)
	worker := s.Cluster(initialized).Worker(harness.NodeOptions{Annotations: map[string]string{clusterv1.PausedAnnotation: ""}})
	var keySecret corev1.Secret
	s.Get(keyring.SecretName, &keySecret)
	key, err := keyring.NewKey(keySecret.Data[keyring.CurrentEntry])
	harness.Must(t, err)
	id := token.ID(token.Derive(key, worker.Config.UID, 0))
	theirs := newSecret("bootstrap-token-"+id, "token-id", id, "token-secret", "0123456789abcdef", "usage-bootstrap-authentication", "true")
	theirs.Namespace, theirs.Type = metav1.NamespaceSystem, corev1.SecretTypeBootstrapToken
	harness.Must(t, s.Workload.Client.Create(t.Context(), theirs))

	worker.SetPaused(false)
	published := worker.WaitReady()
	mustAuthenticate(t, s, getToken(published))
	if s.Workload.TokenSecret(t, id).ResourceVersion != theirs.ResourceVersion {
		t.Error("the other token was written to")
	}

	s.Delete(published)
	waitUntil(t, "the same bytes again", func() bool { return getData(worker.Secret()) == getData(published) })
}

func TestScrubbingRemovesKeysAndTokensOnceTheNodeHasJoined(t *testing.T) {
	s := startSandbox(t)
	n := s.Cluster(initialized).ControlPlane(harness.NodeOptions{Annotations: map[string]string{annotation.ScrubAfterJoin: "true"}})
	published := n.WaitReady()
	harness.MustContain(t, getData(published), "PRIVATE KEY")
	assertConsistently(t, quietPeriod, "the data to stay until the node joins", func() bool { return getData(n.Secret()) == getData(published) })

	n.Join()
	waitUntil(t, "the scrub", func() bool { return getData(n.Secret()) != getData(published) })
	scrubbed := n.WaitReady()
	if scrubbed.UID != published.UID || strings.Contains(getData(scrubbed), "PRIVATE KEY") || strings.Contains(getData(scrubbed), getToken(published)[7:]) {
		t.Errorf("the Secret was replaced, or still has secrets:\n%s", getData(scrubbed))
	}
}
