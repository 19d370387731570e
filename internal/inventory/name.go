package inventory

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Name is a command's argument: the name of a config or of its owner.
type Name struct {
	// Kind is in lower case, and may be plural. An empty Kind matches any kind.
	Kind string
	Name string
}

// shortNames are kubectl's short names, plus "pool" and "config".
var shortNames = map[string]string{"ma": "machine", "mp": "machinepool", "pool": "machinepool", "config": "kubeadmconfig"}

// ParseName reads NAME, or KIND/NAME as kubectl takes and prints it.
func ParseName(argument string) (Name, error) {
	name := Name{Name: argument}
	if kind, rest, qualified := strings.Cut(argument, "/"); qualified {
		name.Kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
		if name.Name = rest; shortNames[name.Kind] != "" {
			name.Kind = shortNames[name.Kind]
		}
	}
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return Name{}, fmt.Errorf("%.100q is not the name of a KubeadmConfig or of its owner: give NAME or KIND/NAME", argument)
	}
	return name, nil
}

// IsConfig reports whether the Name matches the config with the given name.
func (n Name) IsConfig(config string) bool { return n.IsOwner("KubeadmConfig", config) }

// IsOwner reports whether the Name matches the owner with the given kind and name.
func (n Name) IsOwner(kind, name string) bool {
	return n.Name == name && (n.Kind == "" || strings.EqualFold(n.Kind, kind) || strings.EqualFold(n.Kind, kind+"s"))
}

func (n Name) String() string { return strings.TrimPrefix(n.Kind+"/"+n.Name, "/") }
