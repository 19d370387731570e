package webhook

import (
	"slices"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/annotation"
)

const twoSources = "{path: /a, content: hunter2, contentFrom: {secret: {name: s, key: k}}}"

func TestConfigValidation(t *testing.T) {
	const invalid = "spec: {files: [" + twoSources + "]}\n"
	runReviews(t, validateConfigPath, map[string]review{
		"Ignition needs no feature gate": {object: "spec: {format: ignition, ignition: {containerLinuxConfig: {strict: true}}}"},
		"Ignition settings need the format": {
			object: "spec: {ignition: {containerLinuxConfig: {additionalConfig: hunter2}}}", rejection: "spec.ignition",
		},
		"a file has one source": {object: invalid, rejection: "spec.files[0]: Invalid value: only one of content or contentFrom"},
		"paths are unique": {
			object: "spec: {files: [{path: /a}, {path: /a, content: hunter2}]}", rejection: "spec.files[1].path",
		},
		"a password has one source": {
			object: "spec: {users: [{name: a, passwd: hunter2, passwdFrom: {secret: {name: s, key: k}}}]}", rejection: "spec.users[0]",
		},
		"a malformed token is not quoted": {
			object: "spec: {initConfiguration: {bootstrapTokens: [{token: hunter2}]}}", rejection: "a token must have the form",
		},
		"an invalid config may lose its finalizer": {object: invalid + "metadata: {finalizers: [a]}", patch: "metadata: {finalizers: null}"},
		"an invalid config may be adopted":         {object: invalid, patch: ownedBy("Machine")},
		"another field of it may change":           {object: invalid, patch: "spec: {verbosity: 1}"},
		"an update may not add a fault":            {object: "spec: {}", patch: invalid, rejection: "spec.files[0]"},
		"an edit to the invalid field must mend it": {
			object: invalid, patch: "spec: {files: [{path: /a, content: other, contentFrom: {secret: {name: s, key: k}}}]}",
			rejection: "spec.files[0]",
		},
	})
}

func TestAnnotations(t *testing.T) {
	annotated := func(name, value string) string {
		return "metadata: {annotations: {" + annotation.Prefix + name + ": '" + value + "'}}\n"
	}
	bad, incompatible := annotated("compression", sensitive), annotated("ignition-version", "3.4")
	const badField = "metadata.annotations[" + annotation.Compression + "]"
	runReviews(t, validateConfigPath, map[string]review{
		"a good value passes":                  {object: annotated("compression", "gzip")},
		"a bad value is refused":               {object: bad, rejection: badField},
		"an unknown name is refused":           {object: annotated("compress", "gzip"), rejection: "unknown annotation"},
		"one that the spec rules out is too":   {object: incompatible, rejection: annotation.IgnitionVersion},
		"an update to a pool's is refused":     {object: ownedBy("MachinePool"), patch: bad, rejection: badField},
		"one bad value for another is refused": {object: annotated("compression", "zip"), patch: bad, rejection: badField},
		"an untouched bad value stays":         {object: bad, patch: ownedBy("MachinePool")},
		"on a Machine's config it only warns":  {object: ownedBy("Machine") + hasData, patch: bad, warning: badField},
		"as does one that the spec rules out":  {object: ownedBy("Machine"), patch: incompatible, warning: annotation.IgnitionVersion},
		"a bad spec beside it is still refused": {
			object: ownedBy("Machine"), patch: bad + "spec: {files: [" + twoSources + "]}", warning: badField, rejection: "spec.files[0]",
		},
	})
	runReviews(t, validateTemplatePath, map[string]review{
		"a template's are checked": {object: "spec: {template: {" + bad + "}}", rejection: "spec.template." + badField},
	})
}

func TestTemplateValidation(t *testing.T) {
	const invalid = "spec: {template: {spec: {files: [" + twoSources + "]}}}\n"
	runReviews(t, validateTemplatePath, map[string]review{
		"the spec is checked": {object: invalid, rejection: "spec.template.spec.files[0]"},
		"labels are checked": {
			object: "spec: {template: {metadata: {labels: {a: hunter2!}}}}", rejection: "spec.template.metadata.labels",
		},
		"an invalid template may be labelled": {object: invalid, patch: "metadata: {labels: {a: b}}"},
	})
}

func TestFormerDefaultsApplyOnlyToTopologyDryRuns(t *testing.T) {
	template := topologyDryRun + "spec: {template: {spec: {verbosity: 1}}}"
	if patch := (review{object: template}).send(t, defaultTemplatePath).Patch; len(patch) > 0 {
		t.Errorf("a real write was patched: %s", patch)
	}
	var operations []jsonpatch.Operation
	if err := yaml.Unmarshal(review{object: template, dryRun: true}.send(t, defaultTemplatePath).Patch, &operations); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(operations, func(o jsonpatch.Operation) bool {
		return o.Path == "/spec/template/spec/format" && o.Value == "cloud-config"
	}) {
		t.Errorf("a dry run got %v", operations)
	}
}
