package webhook

import (
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// sameSpec is one spec as each API version spells it, with all that conversion disturbs.
var sameSpec = map[string]string{
	"v1beta1": `{
  format: cloud-config, preKubeadmCommands: [], files: [{path: /a, content: a, append: false}],
  clusterConfiguration: {apiServer: {timeoutForControlPlane: 5m, extraArgs: {b: "2", a: "1"}}, dns: {}},
  joinConfiguration: {nodeRegistration: {taints: [], kubeletExtraArgs: {z: "", k: v}}}}`,
	"v1beta2": `{
  files: [{path: /a, content: a, append: false}],
  clusterConfiguration: {apiServer: {extraArgs: [{name: b, value: "2"}, {name: a, value: "1"}]}},
  initConfiguration: {timeouts: {controlPlaneComponentHealthCheckSeconds: 300}},
  joinConfiguration: {
    timeouts: {controlPlaneComponentHealthCheckSeconds: 300},
    nodeRegistration: {taints: [], kubeletExtraArgs: [{name: z, value: ""}, {name: k, value: v}]}}}`,
}

// frozenManifests applies an immutable object of each kind, and returns their manifests at any version.
func frozenManifests(u *user, version string) func(version string) map[string]string {
	manifests := func(version string) map[string]string {
		return map[string]string{
			config:   ownedBy("Machine") + "spec: " + sameSpec[version],
			template: "spec: {template: {spec: " + sameSpec[version] + "}}",
		}
	}
	for kind, manifest := range manifests(version) {
		u.assertAdmitted(u.apply(kind, version, manifest))
	}
	u.publish()
	return manifests
}

func testApplyingAgain(u *user) {
	for _, version := range []string{"v1beta1", "v1beta2"} {
		for kind, manifest := range frozenManifests(u, version)(version) {
			u.assertAdmitted(u.apply(kind, version, manifest))
			u.assertAdmitted(u.apply(kind, version, manifest))
			u.assertAdmitted(u.Delete(u.Context(), u.get(kind, version)))
		}
	}
}

func testMovingVersions(u *user) {
	manifests := frozenManifests(u, "v1beta1")
	for _, version := range []string{"v1beta2", "v1beta1"} {
		for kind, manifest := range manifests(version) {
			u.assertAdmitted(u.apply(kind, version, manifest))
		}
	}
}

func testConversion(u *user) {
	u.assertAdmitted(u.apply(config, "v1beta2", ownedBy("Machine")+`spec: {joinConfiguration: {
  timeouts: {discoverySeconds: 7}, nodeRegistration: {taints: [], kubeletExtraArgs: [{name: a, value: b}]}}}`))
	u.publish()
	before := u.get(config, "v1beta2")

	old := u.get(config, "v1beta1")
	if value, _, _ := unstructured.NestedString(old.Object, "spec", "joinConfiguration", "nodeRegistration", "kubeletExtraArgs", "a"); value != "b" {
		u.Errorf("at v1beta1 the spec is %v", old.Object["spec"])
	}
	old.SetLabels(map[string]string{"written-at": "v1beta1"})
	u.assertAdmitted(u.Update(u.Context(), old))
	if diff := cmp.Diff(before.Object["spec"], u.get(config, "v1beta2").Object["spec"]); diff != "" {
		u.Errorf("a write at v1beta1 changed the spec:\n%s", diff)
	}
}
