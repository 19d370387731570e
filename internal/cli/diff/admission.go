package diff

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/validation"
)

var templateKind = bootstrapv1.GroupVersion.WithKind("KubeadmConfigTemplate")

// checkConfig applies the webhook's rules. They also apply to a Machine that has joined, because its
// replacement gets the same config.
func checkConfig(m *migration.ConfigInfo) migration.Findings {
	spec, problem := m.Config.Spec.Parse()
	config := &bootstrapv1.KubeadmConfig{Annotations: m.Config.Annotations, Spec: *spec}
	return buildRejectionFindings(m.Ref(), problem, validation.Config(config))
}

// checkTemplates validates the templates, from which the configs of future Machines are created.
func checkTemplates(ctx context.Context, c client.Reader, scope migration.Scope) (migration.Findings, error) {
	objects, err := migration.List(ctx, c, templateKind, scope)
	var findings migration.Findings
	for i := range objects {
		spec, problem := migration.SpecAt(&objects[i], "spec", "template", "spec").Parse()
		template := &bootstrapv1.KubeadmConfigTemplate{}
		template.Spec.Template.Spec = *spec
		template.Spec.Template.ObjectMeta.Annotations, _, _ = unstructured.NestedStringMap(objects[i].Object, "spec", "template", "metadata", "annotations")
		findings = append(findings, buildRejectionFindings(migration.RefTo(templateKind.Kind, &objects[i]), problem, validation.Template(template))...)
	}
	return findings, err
}

func buildRejectionFindings(object migration.Ref, unparsed conditions.Cause, subject validation.Subject) migration.Findings {
	var findings migration.Findings
	if !unparsed.IsZero() {
		findings.Add(migration.Blocker, object, "%s", unparsed.Message)
		return findings
	}
	for _, err := range subject.Validate() {
		findings.Add(migration.Blocker, object, "bootstream would refuse it: %v", err)
	}
	return findings
}
