package migration_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const configsCRD = "kubeadmconfigs.bootstrap.cluster.x-k8s.io"

// TestTheSwapWorksAsDocumented is one test, as all of it is cluster-wide.
func TestTheSwapWorksAsDocumented(t *testing.T) {
	t.Parallel()
	s := newTestEnv(t)
	takeOver, handBack := documentedSteps(t, "Take over"), documentedSteps(t, "Hand back")
	s.shell("bootstream diff -A").Expect(t, 1, configsCRD+": it is not installed")
	s.shell(handBack[2][0]).Expect(t, 0)
	s.reconcilePods()
	harness.WaitUntil(t, "upstream to admit configs", s.admits)
	cluster := s.Cluster(initialized)
	machine, pool := cluster.Worker(), cluster.Pool()
	waitForPublication(t, machine, pool)
	pool.Join()
	data, crd := getData(machine), s.crd().UID

	s.follow(takeOver[0], takeOver[1])
	s.checkOnlyUpstreamWorks(cluster)
	s.followThroughGap(takeOver[2])
	s.follow(takeOver[3])
	if _, moves := s.crd().Labels["clusterctl.cluster.x-k8s.io"]; !moves {
		t.Error("clusterctl move would leave the configs behind")
	}
	ours := cluster.Worker()
	if waitForPublication(t, ours); getRecord(ours) == nil || getDiscovery(ours).Token != "" {
		t.Error("bootstream did not make the data of a new Machine")
	}
	waitForRenewal(t, s.Sandbox, machine, ours)
	waitRotated(t, s.Sandbox, pool)
	s.shell("bootstream handback -A").Expect(t, 1, "bootstream still holds Lease "+ourNamespace)

	s.follow(handBack[0], handBack[1])
	s.followThroughGap(handBack[2])
	s.follow(handBack[3])
	waitForRenewal(t, s.Sandbox, machine, ours)
	waitRotated(t, s.Sandbox, pool)
	if uid := machine.Config.UID; s.crd().UID != crd || machine.Refresh().UID != uid || !bytes.Equal(getData(machine), data) {
		t.Error("the CRD, a config or its data did not survive")
	}
	if left := s.shell("kubectl get crd,clusterrole,namespace -o name -l cluster.x-k8s.io/provider=bootstrap-bootstream").Expect(t, 0); left.Stdout != "" {
		t.Errorf("these are still bootstream's:\n%s", left.Stdout)
	}
	s.checkDiffSeesANewerCRD(pool)
}

// follow runs documented commands. New configs must be admitted after each.
func (s *testEnv) follow(steps ...[]string) {
	s.t.Helper()
	for _, step := range steps {
		for _, line := range step {
			if strings.HasPrefix(line, "kubectl rollout status") {
				s.reconcilePods()
			}
			s.shell(line).Expect(s.t, 0)
			s.stopPods()
			if err := s.admits(); err != nil {
				s.t.Fatalf("after %q: %v", line, err)
			}
		}
	}
}

// followThroughGap runs a step in which the page says that writes fail until
// the new webhooks can be reached.
func (s *testEnv) followThroughGap(step []string) {
	s.t.Helper()
	s.shell(step[0]).Expect(s.t, 0)
	waitUntil(s.t, "the documented gap", func() bool {
		err := s.admits()
		return err != nil && strings.Contains(err.Error(), "webhook")
	})
	s.reconcilePods()
	s.shell(step[1]).Expect(s.t, 0)
	harness.WaitUntil(s.t, "the gap to end", s.admits)
}

// admits returns nil if a new config would be admitted, in either API version.
func (s *testEnv) admits() error {
	var errs []error
	for _, version := range []string{"v1beta1", "v1beta2"} {
		config := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": bootstrapv1.GroupVersion.Group + "/" + version, "kind": "KubeadmConfig",
			"metadata": map[string]any{"namespace": s.Namespace, "name": "probe"}, "spec": map[string]any{"verbosity": int64(2)},
		}}
		errs = append(errs, s.Client.Create(s.t.Context(), config, client.DryRunAll))
	}
	return errors.Join(errs...)
}

func (s *testEnv) crd() *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	harness.Must(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Name: configsCRD}, crd))
	return crd
}

// checkOnlyUpstreamWorks also starts a canary, in a namespace that upstream does not watch.
func (s *testEnv) checkOnlyUpstreamWorks(cluster *harness.Cluster) {
	s.t.Helper()
	watcher := s.pods[ourWatcher]
	waitUntil(s.t, "bootstream to stand down", func() bool { return strings.Contains(watcher.Log(), "Writing nothing while") })
	canary := s.Env.Sandbox(s.t)
	theirs, outside := cluster.Worker(), canary.Cluster(initialized).Worker()
	waitForPublication(s.t, theirs)
	assertConsistently(s.t, "bootstream writes nothing", func() bool { return getRecord(theirs) == nil && outside.Secret() == nil })

	process := canary.StartBootstream("--disjoint-from-upstream")
	outside.WaitReady()
	process.Stop()
	s.shell("bootstream handback -n "+canary.Namespace).Expect(s.t, 0, "changed: 1")
}

func (s *testEnv) checkDiffSeesANewerCRD(pool *harness.Node) {
	s.t.Helper()
	s.pods[upstreamManager].Kill()
	s.shell("kubectl delete validatingwebhookconfiguration --all").Expect(s.t, 0)
	crd := s.crd()
	current := crd.Spec.Versions[len(crd.Spec.Versions)-1]
	current.Schema.OpenAPIV3Schema.Properties["spec"].Properties["novelty"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: "v1", Schema: current.Schema})
	crd.Spec.Conversion = nil
	harness.Must(s.t, s.Client.Update(s.t.Context(), crd))
	harness.WaitUntil(s.t, "the new field to be accepted", func() error {
		return s.Client.Patch(s.t.Context(), pool.Config, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"novelty":"x"}}`)),
			client.FieldValidation(metav1.FieldValidationStrict))
	})
	s.shell("bootstream diff -A").Expect(s.t, 1, "it has the version v1, which", "does not know spec.novelty")
}
