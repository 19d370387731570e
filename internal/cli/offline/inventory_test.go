package offline_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/cli/offline"
)

func TestAReferenceDoesNotDependOnTheInputOrder(t *testing.T) {
	config := buildObject("KubeadmConfig", "v1beta2", "name: c, labels: {cluster.x-k8s.io/cluster-name: c}",
		"spec: {files: [{path: /a, contentFrom: {secret: {name: s, key: k}}}]}")
	newSecret := func(metadata, body string) string { return buildObject("Secret", "v1", "name: s"+metadata, body) }
	newControlPlane := func(group string) string {
		return "---\n{apiVersion: " + group + "/v1, kind: Hosted, metadata: {name: p}, spec: {version: v1.31.0}}\n"
	}
	for name, test := range map[string]struct {
		common, first, second string
		isAmbiguous           bool
	}{
		"a Secret in two namespaces": {config, newSecret(", namespace: a", "stringData: {k: v}"), newSecret(", namespace: b", ""), true},
		"a Cluster in two namespaces": {
			config, buildObject("Cluster", "v1beta2", "name: c, namespace: a", ""), buildObject("Cluster", "v1beta2", "name: c, namespace: b", ""), true,
		},
		"a template in two namespaces": {
			buildDeployment("d", "v1.34.0", ""),
			buildObject("KubeadmConfigTemplate", "v1beta2", "name: t, namespace: a", ""), buildObject("KubeadmConfigTemplate", "v1beta2", "name: t, namespace: b", ""), true,
		},
		"an operator's kind named Secret": {config, newSecret("", "stringData: {k: v}"), "---\n{apiVersion: vault.example.com/v1, kind: Secret, metadata: {name: s}}\n", false},
		"a reference with an API group": {
			config + buildObject("Cluster", "v1beta2", "name: c", "spec: {controlPlaneRef: {apiGroup: a, kind: Hosted, name: p}}"),
			newControlPlane("a"), newControlPlane("b"), false,
		},
	} {
		for _, input := range []string{test.common + test.first + test.second, test.common + test.second + test.first} {
			results, err := offline.RenderAll(readInventory(t, input), "", offline.Defaults{})
			if err != nil {
				t.Fatal(err)
			}
			if actual := slices.Collect(results)[0].Error; (actual != "") != test.isAmbiguous || test.isAmbiguous && !strings.Contains(actual, "matches both") {
				t.Errorf("%s: got the error %q", name, actual)
			}
		}
	}
}

func TestAConfigWithTooManyValuesIsNotDecoded(t *testing.T) {
	input := buildObject("KubeadmConfig", "v1beta2", "", "spec: {users: ["+strings.Repeat("{},", offline.MaxConfigValues)+"]}")
	if actual := render(t, input, offline.Defaults{}).Error; !strings.Contains(actual, "over the limit of 100000") {
		t.Errorf("got the error %q", actual)
	}
}
