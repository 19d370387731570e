package deploy_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// clusterctl insists on a core provider, of which it needs only the contract.
const (
	coreMetadata = `
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries: [{major: 1, minor: 14, contract: v1beta2}]
`
	coreComponents = `
apiVersion: v1
kind: Namespace
metadata: {name: capi-system}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  names: {kind: Cluster, plural: clusters}
  scope: Namespaced
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`
)

// offline returns a clusterctl that finds everything in local directories.
func offline(t *testing.T, components string) func(env []string, args ...string) (string, error) {
	home := t.TempDir()
	writeFile(t, filepath.Join(home, "cluster-api/v1.14.2/metadata.yaml"), coreMetadata)
	config := writeFile(t, filepath.Join(home, "clusterctl.yaml"), fmt.Sprintf(`
providers:
- {name: bootstream, type: BootstrapProvider, url: %q}
- {name: cluster-api, type: CoreProvider, url: %q}
cert-manager: {url: %q}
`, components, writeFile(t, filepath.Join(home, "cluster-api/v1.14.2/core-components.yaml"), coreComponents), filepath.Join(home, "cert-manager/latest/absent.yaml")))
	return func(env []string, args ...string) (string, error) {
		env = append(env, "HOME="+home, "XDG_CONFIG_HOME="+home, "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off")
		return try(t, env, harness.Tool(t, "clusterctl"), append(args, "--config="+config)...)
	}
}

var variable = regexp.MustCompile(`\$\{[^:}]*`)

func testClusterctl(t *testing.T, dist string) {
	components := filepath.Join(dist, "bootstrap-bootstream", version, "bootstrap-components.yaml")
	clusterctl, registry := offline(t, components), []string{"BOOTSTREAM_REGISTRY=images.example"}
	must := func(out string, err error) string {
		t.Helper()
		harness.Must(t, err)
		return out
	}

	variables := slices.Compact(slices.Sorted(slices.Values(variable.FindAllString(readFile(t, components), -1))))
	if len(variables) != 6 {
		t.Errorf("the variables are %s, expected six", variables)
	}
	for _, name := range variables {
		harness.MustContain(t, readFile(t, harness.Root(t), "docs", "install.md"), "`"+name[2:]+"`")
	}

	generate := []string{"generate", "provider", "--bootstrap=bootstream:" + version}
	_, err := clusterctl(nil, generate...)
	harness.MustContain(t, fmt.Sprint(err), "[BOOTSTREAM_REGISTRY] is not set")
	moved := must(clusterctl(append(registry, "BOOTSTREAM_NATS_IMAGE=images.example/nats:2"), append(generate, "--target-namespace=elsewhere")...))
	harness.MustContain(t, moved, "image: images.example/bootstream:"+version, "image: images.example/nats:2", "bootstream-webhook.elsewhere.svc")
	if stale := regexp.MustCompile(`.*bootstream-system[^-].*`).FindString(moved); stale != "" {
		t.Errorf("another target namespace leaves %q", stale)
	}

	server := harness.Shared(t).Workload
	installOperatorCRDs(t, server)
	kubeconfig := "--kubeconfig=" + server.Admin.KubeconfigFile(t)
	must(clusterctl(registry, "init", kubeconfig, "--core=cluster-api:v1.14.2", "--bootstrap=bootstream:"+version, "--control-plane=-"))
	mustBeAccepted(t, server, must(clusterctl(registry, generate...)))
	// Substitution has left the shell's and NATS's dollar signs alone.
	for _, file := range []string{"nats.conf", "users.conf", "reload.sh", "alive.sh", "room.sh"} {
		installed := kubectl(t, server, "get", "configmaps", "--namespace="+systemNamespace, "--selector=app.kubernetes.io/component=nats",
			"--output=jsonpath={.items[0].data."+strings.ReplaceAll(file, ".", `\.`)+"}")
		if installed != readFile(t, harness.Root(t), "deploy/k8s/base/nats", file) {
			t.Errorf("%s was installed as:\n%s", file, installed)
		}
	}

	must(clusterctl(nil, "delete", kubeconfig, "--bootstrap=bootstream"))
	left := kubectl(t, server, "get", "--all-namespaces", "--output=name", "--selector=app.kubernetes.io/name=bootstream",
		"crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations,deployments,statefulsets,certificates")
	const crd = "customresourcedefinition.apiextensions.k8s.io/"
	if left != crd+configsCRD+"\n"+crd+templatesCRD+"\n" {
		t.Errorf("clusterctl delete must leave the CRDs alone, and left:\n%s", left)
	}
}
