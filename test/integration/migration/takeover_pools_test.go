package migration_test

import (
	"encoding/base64"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// replaceCA gives the cluster another CA, and returns it with its hash.
func replaceCA(t *testing.T, s *harness.Sandbox, cluster *harness.Cluster) (cert []byte, hash string) {
	t.Helper()
	ca := harness.NewCertificates(t).GetByPurpose(secret.ClusterCA)
	stored := &corev1.Secret{Name: secret.Name(cluster.Name, secret.ClusterCA)}
	s.Update(stored, func() {
		stored.Data = map[string][]byte{secret.TLSCrtDataName: ca.KeyPair.Cert, secret.TLSKeyDataName: ca.KeyPair.Key}
	})
	hashes, err := ca.Hashes()
	harness.Must(t, err)
	return ca.KeyPair.Cert, hashes[0]
}

// clearManagedFields leaves the config as a restore from plain manifests would.
func clearManagedFields(s *harness.Sandbox, n *harness.Node) {
	s.Update(n.Config, func() { n.Config.ManagedFields = []metav1.ManagedFieldsEntry{{}} })
}

func waitAdopted(t *testing.T, pools ...*harness.Node) {
	t.Helper()
	for _, pool := range pools {
		waitUntil(t, "bootstream to render "+pool.Config.Name, func() bool { return getRecord(pool) != nil && getRecord(pool).IdempotencyKey != "" })
	}
}

func TestAPoolThatIsTakenOverFollowsItsClusterButKeepsTheUsersChoices(t *testing.T) {
	const usersEndpoint = "internal.cluster.test:6443"
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	plain, restored, byKubeconfig := cluster.Pool(), cluster.Pool(), cluster.Pool(byFile())
	pinned, own := cluster.Pool(byToken(bootstrapv1.BootstrapTokenDiscovery{APIServerEndpoint: usersEndpoint})), cluster.Pool(createUserToken(t, s))
	all := []*harness.Node{plain, restored, byKubeconfig, pinned, own}
	upstream := startUpstream(s)
	waitForPublication(t, all...)
	upstream.Kill()
	clearManagedFields(s, restored)
	clearManagedFields(s, byKubeconfig)
	upstreamsToken, ownToken := getToken(plain), getToken(own)

	s.StartBootstream()
	waitAdopted(t, all...)
	cluster.SetEndpoint(movedEndpoint)
	ca, hash := replaceCA(t, s, cluster)

	for pool, endpoint := range map[*harness.Node]string{plain: movedEndpoint.String(), restored: movedEndpoint.String(), own: movedEndpoint.String(), pinned: usersEndpoint} {
		waitUntil(t, pool.Config.Name+" to have "+endpoint+" and the new CA", func() bool { return dataContains(pool, endpoint) && dataContains(pool, hash) })
	}
	waitUntil(t, "the discovery kubeconfig to follow", func() bool {
		return dataContains(byKubeconfig, "https://"+movedEndpoint.String()) && dataContains(byKubeconfig, base64.StdEncoding.EncodeToString(ca))
	})
	if getToken(plain) != upstreamsToken || !s.Workload.Authenticates(t, upstreamsToken) {
		t.Error("the token that the pool's instances hold was not kept")
	}
	if getToken(own) != ownToken || getRecord(own).Token.ID != "" {
		t.Errorf("the user's token was replaced, or is kept up: %+v", getRecord(own))
	}
}

func TestPoolsThatAreTakenOverStayJoinable(t *testing.T) {
	s := newSandbox(t)
	cluster, source := s.Cluster(initialized), newSecret("source", "content")
	s.Create(source)
	full, short, ownRevoked := cluster.Pool(), cluster.Pool(), cluster.Pool(createUserToken(t, s))
	unrenderable := []*harness.Node{cluster.Pool(fileFrom("source")), cluster.Pool(asIgnition(fileFrom("source")))}
	rotating := append([]*harness.Node{full, ownRevoked}, unrenderable...)
	upstream := startUpstream(s, shortTTL)
	waitForPublication(t, append(rotating, short)...)
	upstream.Kill()
	for _, pool := range rotating {
		pool.Join()
	}
	s.Delete(source)
	deleteToken(t, s, ownRevoked)
	revoked, held := getToken(ownRevoked), getToken(short)

	s.StartBootstream(shortTTL)
	waitForRenewal(t, s, short)
	waitRotated(t, s, rotating...)
	waitRotated(t, s, rotating...)
	if getToken(short) != held {
		t.Error("a pool that is short of nodes lost the token that its instances hold")
	}
	if s.Workload.TokenSecret(t, revoked) != nil {
		t.Error("a user's revoked token was brought back")
	}
	for _, pool := range unrenderable {
		pool.WaitCondition(conditions.BlockedCondition, metav1.ConditionTrue, string(payload.MissingSource))
	}
}
