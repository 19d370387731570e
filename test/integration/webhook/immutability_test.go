package webhook

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
)

const (
	configSpec   = "spec: {files: [{path: /a, content: hunter2}]}\n"
	configEdit   = "spec: {files: [{path: /a, content: hunter22}]}\n"
	templateSpec = "spec: {template: {spec: {files: [{path: /a, content: hunter2}]}}}\n"
	templateEdit = "spec: {template: {spec: {files: [{path: /a, content: hunter22}]}}}\n"
)

func testTemplateImmutability(u *user) {
	u.assertAdmitted(u.apply(template, "v1beta2", templateSpec))
	for _, version := range []string{"v1beta1", "v1beta2"} {
		u.assertRejected(u.apply(template, version, templateEdit), "cannot change spec.template.spec.files[0].content")
	}
	u.assertAdmitted(u.patch(template, "metadata: {labels: {a: b}}\nspec: {template: {metadata: {labels: {a: b}}}}"))
	u.assertAdmitted(u.patch(template, "spec: {template: {spec: {format: cloud-config}}}"))
	u.assertRejected(u.patch(template, "spec: {template: {spec: {joinConfiguration: {nodeRegistration: {taints: []}}}}}"), "taints")
}

func testClusterClassTemplate(u *user) {
	u.assertAdmitted(u.apply(template, "v1beta2", ownedBy("ClusterClass")+templateSpec))
	u.assertAdmitted(u.patch(template, templateEdit))
}

func testConfigImmutability(u *user) {
	u.assertAdmitted(u.apply(config, "v1beta2", configSpec))
	u.assertAdmitted(u.patch(config, "spec: {verbosity: 1}"))
	u.assertAdmitted(u.patch(config, ownedBy("Machine")))
	u.assertAdmitted(u.patch(config, "spec: {verbosity: 2}"))
	u.publish()
	u.assertRejected(u.patch(config, configEdit), "cannot change spec.files[0].content")
	u.assertAdmitted(u.patch(config, "metadata: {labels: {a: b}}"))
}

func testPoolConfig(u *user) {
	u.assertAdmitted(u.apply(config, "v1beta2", ownedBy("MachinePool")+configSpec))
	u.publish()
	u.assertAdmitted(u.patch(config, configEdit))
}

func testControllersEdits(u *user) {
	const topology = "metadata: {annotations: {topology.cluster.x-k8s.io/dry-run: ''}}\n"
	u.assertAdmitted(u.apply(template, "v1beta2", templateSpec))
	u.assertAdmitted(u.apply(config, "v1beta2", configSpec))
	u.assertAdmitted(u.patch(config, ownedBy("Machine")))
	u.publish()
	for kind, edit := range map[string]string{config: configEdit, template: templateEdit} {
		u.assertAdmitted(u.apply(kind, "v1beta2", topology+edit, client.DryRunAll))
		u.assertRejected(u.apply(kind, "v1beta2", topology+edit), "cannot change")
		u.assertRejected(u.apply(kind, "v1beta2", edit, client.DryRunAll), "cannot change")
	}
	const inPlace = "metadata: {annotations: {in-place-updates.internal.cluster.x-k8s.io/update-in-progress: ''}}\n"
	u.assertAdmitted(u.apply(config, "v1beta2", inPlace+configEdit))
}

func testHandback(u *user) {
	token := func(fields string) string {
		return "spec: {joinConfiguration: {discovery: {bootstrapToken: {" + fields + "}}}}"
	}
	handback := client.FieldOwner(annotation.HandbackFieldManager)
	u.assertAdmitted(u.apply(config, "v1beta2", ownedBy("Machine")+configSpec))
	u.publish()
	u.assertRejected(u.patch(config, token("token: hunter2")), "bootstrapToken.token")
	u.assertAdmitted(u.patch(config, token("token: hunter2, apiServerEndpoint: 'a:1', caCertHashes: [h]"), handback))
	u.assertAdmitted(u.patch(config, token("token: hunter22"), handback))
	u.assertRejected(u.patch(config, token("token: hunter2")), "bootstrapToken.token")

	// `kubectl replace` with the original manifest drops all that was written.
	original := u.object(config, "v1beta2", ownedBy("Machine")+configSpec)
	original.SetResourceVersion(u.get(config, "v1beta2").GetResourceVersion())
	u.assertAdmitted(u.Update(u.Context(), original))
}

func testWarnMode(u *user) {
	u.assertAdmitted(u.apply(template, "v1beta2", templateSpec))
	u.assertAdmitted(u.apply(template, "v1beta2", templateEdit))
	u.assertWarned("spec.template.spec.files[0].content")
}
