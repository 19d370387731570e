package webhook

import "github.com/bootstream/bootstream/internal/annotation"

func testValidation(u *user) {
	const twoSources = "{files: [{path: /a, content: hunter2, contentFrom: {secret: {name: s, key: k}}}]}"
	u.assertRejected(u.apply(config, "v1beta2", "spec: "+twoSources), "spec.files[0]")
	u.assertRejected(u.apply(template, "v1beta1", "spec: {template: {spec: "+twoSources+"}}"), "spec.template.spec.files[0]")
	u.assertRejected(u.apply(config, "v1beta2", "spec: {initConfiguration: {bootstrapTokens: [{token: hunter2}]}}"), "a token must have the form")
	u.assertAdmitted(u.apply(config, "v1beta2", "spec: {format: ignition}"))
}

func testAnnotations(u *user) {
	const bad = "metadata: {annotations: {" + annotation.Compression + ": zip}}"
	u.assertRejected(u.apply(config, "v1beta2", bad), annotation.Compression)
	u.assertRejected(u.apply(template, "v1beta2", "spec: {template: {"+bad+"}}"), annotation.Compression)

	u.assertAdmitted(u.apply(config, "v1beta2", configSpec))
	u.assertRejected(u.patch(config, bad), annotation.Compression)
	u.assertAdmitted(u.patch(config, ownedBy("Machine")))
	u.assertAdmitted(u.patch(config, bad))
	u.assertWarned(annotation.Compression)
}
