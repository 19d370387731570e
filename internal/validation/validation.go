// Package validation holds the rules that the webhook enforces and that `bootstream check` applies
// offline. Its errors name fields and never show their values, which can be keys and passwords.
package validation

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	upstream "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
)

// MalformedToken replaces the API types' own error message, which quotes the token.
const MalformedToken = "a token must have the form [a-z0-9]{6}.[a-z0-9]{16}"

// Subject is a spec and its metadata, with the field path of each in their object.
type Subject struct {
	Spec         *bootstrapv1.KubeadmConfigSpec
	SpecPath     *field.Path
	Metadata     clusterv1.ObjectMeta
	MetadataPath *field.Path
}

// Config is the Subject in a KubeadmConfig. The API server has checked its labels.
func Config(config *bootstrapv1.KubeadmConfig) Subject {
	return Subject{
		Spec:         &config.Spec,
		SpecPath:     field.NewPath("spec"),
		Metadata:     clusterv1.ObjectMeta{Annotations: config.Annotations},
		MetadataPath: field.NewPath("metadata"),
	}
}

// Template is the Subject in a KubeadmConfigTemplate.
func Template(template *bootstrapv1.KubeadmConfigTemplate) Subject {
	return Subject{
		Spec:         &template.Spec.Template.Spec,
		SpecPath:     field.NewPath("spec", "template", "spec"),
		Metadata:     template.Spec.Template.ObjectMeta,
		MetadataPath: field.NewPath("spec", "template", "metadata"),
	}
}

// Validate returns all validation errors of s.
func (s Subject) Validate() field.ErrorList {
	options, errs := Options(s.Metadata.Annotations, s.MetadataPath)
	errs = append(errs, s.Metadata.Validate(s.MetadataPath)...)
	errs = append(errs, s.validateUpstreamRules()...)
	errs = append(errs, ExcludeKnownErrors(rewriteMetadataPaths(payload.Validate(s.Spec, options, s.SpecPath), s.MetadataPath), errs)...)
	for _, err := range errs {
		err.BadValue = field.OmitValueType{}
	}
	return errs
}

// validateUpstreamRules applies upstream's rules except those on Ignition, which enforce its feature
// gate and the limits of its renderer. File paths must stay unique although bootstream could append to
// a file twice: conversion looks up a file's `append` by its path.
func (s Subject) validateUpstreamRules() field.ErrorList {
	spec := *s.Spec
	spec.Format = ""
	spec.Ignition = bootstrapv1.IgnitionSpec{}
	return upstream.Validate(&spec, false, s.SpecPath)
}

// Options parses the annotations of the metadata at path.
func Options(annotations map[string]string, metadata *field.Path) (annotation.Options, field.ErrorList) {
	options, errs := annotation.Parse(annotations)
	return options, rewriteMetadataPaths(errs, metadata)
}

// rewriteMetadataPaths moves the errors in a KubeadmConfig's own metadata to the metadata at path.
func rewriteMetadataPaths(errs field.ErrorList, metadata *field.Path) field.ErrorList {
	for _, err := range errs {
		if rest, found := strings.CutPrefix(err.Field, "metadata."); found {
			err.Field = metadata.String() + "." + rest
		}
	}
	return errs
}

// ExcludeKnownErrors returns the errors in errs whose field, or its parent, has no error in known. Two
// rule sets often reject the same mistake with different messages.
func ExcludeKnownErrors(errs, known field.ErrorList) field.ErrorList {
	fields := sets.New[string]()
	for _, err := range known {
		fields.Insert(err.Field)
	}
	return slices.DeleteFunc(slices.Clone(errs), func(err *field.Error) bool {
		return fields.Has(err.Field) || fields.Has(err.Field[:max(0, strings.LastIndex(err.Field, "."))])
	})
}
