package validation_test

import (
	"encoding/json"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/conversion"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/validation"
)

func parseSpec(t *testing.T, text string) *bootstrapv1.KubeadmConfigSpec {
	t.Helper()
	spec := &bootstrapv1.KubeadmConfigSpec{}
	if err := yaml.UnmarshalStrict([]byte(text), spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func listChangedFields(t *testing.T, before, after *bootstrapv1.KubeadmConfigSpec) []string {
	t.Helper()
	changed, err := validation.ChangedFields(before, after, field.NewPath("spec"))
	if err != nil {
		t.Fatal(err)
	}
	return changed
}

func TestChangedFields(t *testing.T) {
	for name, test := range map[string]struct {
		a, b     string
		expected []string
	}{
		"former defaults are no change": {
			a: `{}`, b: `{format: cloud-config, joinConfiguration: {nodeRegistration: {imagePullPolicy: IfNotPresent}}}`,
		},
		"empty equals absent": {
			a: `{}`, b: `{files: [], clusterConfiguration: {apiServer: {extraEnvs: []}}, joinConfiguration: {controlPlane: {}}}`,
		},
		"the order of arguments, which v1beta1 loses, is no change": {
			a: `{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: a, value: "1"}, {name: b, value: ""}]}}}`,
			b: `{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: b, value: ""}, {name: a, value: "1"}]}}}`,
		},
		"a false that v1beta1 cannot keep is no change": {
			a: `{files: [{path: /a}]}`, b: `{files: [{path: /a, append: false}]}`,
		},
		"empty taints differ from absent ones": {
			a: `{}`, b: `{joinConfiguration: {nodeRegistration: {taints: []}}}`,
			expected: []string{"spec.joinConfiguration.nodeRegistration.taints"},
		},
		"a false that overrides a default is a change": {
			a: `{users: [{name: a}]}`, b: `{users: [{name: a, lockPassword: false}]}`,
			expected: []string{"spec.users[0].lockPassword"},
		},
		"a timeout that only v1beta2 has is a change": {
			a: `{}`, b: `{joinConfiguration: {timeouts: {discoverySeconds: 5}}}`,
			expected: []string{"spec.joinConfiguration.timeouts.discoverySeconds"},
		},
		"the order of commands is a change": {
			a: `{preKubeadmCommands: [a, b]}`, b: `{preKubeadmCommands: [b, a]}`,
			expected: []string{"spec.preKubeadmCommands[0]", "spec.preKubeadmCommands[1]"},
		},
		"a list of another length is named whole": {
			a: `{files: [{path: /a}], verbosity: 1}`, b: `{files: [{path: /a}, {path: /b}]}`,
			expected: []string{"spec.files", "spec.verbosity"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := parseSpec(t, test.a), parseSpec(t, test.b)
			for _, actual := range [][]string{listChangedFields(t, a, b), listChangedFields(t, b, a)} {
				if !slices.Equal(actual, test.expected) {
					t.Errorf("got %v, expected %v", actual, test.expected)
				}
			}
		})
	}
}

func TestReadingAndWritingAtV1Beta1ChangesNothing(t *testing.T) {
	for seed := range int64(300) {
		before := &bootstrapv1.KubeadmConfig{}
		randfill.NewWithSeed(seed).NilChance(0.4).NumElements(0, 3).Funcs(
			func(token *bootstrapv1.BootstrapTokenString, _ randfill.Continue) {
				*token = bootstrapv1.BootstrapTokenString{ID: "abcdef", Secret: "0123456789abcdef"}
			},
		).Fill(&before.Spec)
		before = roundTripJSON(t, before)

		spoke, after := &bootstrapv1beta1.KubeadmConfig{}, &bootstrapv1.KubeadmConfig{}
		if err := conversion.ConvertKubeadmConfigHubToV1Beta1(t.Context(), before.DeepCopy(), spoke); err != nil {
			t.Fatal(err)
		}
		if err := conversion.ConvertKubeadmConfigV1Beta1ToHub(t.Context(), roundTripJSON(t, spoke), after); err != nil {
			t.Fatal(err)
		}
		if changed := listChangedFields(t, &before.Spec, &roundTripJSON(t, after).Spec); len(changed) > 0 {
			t.Fatalf("seed %d: changed %v", seed, changed)
		}
	}
}

func roundTripJSON[T any](t *testing.T, object *T) *T {
	t.Helper()
	data, err := json.Marshal(object)
	if err != nil {
		t.Fatal(err)
	}
	decoded := new(T)
	if err := json.Unmarshal(data, decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}
