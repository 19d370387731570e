package validation

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidateUpdate returns the errors of s, except those that the old object already had in a field that
// the update does not change. An object that was admitted under other rules can therefore still be
// labelled, adopted and deleted.
func (s Subject) ValidateUpdate(before Subject) field.ErrorList {
	errs := s.Validate()
	if len(errs) == 0 {
		return nil
	}
	edited, err := ChangedFields(before.Spec, s.Spec, s.SpecPath)
	if err != nil {
		return append(errs, field.InternalError(s.SpecPath, err))
	}
	for key, value := range s.Metadata.Annotations {
		if old, found := before.Metadata.Annotations[key]; !found || old != value {
			edited = append(edited, s.MetadataPath.Child("annotations").Key(key).String())
		}
	}
	inherited, introduced := Partition(errs, before.Validate())
	for _, err := range inherited {
		if slices.Contains(edited, err.Field) || isItemOfAny(err.Field, edited) {
			introduced = append(introduced, err)
		}
	}
	return introduced
}

// isItemOfAny reports whether path is a list item with one of the edited fields inside it.
func isItemOfAny(path string, edited []string) bool {
	return strings.HasSuffix(path, "]") && slices.ContainsFunc(edited, func(name string) bool {
		return strings.HasPrefix(name, path+".")
	})
}

// Partition splits errs into those that others has too, and the rest.
func Partition(errs, others field.ErrorList) (shared, rest field.ErrorList) {
	known := sets.New[string]()
	for _, err := range others {
		known.Insert(err.Error())
	}
	for _, err := range errs {
		if known.Has(err.Error()) {
			shared = append(shared, err)
		} else {
			rest = append(rest, err)
		}
	}
	return shared, rest
}
