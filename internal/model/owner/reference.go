package owner

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// Reference names a config's owner, in the config's namespace. It has no UID:
// after a restore the owner is the object of the same name.
type Reference struct {
	Kind schema.GroupVersionKind
	Name string
}

// FindReference picks a config's owner: its Machine or MachinePool, else its controller.
// A MachineSet, a control plane or a Cluster holds a plain reference to a new
// config briefly, and is ignored.
func FindReference(references []metav1.OwnerReference) (Reference, bool) {
	var best Reference
	bestRank := 0
	for _, ref := range references {
		kind, rank := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), 0
		for _, core := range []schema.GroupVersionKind{Machine, MachinePool} {
			if kind.GroupKind() == core.GroupKind() {
				kind, rank = core, 2
			}
		}
		if ptr.Deref(ref.Controller, false) {
			rank++
		}
		if rank > bestRank {
			best, bestRank = Reference{Kind: kind, Name: ref.Name}, rank
		}
	}
	// The API server does not limit these, and conditions and events quote them.
	best.Kind.Group = truncateName(best.Kind.Group)
	best.Kind.Kind = truncateName(best.Kind.Kind)
	best.Name = truncateName(best.Name)
	return best, bestRank > 0
}

// truncateName shortens a value that is too long to be a name. The result is no valid name either.
func truncateName(value string) string {
	if len(value) <= validation.DNS1123SubdomainMaxLength {
		return value
	}
	return strings.ToValidUTF8(value[:validation.DNS1123SubdomainMaxLength], "") + "..."
}

// kindPattern is what a CustomResourceDefinition's kind must match.
var kindPattern = regexp.MustCompile(`^[A-Za-z]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?$`)

// ValidateKind returns an error unless the kind can be a custom resource's. For
// such kinds GroupKind.String is unique, contains a dot, and is valid in a NATS subject.
func ValidateKind(kind schema.GroupKind) error {
	switch {
	case !kindPattern.MatchString(kind.Kind):
		return errors.New("the kind is not valid: it must be a name such as NodeGroup, without its API group")
	case kind.Group != "" && len(validation.IsDNS1123Subdomain(kind.Group)) > 0:
		return fmt.Errorf("the API group %q is not valid: it must be a lowercase DNS name", kind.Group)
	case !strings.Contains(kind.Group, ".") || scheme.Scheme.IsGroupRegistered(kind.Group):
		// Whoever can write a config must not be able to have every Secret or Event cached.
		return fmt.Errorf("kind %s is not a custom resource: an owner or a control plane must be one, and its reference must have the API group", kind)
	}
	return nil
}
