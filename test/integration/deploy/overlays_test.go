package deploy_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "sigs.k8s.io/cluster-api/util/yaml"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// overlay is what its YAML must have, and must not.
type overlay struct{ has, lacks []string }

var overlays = map[string]overlay{
	"autoscaling":    {has: []string{"kind: ScaledObject"}},
	"existing-nats":  {has: []string{"bootstream-existing-nats"}, lacks: []string{"kind: StatefulSet", "bootstream-nats-0"}},
	"migration":      {has: []string{"--immutability=warn", "Prune=false", "kustomize.toolkit.fluxcd.io/prune: disabled"}},
	"prometheus":     {has: []string{"kind: PodMonitor", "kind: PrometheusRule", "grafana_dashboard"}},
	"single-process": {has: []string{"- run\n"}, lacks: []string{"kind: StatefulSet", "--nats-url", "name: bootstream-renderer"}},
	"volumes":        {has: []string{"volumeClaimTemplates"}, lacks: []string{"emptyDir"}},
}

// The Workload server is the one without Cluster API's CRDs. The tests that install on it take turns.
func TestAnAPIServerAcceptsEveryOverlay(t *testing.T) {
	server, tree := harness.Shared(t).Workload, manifests(t)
	installOperatorCRDs(t, server)
	// With its labels, a pod template that breaks the restricted level gives a warning.
	kubectl(t, server, "apply", "--filename", filepath.Join(tree, "base", "namespace.yaml"))

	dirs, err := fs.Glob(os.DirFS(tree), "overlays/*")
	harness.Must(t, err)
	if len(dirs) != len(overlays) {
		t.Errorf("the overlays are %s, and this test knows %d", dirs, len(overlays))
	}
	cases := map[string]overlay{
		combine(t, tree, "volumes", "migration", "autoscaling", "prometheus"): {has: []string{"volumeClaimTemplates", "--immutability=warn"}},
		combine(t, tree, "single-process", "migration", "prometheus"):         {has: []string{"- run\n", "--immutability=warn"}},
	}
	for name, expected := range overlays {
		cases["overlays/"+name] = expected
	}
	for dir, expected := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			text := run(t, nil, harness.Tool(t, "kubectl"), "kustomize", filepath.Join(tree, dir))
			harness.MustContain(t, text, expected.has...)
			for _, part := range expected.lacks {
				if strings.Contains(text, part) {
					t.Errorf("it has %q", part)
				}
			}
			mustBeAccepted(t, server, text)
		})
	}
}

// combine writes the kustomization that docs/install.md shows, and returns its directory in the tree.
func combine(t *testing.T, tree string, components ...string) string {
	dir := strings.Join(components, "+")
	writeFile(t, filepath.Join(tree, dir, "kustomization.yaml"),
		"resources: [../base]\ncomponents: [../components/"+strings.Join(components, ", ../components/")+"]\n")
	return dir
}

func mustBeAccepted(t *testing.T, server *harness.APIServer, text string) {
	t.Helper()
	// The CRDs are most of the text, and only kubectl needs them.
	documents := slices.DeleteFunc(strings.Split(text, "\n---\n"), func(d string) bool { return strings.Contains(d, "\nkind: CustomResourceDefinition\n") })
	objects, err := utilyaml.ToUnstructured([]byte(strings.Join(documents, "\n---\n")))
	harness.Must(t, err)
	kubectl(t, server, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "--warnings-as-errors",
		"--filename", writeFile(t, filepath.Join(t.TempDir(), "objects.yaml"), text))

	for _, object := range objects {
		if object.GetLabels()["cluster.x-k8s.io/provider"] != "bootstrap-bootstream" {
			t.Errorf("%s %s lacks the provider label", object.GetKind(), object.GetName())
		}
		if object.GetNamespace() != systemNamespace && !strings.HasPrefix(object.GetName(), systemNamespace) {
			t.Errorf("%s %s is neither in the namespace nor named after it", object.GetKind(), object.GetName())
		}
		if kind := object.GetKind(); kind == "Deployment" || kind == "StatefulSet" {
			checkWorkload(t, convert[appsv1.Deployment](t, object), objects)
		}
	}
}

// checkWorkload reads only the fields that a StatefulSet shares with a Deployment.
func checkWorkload(t *testing.T, workload appsv1.Deployment, objects []unstructured.Unstructured) {
	t.Helper()
	container := workload.Spec.Template.Spec.Containers[0]
	selectedBy := func(kind string, selector func(unstructured.Unstructured) *metav1.LabelSelector) bool {
		return slices.ContainsFunc(objects, func(object unstructured.Unstructured) bool {
			if object.GetKind() != kind {
				return false
			}
			parsed, err := metav1.LabelSelectorAsSelector(selector(object))
			return err == nil && parsed.Matches(labels.Set(workload.Spec.Template.Labels))
		})
	}
	single := workload.Spec.Replicas != nil && *workload.Spec.Replicas == 1
	for what, has := range map[string]bool{
		"a container named manager": container.Name == "manager" || workload.Kind == "StatefulSet",
		"probes":                    container.ReadinessProbe != nil && container.LivenessProbe != nil,
		"requests":                  !container.Resources.Requests.Cpu().IsZero() && !container.Resources.Requests.Memory().IsZero(),
		"a NetworkPolicy": selectedBy("NetworkPolicy", func(o unstructured.Unstructured) *metav1.LabelSelector {
			return new(convert[networkingv1.NetworkPolicy](t, o).Spec.PodSelector)
		}),
		"a disruption budget": single || selectedBy("PodDisruptionBudget", func(o unstructured.Unstructured) *metav1.LabelSelector {
			return convert[policyv1.PodDisruptionBudget](t, o).Spec.Selector
		}),
	} {
		if !has {
			t.Errorf("%s lacks %s", workload.Name, what)
		}
	}
}

func convert[T any](t *testing.T, object unstructured.Unstructured) (typed T) {
	t.Helper()
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
	return typed
}
