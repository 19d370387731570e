package webhook

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// admissionResult collects the errors and warnings for one admission request.
type admissionResult struct {
	errs     field.ErrorList
	warnings admission.Warnings
}

func (v *admissionResult) warn(errs field.ErrorList) {
	for _, err := range errs {
		v.warnings = append(v.warnings, err.Error())
	}
}

func (v *admissionResult) toResponse(kind schema.GroupKind, name string) (admission.Warnings, error) {
	if len(v.errs) == 0 {
		return v.warnings, nil
	}
	return v.warnings, apierrors.NewInvalid(kind, name, v.errs)
}

// hasOwner reports whether object has an owner of the given kind, at any version.
func hasOwner(object metav1.Object, kind schema.GroupKind) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == kind
	})
}
