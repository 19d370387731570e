package webhook

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/annotation"
)

const topologyDryRun = "metadata: {annotations: {topology.cluster.x-k8s.io/dry-run: ''}}\n"

func TestConfigImmutability(t *testing.T) {
	const (
		spec     = "spec: {files: [{path: /a, content: hunter2}]}\n"
		edit     = "spec: {files: [{path: /a, content: hunter22}]}\n"
		rejected = "cannot change spec.files[0].content: a Machine's bootstrap data never changes"
		foreign  = "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Machine, controller: true}]}\n"
	)
	published := ownedBy("Machine") + hasData + spec
	runReviews(t, validateConfigPath, map[string]review{
		"a Machine's config with data is frozen": {object: published, patch: edit, rejection: rejected},
		"warn mode admits the edit":              {object: published, patch: edit, mode: Warn, warning: "spec.files[0].content"},
		"dropping the owner in the same edit does not help": {
			object: published, patch: edit + "metadata: {ownerReferences: null}", rejection: rejected,
		},
		"a single node of another kind is frozen once its data is published": {
			object: foreign + spec + "status: {dataSecretName: data, conditions: [{type: DataPublished, status: 'True'}]}",
			patch:  edit, rejection: rejected,
		},
		"a long list of fields is cut short": {
			object:    ownedBy("Machine") + hasData + "spec: {bootCommands: [" + strings.Repeat("a,", 12) + "]}",
			patch:     "spec: {bootCommands: [" + strings.Repeat("b,", 12) + "]}",
			rejection: "spec.bootCommands[9] and 2 more",
		},
		"a pool of another kind may change":    {object: foreign + hasData + spec, patch: edit},
		"a MachinePool's config may change":    {object: ownedBy("MachinePool") + hasData + spec, patch: edit},
		"an unowned config may change":         {object: spec, patch: edit},
		"a config without data may be mended":  {object: ownedBy("Machine") + spec, patch: edit},
		"metadata may change":                  {object: published, patch: "metadata: {labels: {a: b}}"},
		"a former default may be spelled out":  {object: published, patch: "spec: {format: cloud-config}"},
		"the topology controller may dry-run":  {object: published, patch: edit + topologyDryRun, dryRun: true},
		"a user's dry run gets the true reply": {object: published, patch: edit, dryRun: true, rejection: rejected},
		"the dry-run annotation alone is void": {object: published, patch: edit + topologyDryRun, rejection: rejected},
		"an in-place update passes": {
			object: published,
			patch:  edit + "metadata: {annotations: {in-place-updates.internal.cluster.x-k8s.io/update-in-progress: ''}}",
		},
	})
}

func TestFieldsThatUpstreamWrites(t *testing.T) {
	discovery := func(text string) string { return "spec: {joinConfiguration: {discovery: " + text + "}}" }
	published := ownedBy("Machine") + hasData
	filled := discovery("{bootstrapToken: {token: hunter2, apiServerEndpoint: 'a:1', caCertHashes: [h]}}")
	newToken := discovery("{bootstrapToken: {token: hunter22}}")
	const handback = annotation.HandbackFieldManager

	runReviews(t, validateConfigPath, map[string]review{
		"they may all be dropped": {
			object: published + `spec:
  clusterConfiguration: {controlPlaneEndpoint: 'a:1'}
  joinConfiguration:
    controlPlane: {}
    discovery: {bootstrapToken: {token: t, apiServerEndpoint: 'a:1', caCertHashes: [h], unsafeSkipCAVerification: true}}`,
			patch: "spec: null",
		},
		"a discovery file's server and CA may be dropped": {
			object: published + discovery("{file: {kubeConfigPath: /k, kubeConfig: {cluster: {server: s, certificateAuthorityData: YQ==}, user: {exec: {command: c}}}}}"),
			patch:  discovery("{file: {kubeConfig: {cluster: null}}}"),
		},
		"a controlPlane that the user filled in may not be dropped": {
			object: published + "spec: {joinConfiguration: {controlPlane: {localAPIEndpoint: {bindPort: 1}}}}",
			patch:  "spec: null", rejection: "controlPlane.localAPIEndpoint.bindPort",
		},
		"handback may fill them in":        {object: published, patch: filled, fieldManager: handback},
		"handback may replace the token":   {object: published + filled, patch: newToken, fieldManager: handback},
		"a user may not fill them in":      {object: published, patch: filled, rejection: "bootstrapToken.token"},
		"a user may not replace the token": {object: published + filled, patch: newToken, rejection: "bootstrapToken.token"},
		"handback may not replace the endpoint": {
			object: published + filled, patch: discovery("{bootstrapToken: {apiServerEndpoint: 'b:1'}}"),
			fieldManager: handback, rejection: "bootstrapToken.apiServerEndpoint",
		},
		"handback may change nothing else": {
			object: published, patch: "spec: {verbosity: 2}", fieldManager: handback, rejection: "spec.verbosity",
		},
	})
}

func TestTemplateImmutability(t *testing.T) {
	const (
		spec     = "spec: {template: {spec: {users: [{name: a, passwd: hunter2}]}}}\n"
		edit     = "spec: {template: {spec: {users: [{name: a, passwd: hunter22}]}}}\n"
		rejected = "cannot change spec.template.spec.users[0].passwd: editing a KubeadmConfigTemplate rolls nothing out; create one"
	)
	runReviews(t, validateTemplatePath, map[string]review{
		"a template is frozen":                 {object: spec, patch: edit, rejection: rejected},
		"a Cluster's copy is frozen":           {object: ownedBy("Cluster") + spec, patch: edit, rejection: rejected},
		"warn mode admits the edit":            {object: spec, patch: edit, mode: Warn, warning: "rolls nothing out"},
		"a ClusterClass's template may change": {object: ownedBy("ClusterClass") + spec, patch: edit},
		"the topology controller may dry-run":  {object: spec, patch: edit + topologyDryRun, dryRun: true},
		"the template's metadata may change":   {object: spec, patch: "spec: {template: {metadata: {labels: {a: b}}}}"},
	})
}

func TestModeFlag(t *testing.T) {
	var mode Mode
	if mode.String() != "enforce" {
		t.Errorf("the default is %q", mode.String())
	}
	if err := mode.Set("warn"); err != nil || mode != Warn {
		t.Errorf("got %q, %v", mode, err)
	}
	if err := mode.Set("off"); err == nil {
		t.Error("an unknown mode was accepted")
	}
}
