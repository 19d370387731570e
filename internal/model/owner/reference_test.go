package owner_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bootstream/bootstream/internal/model/owner"
)

func TestValidateKindAcceptsOnlyCustomResources(t *testing.T) {
	for kind, expected := range map[schema.GroupKind]bool{
		{Group: "example.com", Kind: "NodeGroup"}:     true,
		{Group: "example.com", Kind: "Node.Group"}:    false,
		{Group: "Example.com", Kind: "NodeGroup"}:     false,
		{Group: "", Kind: "Secret"}:                   false,
		{Group: "networking.k8s.io", Kind: "Ingress"}: false,
	} {
		if err := owner.ValidateKind(kind); (err == nil) != expected {
			t.Errorf("ValidateKind(%s) returned %v, expected it to be valid: %t", kind, err, expected)
		}
	}
}

func TestUses(t *testing.T) {
	for name, test := range map[string]struct {
		owner    owner.Owner
		expected bool
	}{
		"an owner uses the config that it names":         {owner.Owner{ConfigRef: owner.ConfigRef{Kind: "KubeadmConfig", Name: "config"}}, true},
		"an owner without a configRef uses any config":   {owner.Owner{}, true},
		"an owner that names another config does not":    {owner.Owner{ConfigRef: owner.ConfigRef{Name: "other"}}, false},
		"an owner that names another kind does not":      {owner.Owner{ConfigRef: owner.ConfigRef{Kind: "OtherConfig", Name: "config"}}, false},
		"a MachinePool with the user's Secret does not":  {owner.Owner{Kind: "MachinePool", DataSecretName: "other"}, false},
		"a MachinePool with the config's Secret uses it": {owner.Owner{Kind: "MachinePool", DataSecretName: "config"}, true},
	} {
		if actual := test.owner.Uses("config"); actual != test.expected {
			t.Errorf("%s: Uses returned %t", name, actual)
		}
	}
}
