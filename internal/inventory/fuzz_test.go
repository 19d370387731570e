package inventory_test

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/inventory"
)

func FuzzNameContainsNoSubjectOrPathSeparator(f *testing.F) {
	f.Add("machinepool.cluster.x-k8s.io/workers.a")
	f.Add("mp/../*.>")
	f.Fuzz(func(t *testing.T, argument string) {
		if name, err := inventory.ParseName(argument); err == nil && (name.Name == "" || strings.ContainsAny(name.Name, "/*>_ \n")) {
			t.Errorf("accepted %q", name.Name)
		}
	})
}
