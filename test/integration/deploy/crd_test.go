package deploy_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	configsCRD   = "kubeadmconfigs.bootstrap.cluster.x-k8s.io"
	templatesCRD = "kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io"
)

func storeAsV1beta1(environment *envtest.Environment) {
	for _, crd := range environment.CRDs {
		if crd.Spec.Group != bootstrapv1.GroupVersion.Group {
			continue
		}
		for i := range crd.Spec.Versions {
			crd.Spec.Versions[i].Storage = crd.Spec.Versions[i].Name == "v1beta1"
		}
	}
}

// createOldObjects makes a config and a template with a field whose shape changes in v1beta2.
func createOldObjects(t *testing.T, s *harness.Sandbox) (objects []*unstructured.Unstructured) {
	t.Helper()
	const spec = "{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {max-pods: '50'}}}}"
	for kind, spec := range map[string]string{"KubeadmConfig": spec, "KubeadmConfigTemplate": "{template: {spec: " + spec + "}}"} {
		object := &unstructured.Unstructured{}
		harness.Must(t, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s/v1beta1, kind: %s, spec: %s}", bootstrapv1.GroupVersion.Group, kind, spec), object))
		object.SetName("old")
		s.Create(object)
		objects = append(objects, object)
	}
	return objects
}

func testStorageMigration(t *testing.T, env *harness.Env, old []*unstructured.Unstructured) {
	for _, name := range []string{configsCRD, templatesCRD} {
		if stored := waitMigrated(t, env, name).Status.StoredVersions; !slices.Equal(stored, []string{"v1beta2"}) {
			t.Errorf("%s has the stored versions %s", name, stored)
		}
	}
	for _, before := range old {
		after := &unstructured.Unstructured{}
		after.SetGroupVersionKind(bootstrapv1.GroupVersion.WithKind(before.GetKind()))
		harness.Must(t, env.Management.Client.Get(t.Context(), client.ObjectKeyFromObject(before), after))
		if after.GetResourceVersion() == before.GetResourceVersion() {
			t.Errorf("the %s was not stored again", before.GetKind())
		}
		harness.MustContain(t, fmt.Sprint(after.Object["spec"]), "kubeletExtraArgs:[map[name:max-pods value:50]]")
	}
}

func waitMigrated(t *testing.T, env *harness.Env, name string) (crd *apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	harness.WaitUntil(t, name+" to be migrated", func() error {
		crd = &apiextensionsv1.CustomResourceDefinition{}
		harness.Must(t, env.Management.Client.Get(t.Context(), client.ObjectKey{Name: name}, crd))
		if seen := crd.Annotations[clusterv1.CRDMigrationObservedGenerationAnnotation]; seen != strconv.FormatInt(crd.Generation, 10) {
			return fmt.Errorf("generation %d, and %q is migrated", crd.Generation, seen)
		}
		return nil
	})
	return crd
}

// newGeneration changes a CRD's spec harmlessly, as an upgrade would.
func newGeneration(t *testing.T, s *harness.Sandbox, name string) {
	t.Helper()
	crd := &apiextensionsv1.CustomResourceDefinition{Name: name}
	update(t, s.Client, crd, func() { crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description += "." })
}

// The tests below change the shared server's CRDs, so they do not run in parallel.

func TestMigrationWaitsForUpstreamAndThenFollowsTheCRDs(t *testing.T) {
	s := harness.Shared(t).Sandbox(t)
	newGeneration(t, s, templatesCRD)
	lease := &coordinationv1.Lease{Name: kube.UpstreamLease, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("upstream"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(600)),
	}}
	s.Create(lease)
	waitLogged(t, launch(t, s, harness.Binary(t), "run"), "does that itself")
	for request := range s.ManagementUser.Requests(t).Writes().Counts() {
		if request != "create secrets" { // The installation key.
			t.Errorf("%s while upstream leads", request)
		}
	}

	s.Delete(lease)
	waitMigrated(t, s.Env, configsCRD)
	waitMigrated(t, s.Env, templatesCRD)
	newGeneration(t, s, templatesCRD)
	waitMigrated(t, s.Env, templatesCRD)

	s.ManagementUser.Requests(t)
	harness.AssertConsistently(t, 2*time.Second, "no request once it is done", func() error {
		if requests := s.ManagementUser.Requests(t); len(requests) > 0 {
			return fmt.Errorf("%s", requests)
		}
		return nil
	})
}

func TestMachinesGetDataWithoutThePermissionsToMigrate(t *testing.T) {
	s := harness.Shared(t).Sandbox(t)
	s.ManagementUser = s.Management.NewUser(t, "no-crds")
	s.ManagementUser.Grant(t, "", rbacv1.PolicyRule{
		APIGroups: []string{"", clusterv1.GroupVersion.Group, bootstrapv1.GroupVersion.Group}, Resources: []string{"*"}, Verbs: []string{"*"},
	})
	waitLogged(t, launch(t, s, harness.Binary(t), "run"), "May not list and watch the CRD")
	mustJoin(t, s, s.Cluster(initialized))
}

func TestAnUnknownMigrationPhaseIsRefused(t *testing.T) {
	p := harness.Shared(t).Sandbox(t).Launch("run", "--skip-crd-migration-phases=Storage")
	waitLogged(t, p, `--skip-crd-migration-phases: "Storage" is none of [StorageVersionMigration CleanupManagedFields]`)
	if p.Wait() == nil {
		t.Error("it exited with status 0")
	}
}

func TestAFieldOfANewerCRDBlocksItsConfigUntilItIsRemoved(t *testing.T) {
	s := harness.Shared(t).Sandbox(t)
	crd := &apiextensionsv1.CustomResourceDefinition{Name: configsCRD}
	update(t, s.Client, crd, func() {
		for _, version := range crd.Spec.Versions {
			version.Schema.OpenAPIV3Schema.Properties["spec"].Properties["swap"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		}
	})
	cluster := s.Cluster(initialized)
	worker := cluster.Worker(harness.NodeOptions{Spec: bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{"true"}}})
	setSwap := func(value string) error {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"swap": `+value+`}}`))
		return s.Client.Patch(t.Context(), worker.Config, patch, client.FieldValidation(metav1.FieldValidationStrict))
	}
	harness.WaitUntil(t, "the newer schema", func() error { return setSwap(`"4Gi"`) })

	s.StartBootstream()
	ready := worker.WaitCondition(bootstrapv1.KubeadmConfigReadyCondition, metav1.ConditionFalse, "")
	harness.MustContain(t, ready.Message, "spec.swap")
	if reason := conditions.GetBlocker(&worker.Refresh().Status).Reason; reason != conditions.UnknownField || worker.Secret() != nil {
		t.Errorf("the reason is %q, expected %q and no Secret", reason, conditions.UnknownField)
	}
	mustJoin(t, s, cluster)

	harness.Must(t, setSwap("null"))
	worker.WaitReady()
}
