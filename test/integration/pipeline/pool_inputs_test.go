package pipeline_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// replaceCA gives the cluster another CA, and returns its hash.
func replaceCA(t *testing.T, s *harness.Sandbox, cluster *harness.Cluster) string {
	t.Helper()
	ca, stored := harness.NewCertificates(t).GetByPurpose(secret.ClusterCA), newSecret(cluster.Name+"-ca")
	s.Update(stored, func() { stored.Data = map[string][]byte{"tls.crt": ca.KeyPair.Cert, "tls.key": ca.KeyPair.Key} })
	hashes, err := ca.Hashes()
	harness.Must(t, err)
	return hashes[0]
}

func TestAPoolFollowsEachOfItsInputsAndKeepsItsToken(t *testing.T) {
	s := startSandbox(t)
	source := newSecret("extra", "text", "secret one")
	configMap := &corev1.ConfigMap{Name: "more", Data: map[string]string{"text": "map one"}}
	s.Create(source, configMap)
	cluster := s.Cluster(harness.ClusterOptions{Initialized: true, ControlPlaneVersion: "v1.34.0"})
	options := withFileFrom("extra", "text")
	options.Spec.Files = append(options.Spec.Files, withTemplate("version {{ .controlPlane.version }}").Spec.Files...)
	options.Spec.Files[1].Path = "/etc/version"
	// It has no node, which is when upstream ignores edits for ever.
	pool := cluster.Pool(options)
	token := getToken(pool.WaitReady())

	s.Update(pool.Config, func() { pool.Config.Spec.PreKubeadmCommands = []string{"echo edited"} })
	waitData(t, pool, "echo edited")
	s.Update(pool.Pool, func() { pool.Pool.Spec.Template.Spec.Version = "v1.30.3" })
	waitData(t, pool, "kubeadm.k8s.io/v1beta3")
	s.Update(source, func() { source.Data["text"] = []byte("secret two") })
	waitData(t, pool, "secret two")
	s.Update(pool.Config, func() {
		metav1.SetMetaDataAnnotation(&pool.Config.ObjectMeta, annotation.FilesFrom, `[{path: /etc/more, configMap: {name: more, key: text}}]`)
	})
	waitData(t, pool, "map one")
	s.Update(configMap, func() { configMap.Data["text"] = "map two" })
	waitData(t, pool, "map two")
	waitData(t, pool, replaceCA(t, s, cluster))
	cluster.SetEndpoint(clusterv1.APIEndpoint{Host: "moved.cluster.test", Port: 443})
	waitData(t, pool, "moved.cluster.test:443")
	controlPlane := &controlplanev1.KubeadmControlPlane{Name: cluster.Name}
	s.Update(controlPlane, func() { controlPlane.Spec.Version = "v1.35.1" })

	if getToken(waitData(t, pool, "version v1.35.1")) != token || len(listTokens(t, s, pool)) != 1 {
		t.Error("an edit made a new token")
	}
}

func TestAPoolThatIsEditedBackAndForthEndsWhereItBegan(t *testing.T) {
	s := startSandbox(t)
	pool := s.Cluster(initialized).Pool(withCommand("echo A"))
	began := pool.WaitReady()
	for round := range 6 {
		s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo B").Spec })
		if round%2 == 0 {
			waitData(t, pool, "echo B")
		}
		s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo A").Spec })
	}
	waitUntilIdle(t, s)
	if ended := pool.Secret(); getData(ended) != getData(began) || ended.Annotations[annotation.ConfigChecksum] != began.Annotations[annotation.ConfigChecksum] {
		t.Errorf("it ended at:\n%s", getData(ended))
	}
}

func TestAnEditThatCannotBeRenderedKeepsTheLastGoodDataWithAWorkingToken(t *testing.T) {
	s := startWithShortTTL(t)
	cluster := s.Cluster(initialized)
	rotating, short := cluster.Pool(withCommand("echo good")), cluster.Pool(withCommand("echo good"))
	rotating.Join()
	for _, pool := range []*harness.Node{rotating, short} {
		pool.WaitReady()
		s.Update(pool.Config, func() { pool.Config.Spec = withFileFrom("absent", "text").Spec })
		waitBlocked(t, pool, "MissingSource", "absent", "last good data")
	}

	good := rotating.Secret()
	token := waitNewToken(t, rotating, getToken(good))
	waitFreshToken(t, short)
	for _, pool := range []*harness.Node{rotating, short} {
		mustAuthenticate(t, s, getToken(waitData(t, pool, "echo good")))
		waitBlocked(t, pool, "MissingSource")
	}
	if now := rotating.Secret(); strings.ReplaceAll(getData(now), getToken(now), "") != strings.ReplaceAll(getData(good), getToken(good), "") {
		t.Errorf("more than the token changed, from %s to %s", getToken(good), token)
	}

	s.Create(newSecret("absent", "text", "mended"))
	for _, pool := range []*harness.Node{rotating, short} {
		mustAuthenticate(t, s, getToken(waitData(t, pool, "mended")))
		pool.WaitReady()
	}
}

func TestAPoolsDeletedSecretIsRestoredWithATokenThatWasNeverUsedBefore(t *testing.T) {
	s := newSandbox(t)
	bootstream := s.StartBootstream()
	pool := s.Cluster(initialized).Pool(withCommand("echo here"))
	pool.Join()
	first := getToken(pool.WaitReady())
	waitUntilIdle(t, s)
	s.Delete(pool.Secret())
	second := waitNewToken(t, pool, first)
	waitUntilIdle(t, s)

	bootstream.Kill()
	revoke(t, s, first)
	s.Delete(pool.Secret())
	bootstream.Restart()
	third := getToken(waitData(t, pool, "echo here"))
	mustAuthenticate(t, s, third)
	if third == first || third == second {
		t.Error("an earlier token was used again")
	}
}

func TestAConfigThatItsPoolNoLongerNamesStopsRotating(t *testing.T) {
	s := startWithShortTTL(t)
	old := s.Cluster(initialized).Pool(withCommand("echo old"))
	old.Join()
	old.WaitReady()
	old.SetDataSecretName(old.Config.Name)

	successor := *old
	successor.Config = old.Config.DeepCopy()
	successor.Config.ObjectMeta = metav1.ObjectMeta{Name: "successor", OwnerReferences: old.Config.OwnerReferences}
	successor.Config.Spec = withCommand("echo new").Spec
	s.Create(successor.Config)
	s.Update(old.Pool, func() { old.Pool.Spec.Template.Spec.Bootstrap.ConfigRef.Name = "successor" })
	waitBlocked(t, old, conditions.Superseded, "successor")
	token := getToken(successor.WaitReady())

	secretVersion, configVersion := old.Secret().ResourceVersion, old.Refresh().ResourceVersion
	waitNewToken(t, &successor, waitNewToken(t, &successor, token))
	waitForPoolAnnotations(t, s, &successor)
	if old.Secret().ResourceVersion != secretVersion || old.Refresh().ResourceVersion != configVersion {
		t.Error("the old config or its Secret was written to")
	}
}

func TestAPoolThatExtendsKeepsItsTokenThroughADeletedSecretUnlessItWasRevoked(t *testing.T) {
	s := startSandbox(t)
	pool := s.Cluster(initialized).Pool(withCommand("echo here"))
	token := getToken(pool.WaitReady())
	waitUntilIdle(t, s)
	s.Delete(pool.Secret())
	if getToken(waitData(t, pool, "echo here")) != token {
		t.Error("instances that boot from the old data would lose their token")
	}

	waitUntilIdle(t, s)
	revoke(t, s, token)
	s.Delete(pool.Secret())
	mustAuthenticate(t, s, waitNewToken(t, pool, token))
}

func TestAPoolsConfigIsBlockedByItsOwnSecretAsASourceAndSupersededByTheUsers(t *testing.T) {
	s := startSandbox(t)
	pool := s.Cluster(initialized).Pool()
	pool.WaitReady()
	s.Update(pool.Config, func() { pool.Config.Spec = withFileFrom(pool.Config.Name, "format").Spec })
	waitBlocked(t, pool, conditions.InvalidSpec, "its own data Secret")
	s.Update(pool.Pool, func() { pool.Pool.Spec.Template.Spec.Bootstrap = clusterv1.Bootstrap{DataSecretName: new("mine")} })
	waitBlocked(t, pool, conditions.Superseded, "mine")
}
