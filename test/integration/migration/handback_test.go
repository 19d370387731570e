package migration_test

import (
	"bytes"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/handback"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func handBack(t *testing.T, s *harness.Sandbox, args ...string) harness.Outcome {
	t.Helper()
	return bootstream(t, s.ManagementUser, s.Namespace, append([]string{"handback"}, args...)...)
}

func TestUpstreamKeepsTokensAliveAfterAHandbackAndBootstreamAfterThat(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	gzipped := harness.NodeOptions{Annotations: map[string]string{annotation.Compression: "gzip"}}
	full, short, compressed := cluster.Pool(), cluster.Pool(), cluster.Pool(gzipped)
	machines := []*harness.Node{cluster.Worker(), cluster.ControlPlane(asIgnition(harness.NodeOptions{}))}
	extended := append([]*harness.Node{short}, machines...)
	ours := s.StartBootstream(shortTTL)
	waitForPublication(t, append(extended, full, compressed)...)
	revoked := getToken(full)
	bootstream(t, s.ManagementUser, s.Namespace, "rotate", full.Config.Name, "--revoke").Expect(t, 0)
	earlier := getToken(full)
	ours.Stop()
	full.Join()
	compressed.Join()
	data := [][]byte{getData(machines[0]), getData(machines[1])}

	handBack(t, s).Expect(t, 0, "changed: 5")
	upstream := startUpstream(s, shortTTL)
	waitForRenewal(t, s, extended...)
	waitRotated(t, s, full, compressed)
	waitRotated(t, s, full, compressed)
	upstream.Kill()
	if getRecord(full) != nil || getRecord(short) == nil {
		t.Fatal("this test needs one pool whose record upstream dropped, and one whose record it left")
	}

	// The token that handback wrote must not pass for the user's, even with no managed fields to say so.
	clearManagedFields(s, short)
	upstreams := getToken(full)
	ours.Restart().WaitReady()
	waitForRenewal(t, s, extended...)
	short.Join()
	waitUntil(t, "bootstream to rotate", func() bool { return getToken(full) != upstreams })
	if token := getToken(full); token == earlier || token == revoked || s.Workload.TokenSecret(t, revoked) != nil {
		t.Error("a token from before the handback came back")
	}
	waitRotated(t, s, full, short)
	waitRotated(t, s, full, short)
	if s.Workload.TokenSecret(t, upstreams) == nil {
		t.Error("an old request to revoke was served again")
	}
	if !bytes.Equal(getData(machines[0]), data[0]) || !bytes.Equal(getData(machines[1]), data[1]) {
		t.Error("a Machine's data changed")
	}
}

func TestAHandbackDropsWhatUpstreamWroteLongAgo(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	pool, waiting := cluster.Pool(), cluster.Worker(fileFrom("late"))
	upstream := startUpstream(s, shortTTL)
	waitForPublication(t, pool)
	waitUntil(t, "upstream to write a token", func() bool { return getDiscovery(waiting).Token != "" })
	upstream.Kill()
	unused := getDiscovery(waiting).Token

	ours := s.StartBootstream(shortTTL)
	waitAdopted(t, pool)
	pool.Join()
	cluster.SetEndpoint(movedEndpoint)
	_, hash := replaceCA(t, s, cluster)
	waitRotated(t, s, pool)
	waiting.WaitCondition(conditions.BlockedCondition, metav1.ConditionTrue, "")
	ours.Stop()

	handBack(t, s).Expect(t, 0, "dropped a former endpoint, dropped a former CA, wrote the token", "dropped the unused token", "dropped the condition Blocked")
	s.Create(newSecret("late", "content"))
	upstream.Restart().WaitReady()
	waitUntil(t, "upstream to render the pool", func() bool { return getRecord(pool) == nil })
	waiting.WaitReady()
	for _, n := range []*harness.Node{pool, waiting} {
		if !dataContains(n, movedEndpoint.String()) || !dataContains(n, hash) || dataContains(n, unused) {
			t.Errorf("upstream rendered %s with a former endpoint, CA or token", n.Config.Name)
		}
	}
	if meta.FindStatusCondition(waiting.Config.Status.Conditions, conditions.BlockedCondition) != nil {
		t.Error("a config that is Ready still says that it is blocked")
	}
}

func TestAHandbackWritesOnlyWhatIsNeededAndSaysWhatIsLost(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{Initialized: true, Edit: func(c *clusterv1.Cluster) {
		c.Annotations = map[string]string{annotation.KubeconfigSecretName: "other"}
	}})
	s.Create(newSecret("other", string(s.WorkloadUser.Kubeconfig(t))))
	features := map[string]string{annotation.FailFast: "true", annotation.TokenPolicy: "extend"}
	pool, joining := cluster.Pool(harness.NodeOptions{Name: "workers", Annotations: features}), cluster.Worker(harness.NodeOptions{Labels: map[string]string{"tier": "a"}})
	joined, own, tokenless := cluster.Worker(), cluster.Pool(createUserToken(t, s)), cluster.Pool(byFile())
	ours := s.StartBootstream()
	waitForPublication(t, pool, joining, joined, own, tokenless)
	joined.Join()
	ours.Stop()
	tokens := []string{getToken(pool)[7:], getToken(joining)[7:]}

	handBack(t, s, "--dry-run").AssertNotPrinted(t, tokens...).Expect(t, 0, "changed: 2", "nothing was stored",
		"MachinePool "+s.Namespace+"/workers-owner: upstream ignores the annotations fail-fast, token-policy", `not key "value" of Secret other`)
	if getDiscovery(pool).Token != "" || getDiscovery(joining).Token != "" {
		t.Error("a dry run wrote a token")
	}

	reader := s.Management.NewUser(t, s.Namespace+"-reader")
	reader.Grant(t, s.Namespace, rbacv1.PolicyRule{Verbs: []string{"get", "list"}, APIGroups: []string{"*"}, Resources: []string{"*"}})
	bootstream(t, reader, s.Namespace, "handback").AssertNotPrinted(t, tokens...).Expect(t, 1, "failed: 2", "Could not write its spec", "you may not list Leases")

	first := harness.Decode[handback.Report](t, handBack(t, s, "-l", "tier=a", "-o", "json").AssertNotPrinted(t, tokens...).Expect(t, 0))
	if len(first.Changes) != 1 || first.Changes[0].Object.Name != joining.Config.Name || getDiscovery(pool).Token != "" {
		t.Errorf("the selector was not followed: %+v", first)
	}
	handBack(t, s).Expect(t, 0, "changed: 1")
	if getDiscovery(pool).Token != getToken(pool) || getDiscovery(joining).Token != getToken(joining) || getDiscovery(joined).Token != "" {
		t.Error("the specs do not have exactly the tokens that are kept up")
	}
	s.ManagementUser.Requests(t)
	handBack(t, s).Expect(t, 0, "changed: 0")
	if writes := s.ManagementUser.Requests(t).Writes(); len(writes) > 0 {
		t.Errorf("a second handback made the writes %v", writes)
	}
}

func TestStatusDoesNotReportATokenThatUpstreamExtendsAsExpired(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	nodes := []*harness.Node{cluster.Worker(), cluster.Pool()}
	ours := s.StartBootstream(shortTTL)
	waitForPublication(t, nodes...)
	ours.Stop()
	handBack(t, s).Expect(t, 0, "changed: 2")
	bootstream(t, s.ManagementUser, s.Namespace, "status").Expect(t, 0).AssertNotPrinted(t, "rotates", "extends", "overdue")

	startUpstream(s, shortTTL)
	for _, node := range nodes {
		time.Sleep(time.Until(getRecord(node).Token.Expires))
	}
	waitForRenewal(t, s, nodes...)
	bootstream(t, s.ManagementUser, s.Namespace, "status").
		Expect(t, 0, getToken(nodes[0])[:6]+" expiry unknown", getToken(nodes[1])[:6]+" expiry unknown").
		AssertNotPrinted(t, "expired", "lapsed", getToken(nodes[0])[7:])
}

func TestAHandbackWarnsOfEachRevokedToken(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	revoked, valid := []*harness.Node{cluster.Worker(), cluster.ControlPlane()}, cluster.Worker()
	// The deletion has to precede the token's expiry, also on a loaded machine.
	ours := s.StartBootstream("--bootstrap-token-ttl=20s")
	var warnings []string
	for _, node := range revoked {
		waitForPublication(t, node)
		harness.Must(t, s.Workload.Client.Delete(t.Context(), s.Workload.TokenSecret(t, getToken(node))))
		warnings = append(warnings, "warning: KubeadmConfig "+s.Namespace+"/"+node.Config.Name+": handback drops its TokenRevoked condition")
	}
	waitForPublication(t, valid)
	for _, node := range revoked {
		node.WaitCondition(conditions.BlockedCondition, metav1.ConditionTrue, string(conditions.TokenRevoked))
	}
	ours.Stop()

	for _, args := range [][]string{{"--dry-run"}, nil, nil} {
		handBack(t, s, args...).Expect(t, 0, warnings...).AssertNotPrinted(t, valid.Config.Name+": handback drops")
	}
	bootstream(t, s.ManagementUser, s.Namespace, "status", revoked[0].Config.Name).Expect(t, 0, "the node cannot join")
}
