package pipeline_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func installCRD(t *testing.T, s *harness.Sandbox, crd *apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	harness.Must(t, client.IgnoreAlreadyExists(s.Client.Create(t.Context(), crd)))
}

// installKind installs a kind that accepts any field.
func installKind(t *testing.T, s *harness.Sandbox, kind schema.GroupVersionKind) {
	t.Helper()
	plural := strings.ToLower(kind.Kind) + "s"
	installCRD(t, s, &apiextensionsv1.CustomResourceDefinition{
		Name: plural + "." + kind.Group,
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: kind.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	})
}

// createObject creates an object from its YAML, once its kind is served.
func createObject(t *testing.T, s *harness.Sandbox, kind schema.GroupVersionKind, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	harness.Must(t, yaml.Unmarshal([]byte(text), &object.Object))
	object.SetGroupVersionKind(kind)
	object.SetNamespace(s.Namespace)
	harness.WaitUntil(t, "kind "+kind.Kind, func() error { return s.Client.Create(t.Context(), object) })
	return object
}

func setField(t *testing.T, s *harness.Sandbox, object *unstructured.Unstructured, value string, path ...string) {
	t.Helper()
	s.Update(object, func() { harness.Must(t, unstructured.SetNestedField(object.Object, value, path...)) })
}

func createConfigControlledBy(cluster *harness.Cluster, kind schema.GroupVersionKind, name string) *harness.Node {
	return cluster.Worker(harness.NodeOptions{EditConfig: func(c *bootstrapv1.KubeadmConfig) {
		c.OwnerReferences = []metav1.OwnerReference{{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: name, UID: "1", Controller: new(true)}}
	}})
}

func TestASingleNodeOfAKindThatIsInstalledLaterGetsItsData(t *testing.T) {
	s := startWithShortTTL(t)
	kind := schema.GroupVersionKind{Group: s.Namespace + ".example.com", Version: "v1", Kind: "Blade"}
	cluster := s.Cluster(initialized)
	n := createConfigControlledBy(cluster, kind, "blade")
	waitBlocked(t, n, conditions.KindUnreadable, "Blade."+kind.Group, "CustomResourceDefinition")

	installKind(t, s, kind)
	blade := createObject(t, s, kind, "{metadata: {name: blade, labels: {"+clusterv1.MachineControlPlaneLabel+": ''}}}")
	waitBlocked(t, n, conditions.ContractNotMet, "Blade blade", "spec.clusterName")
	setField(t, s, blade, cluster.Name, "metadata", "labels", clusterv1.ClusterNameLabel)
	waitBlocked(t, n, "UnsupportedVersion", "Blade blade", "spec.version")
	setField(t, s, blade, "v1.34.3", "spec", "version")

	published := n.WaitReady()
	harness.MustContain(t, getData(published), clusterv1.NodeUninitializedTaint.Key)
	waitFreshToken(t, n)
	mustAuthenticate(t, s, getToken(published))
	setField(t, s, blade, "node-1", "status", "nodeRef", "name")
	waitTokenGone(t, s, getToken(published))
}

func TestTheDocumentedPoolKindWorksOnceItsDocumentedRulesAreGranted(t *testing.T) {
	s := newSandbox(t)
	example := func(name string) []string {
		text, err := os.ReadFile(filepath.Join(harness.Root(t), "examples", "owner", name))
		harness.Must(t, err)
		return strings.Split(string(text), "\n---\n")
	}
	grant := func(document string) {
		var role rbacv1.ClusterRole
		harness.Must(t, yaml.UnmarshalStrict([]byte(document), &role))
		s.ManagementUser.Grant(t, s.Namespace, role.Rules...)
	}
	var crd apiextensionsv1.CustomResourceDefinition
	harness.Must(t, yaml.UnmarshalStrict([]byte(example("crd.yaml")[0]), &crd))
	installCRD(t, s, &crd)
	s.ManagementUser = s.Management.ServiceAccount(t, s.Namespace, "bootstream")
	s.ManagementUser.Grant(t, s.Namespace, rbacv1.PolicyRule{
		APIGroups: []string{"", clusterv1.GroupVersion.Group, bootstrapv1.GroupVersion.Group}, Resources: []string{"*"}, Verbs: []string{"*"},
	})
	s.StartBootstream(shortTTL)

	cluster, kind := s.Cluster(initialized), schema.GroupVersionKind{Group: "metal.example.com", Version: "v1", Kind: "Rack"}
	rack := createObject(t, s, kind, "{metadata: {name: rack}, spec: {clusterName: "+cluster.Name+", template: {spec: {version: v1.30.3}}}}")
	n := createConfigControlledBy(cluster, kind, "rack")
	waitBlocked(t, n, conditions.KindUnreadable, "apiGroups: [metal.example.com], resources: [racks], verbs: [list, watch]")
	cluster.Worker().WaitReady()

	grant(example("rbac.yaml")[0])
	token := getToken(n.WaitReady())
	harness.MustContain(t, n.WaitCondition(conditions.DegradedCondition, metav1.ConditionTrue, "").Message, "patch", "racks")
	grant(example("rbac.yaml")[1])
	setField(t, s, rack, "v1.34.3", "spec", "template", "spec", "version")
	waitData(t, n, "kubeadm.k8s.io/v1beta4")
	mustAuthenticate(t, s, waitNewToken(t, n, token))
	waitUntil(t, "the rack to be woken, and the warning to go", func() bool {
		return s.Get("rack", rack) && rack.GetAnnotations()[annotation.DataRevision] != "" &&
			meta.FindStatusCondition(n.Refresh().Status.Conditions, conditions.DegradedCondition) == nil
	})
}

func TestABuiltInKindIsNoOwner(t *testing.T) {
	cluster := startSandbox(t).Cluster(initialized)
	waitBlocked(t, createConfigControlledBy(cluster, schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, "any"), conditions.KindUnreadable, "custom resource")
}

func TestABriefFailureToWatchOwnersMakesNoConfigUnready(t *testing.T) {
	s := newSandbox(t)
	proxy := s.ManagementUser.Proxy(t)
	s.ManagementUser = proxy.User
	bootstream := s.StartBootstream()
	cluster := s.Cluster(initialized)
	worker := cluster.Worker()
	worker.WaitReady()
	waitUntilIdle(t, s)
	version := worker.Refresh().ResourceVersion

	for _, status := range []int{http.StatusForbidden, http.StatusInternalServerError} {
		proxy.Inject(func(r harness.Request) harness.Fault {
			if strings.HasPrefix(r.Resource, "machine") {
				return harness.Fault{Status: status}
			}
			return harness.Fault{}
		})
		bootstream.Restart().WaitReady()
		assertConsistently(t, quietPeriod, "the status to stay", func() bool { return worker.Refresh().ResourceVersion == version })
	}
	proxy.ClearFaults()
	cluster.Worker().WaitReady()

	// No config of ours names a pool, and pools are watched all the same.
	s.Create(addClusterLabel(newSecret("mine", "value", "one"), cluster))
	waitRevision(t, s, newPoolWithBootstrap(cluster, clusterv1.Bootstrap{DataSecretName: new("mine")}), "mine")
}
