package offline_test

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/cli/offline"
)

func render(t *testing.T, input string, defaults offline.Defaults) offline.Result {
	t.Helper()
	results, err := offline.RenderAll(readInventory(t, input), "", defaults)
	if err != nil {
		t.Fatal(err)
	}
	all := slices.Collect(results)
	if len(all) != 1 {
		t.Fatalf("got %v, expected one result", all)
	}
	return all[0]
}

func TestSources(t *testing.T) {
	const fromSecret = "{files: [{path: /a, contentFrom: {secret: {name: s, key: k}}}]}"
	config := buildObject("KubeadmConfig", "v1beta2", "name: c, namespace: a", "spec: "+fromSecret)
	withSecret := func(body string) string { return config + buildObject("Secret", "v1", "name: s", body) }
	fromConfigMap := buildObject("KubeadmConfig", "v1beta2", "annotations: {@files-from: '{path: /a, configMap: {name: m, key: k}}'}", "")
	const placeholder = "placeholder for key k of Secret s"

	for name, test := range map[string]struct{ input, value, note, err string }{
		"a Secret's data is decoded":       {input: withSecret("data: {k: Zm91bmQ=}"), value: "found"},
		"stringData outranks it":           {input: withSecret("data: {k: bG9zdA==}\nstringData: {k: found}"), value: "found"},
		"a ConfigMap's data is not":        {input: fromConfigMap + buildObject("ConfigMap", "v1", "name: m", "data: {k: Zm91bmQ=}"), value: "Zm91bmQ="},
		"its binaryData is":                {input: fromConfigMap + buildObject("ConfigMap", "v1", "name: m", "binaryData: {k: Zm91bmQ=}"), value: "found"},
		"an absent Secret is stood in for": {input: config, value: placeholder, note: "Secret s is not in the input"},
		"so is an encrypted one":           {input: withSecret("data: {k: 'ENC[x]'}\nsops: {version: 3}"), value: placeholder, note: "Secret s"},
		"and one in another namespace":     {input: config + buildObject("Secret", "v1", "name: s, namespace: b", "stringData: {k: v}"), value: placeholder, note: "Secret s"},
		"a missing key is an error":        {input: withSecret("stringData: {other: v}"), err: `Secret s has no key "k"`},
		"plain text in data is an error":   {input: withSecret("data: {k: a b}"), err: "data[k] is not valid base64"},
		"an unquoted number is an error":   {input: withSecret("stringData: {k: 0644}"), err: "stringData[k] must be a string"},
		"an unknown field is pointed out":  {input: buildObject("KubeadmConfig", "v1beta1", "", "spec: {file: []}"), value: "kubeadm join", note: "spec.file is an unknown"},
		"an error names a template's field": {
			input: buildObject("KubeadmConfigTemplate", "v1beta2", "", "spec: {template: {spec: "+fromSecret+"}}") + buildObject("Secret", "v1", "name: s", ""),
			err:   "spec.template.spec.files[0]",
		},
		"placeholders suit each reader": {
			input: buildObject("KubeadmConfig", "v1beta2", "annotations: {@cloud-config-from: secret/s/modules}", `spec:
  users: [{name: u, passwdFrom: {secret: {name: s, key: p}}}]
  files:
  - {path: /a, encoding: base64, contentFrom: {secret: {name: s, key: a}}}
  - {path: /b, encoding: gzip, contentFrom: {secret: {name: s, key: b}}}
  - {path: /c, encoding: gzip+base64, contentFrom: {secret: {name: s, key: c}}}`),
			value: "!placeholder", note: "Secret s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := render(t, test.input, offline.Defaults{})
			for _, pair := range [][2]string{{result.Value, test.value}, {strings.Join(result.Notes, "\n"), test.note}, {result.Error, test.err}} {
				if actual, expected := pair[0], pair[1]; (actual == "") != (expected == "") || !strings.Contains(actual, expected) {
					t.Errorf("got %q, expected %q", actual, expected)
				}
			}
		})
	}
}

func TestPlaceholderCertificatesMatchRealSize(t *testing.T) {
	for _, algorithm := range []bootstrapv1.EncryptionAlgorithmType{"RSA-2048", "ECDSA-P256"} {
		certificates := secret.NewCertificatesForInitialControlPlane(&bootstrapv1.ClusterConfiguration{EncryptionAlgorithm: algorithm})
		if err := certificates.Generate(); err != nil {
			t.Fatal(err)
		}
		var secrets strings.Builder
		for _, c := range certificates {
			secrets.WriteString(buildObject("Secret", "v1", "name: placeholder-"+string(c.Purpose), fmt.Sprintf("data: {tls.crt: %s, tls.key: %s}",
				base64.StdEncoding.EncodeToString(c.KeyPair.Cert), base64.StdEncoding.EncodeToString(c.KeyPair.Key))))
		}
		for _, compression := range []string{"none", "gzip"} {
			config := buildObject("KubeadmConfig", "v1beta2", "annotations: {@compression: "+compression+"}",
				"spec: {clusterConfiguration: {encryptionAlgorithm: "+string(algorithm)+"}}")
			size := func(input string) float64 {
				result := render(t, input, offline.Defaults{})
				return float64(len(result.Value) + len(result.Binary))
			}
			if estimate, actual := size(config), size(config+secrets.String()); actual == 0 || math.Abs(estimate-actual) > 300 {
				t.Errorf("%s, %s: %v bytes with placeholders, %v with real keys", algorithm, compression, estimate, actual)
			}
		}
	}
}
