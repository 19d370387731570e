package webhook

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/bootstream/bootstream/internal/validation"
)

const templateHint = "editing a KubeadmConfigTemplate rolls nothing out; " +
	"create one with a new name and point the MachineDeployment's bootstrap.configRef at it"

var clusterClassKind = clusterv1.GroupVersion.WithKind("ClusterClass").GroupKind()

type templateValidator struct {
	mode Mode
}

func (templateValidator) ValidateCreate(_ context.Context, template *bootstrapv1.KubeadmConfigTemplate) (admission.Warnings, error) {
	v := admissionResult{errs: validation.Template(template).Validate()}
	return v.toResponse(templateKind, template.Name)
}

func (t templateValidator) ValidateUpdate(ctx context.Context, before, after *bootstrapv1.KubeadmConfigTemplate) (admission.Warnings, error) {
	v := admissionResult{errs: validation.Template(after).ValidateUpdate(validation.Template(before))}
	// The topology controller copies a ClusterClass's template, so an edit to such a template is rolled out.
	if !hasOwner(before, clusterClassKind) && !isTopologyDryRun(ctx, after) {
		path := field.NewPath("spec", "template", "spec")
		changed, err := validation.ChangedFields(&before.Spec.Template.Spec, &after.Spec.Template.Spec, path)
		if err != nil {
			return nil, err
		}
		v.rejectChanges(t.mode, path, changed, templateHint)
	}
	return v.toResponse(templateKind, after.Name)
}

func (templateValidator) ValidateDelete(context.Context, *bootstrapv1.KubeadmConfigTemplate) (admission.Warnings, error) {
	return nil, nil
}
