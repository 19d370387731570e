package deploy_test

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// The installations take turns on one management cluster, as each serves all of it.
func TestTheManifestsRunAsShipped(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true, Management: storeAsV1beta1})
	env.Management.StartControllerManager(t, "clusterrole-aggregation")
	installOperatorCRDs(t, env.Management)
	old := createOldObjects(t, env.Sandbox(t))
	tree := manifests(t)

	// The Prometheus overlay is the default and an account that may read metrics.
	separate := apply(t, env, filepath.Join(tree, "overlays", "prometheus"))
	separate.start(t)
	t.Run("objects stored in v1beta1 are migrated", func(t *testing.T) { testStorageMigration(t, env, old) })
	t.Run("the services do the job with their own rights", func(t *testing.T) { testBootstrapWorkflow(t, separate) })
	t.Run("metrics are for the metrics account alone", func(t *testing.T) { testMetrics(t, separate) })
	t.Run("history is for those bound to its role", func(t *testing.T) { testHistory(t, separate) })
	t.Run("no service was denied anything", separate.mustNotBeDenied)
	t.Run("each account may do only its own part", func(t *testing.T) { testAccounts(t, env) })
	t.Run("renewed certificates are used without a restart", func(t *testing.T) { testRenewal(t, separate) })
	t.Run("each NATS user may do only its own part", func(t *testing.T) { testSubjects(t, separate) })
	t.Run("only a known certificate opens NATS", func(t *testing.T) { testNATSListeners(t, separate) })
	for _, p := range separate.services {
		p.Stop()
	}

	t.Run("the services work on an existing NATS", func(t *testing.T) {
		i := apply(t, env, filepath.Join(tree, "overlays", "existing-nats"))
		i.issue(t)
		for _, service := range []string{"watcher", "renderer", "secret-writer"} {
			name := "bootstream-" + service + "-nats"
			i.credentials[name] = separate.credential(t, name)
		}
		kubectl(t, env.Management, "create", "configmap", "bootstream-existing-nats", "--namespace="+systemNamespace, "--from-literal=url="+separate.nats[0].natsURL())
		i.startServices(t, nil)
		s := env.Sandbox(t)
		mustJoin(t, s, i.admitted(t, s))
		for _, p := range i.services {
			p.Stop()
		}
	})
	for _, node := range separate.nats {
		node.Kill()
	}

	t.Run("one process does the job", func(t *testing.T) {
		i := apply(t, env, filepath.Join(tree, "overlays", "single-process"))
		i.start(t)
		if len(i.nats) != 0 || len(i.services) != 1 {
			t.Errorf("%d NATS pods and %d Deployments, expected one Deployment", len(i.nats), len(i.services))
		}
		testBootstrapWorkflow(t, i)
		i.mustNotBeDenied(t)
	})
}

// admitted waits until the API server reaches the webhooks, and returns a Cluster that nodes can join.
func (i *installation) admitted(t *testing.T, s *harness.Sandbox) *harness.Cluster {
	t.Helper()
	meta := metav1.ObjectMeta{Namespace: s.Namespace, Name: "probe"}
	template := &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: meta}
	template.Spec.Template.Spec.PreKubeadmCommands = []string{"true"}
	harness.WaitUntil(t, "the webhooks", func() error {
		config := &bootstrapv1.KubeadmConfig{ObjectMeta: meta}
		return errors.Join(s.Client.Create(t.Context(), config, client.DryRunAll), s.Client.Create(t.Context(), template.DeepCopy(), client.DryRunAll))
	})
	return s.Cluster(initialized)
}

// testBootstrapWorkflow takes the paths that need each of the services' permissions.
func testBootstrapWorkflow(t *testing.T, i *installation) {
	s := i.Sandbox(t)
	mustJoin(t, s, i.admitted(t, s))

	cluster := s.Cluster(harness.ClusterOptions{NoCertificates: true})
	harness.MustContain(t, string(cluster.ControlPlane().WaitReady().Data["value"]), "kubeadm init")
	cluster.Initialize()
	harness.WaitUntil(t, "the init lock to be released", func() error {
		if cluster.InitLock() != nil {
			return errors.New("it is held")
		}
		return nil
	})
	harness.MustContain(t, string(cluster.ControlPlane().WaitReady().Data["value"]), "kubeadm join")

	source := &corev1.Secret{Name: "source", StringData: map[string]string{"key": "first"}}
	s.Create(source)
	pool := s.Cluster(harness.ClusterOptions{Initialized: true, ControlPlaneVersion: "v1.34.2"}).Pool(harness.NodeOptions{
		Spec: bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{
			{Path: "/etc/version", Content: "{{ .controlPlane.version }}", ContentFormat: bootstrapv1.FileContentFormatTemplate},
			{Path: "/etc/source", ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: "source", Key: "key"}}},
		}},
	})
	harness.MustContain(t, string(pool.WaitReady().Data["value"]), "v1.34.2", "first")
	first := waitNewRevision(t, s, pool, "")
	s.Update(source, func() { source.Data["key"] = []byte("second") })
	waitNewRevision(t, s, pool, first)
	harness.MustContain(t, string(pool.Secret().Data["value"]), "second")

	twice := []bootstrapv1.File{{Path: "/etc/same", Content: "1"}, {Path: "/etc/same", Content: "2"}}
	bad := &bootstrapv1.KubeadmConfig{Namespace: s.Namespace, Name: "bad", Spec: bootstrapv1.KubeadmConfigSpec{Files: twice}}
	if err := s.Client.Create(t.Context(), bad); !apierrors.IsInvalid(err) {
		t.Errorf("creating a config with one path twice gave %v, expected the webhook's refusal", err)
	}
}

func waitNewRevision(t *testing.T, s *harness.Sandbox, pool *harness.Node, old string) (revision string) {
	t.Helper()
	harness.WaitUntil(t, "a new data revision on the pool", func() error {
		owner := pool.Owner()
		s.Get(owner.GetName(), owner)
		if revision = owner.GetAnnotations()[annotation.DataRevision]; revision == old {
			return errors.New("it is unchanged")
		}
		return nil
	})
	return revision
}

var denial = regexp.MustCompile(`(?i).*(forbidden|violation|may not).*`)

func (i *installation) mustNotBeDenied(t *testing.T) {
	for _, p := range slices.AppendSeq(slices.Clone(i.nats), maps.Values(i.services)) {
		if line := denial.FindString(p.Log()); line != "" {
			t.Errorf("%s logged: %s", p.name, line)
		}
	}
}
