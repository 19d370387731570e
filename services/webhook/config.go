package webhook

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/validation"
)

const configHint = "a Machine's bootstrap data never changes once it is published; " +
	"edit its control plane or point its MachineDeployment at a new template, which replaces the Machine"

var machineKind = clusterv1.GroupVersion.WithKind("Machine").GroupKind()

type configValidator struct {
	mode Mode
}

func (configValidator) ValidateCreate(_ context.Context, config *bootstrapv1.KubeadmConfig) (admission.Warnings, error) {
	v := admissionResult{errs: validation.Config(config).Validate()}
	return v.toResponse(configKind, config.Name)
}

func (c configValidator) ValidateUpdate(ctx context.Context, before, after *bootstrapv1.KubeadmConfig) (admission.Warnings, error) {
	var v admissionResult
	v.errs = validation.Config(after).ValidateUpdate(validation.Config(before))
	if servesOneNode(before) || servesOneNode(after) {
		// The control plane provider copies annotations to every Machine's config before it scales or
		// remediates, and stops at the first rejected update.
		var annotationErrs field.ErrorList
		v.errs, annotationErrs = partitionAnnotationErrors(v.errs, before, after)
		v.warn(annotationErrs)
	}
	if isImmutable(before) && !isUpdatingInPlace(after) && !isTopologyDryRun(ctx, after) {
		path := field.NewPath("spec")
		changed, err := validation.ChangedFields(applyPermittedEdits(ctx, &before.Spec, &after.Spec), &after.Spec, path)
		if err != nil {
			return nil, err
		}
		v.rejectChanges(c.mode, path, changed, configHint)
	}
	return v.toResponse(configKind, after.Name)
}

func (configValidator) ValidateDelete(context.Context, *bootstrapv1.KubeadmConfig) (admission.Warnings, error) {
	return nil, nil
}

// partitionAnnotationErrors separates the errors that would not occur if the annotations were unchanged.
func partitionAnnotationErrors(errs field.ErrorList, before, after *bootstrapv1.KubeadmConfig) (rest, annotationErrs field.ErrorList) {
	if len(errs) == 0 {
		return nil, nil
	}
	specOnly := validation.Config(after)
	specOnly.Metadata.Annotations = before.Annotations
	return validation.Partition(errs, specOnly.ValidateUpdate(validation.Config(before)))
}

// servesOneNode relies on the condition if the owner has another provider's kind: nothing else in an
// admission request distinguishes a single node from a pool.
func servesOneNode(config *bootstrapv1.KubeadmConfig) bool {
	return hasOwner(config, machineKind) || meta.IsStatusConditionTrue(config.Status.Conditions, conditions.DataPublishedCondition)
}

// isImmutable reports whether an edit to the spec can no longer affect any node.
func isImmutable(config *bootstrapv1.KubeadmConfig) bool {
	return servesOneNode(config) && config.Status.DataSecretName != ""
}

func isUpdatingInPlace(config *bootstrapv1.KubeadmConfig) bool {
	_, found := config.Annotations[clusterv1.UpdateInProgressAnnotation]
	return found
}
