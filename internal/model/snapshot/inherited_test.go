package snapshot

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
)

const (
	specWithDiscovery Spec = `{"joinConfiguration":{"discovery":{"bootstrapToken":{"token":"abcdef.0123456789abcdef","apiServerEndpoint":"lb:6443"}}}}`

	tokenFields = `"f:joinConfiguration":{".":{},"f:discovery":{"f:bootstrapToken":{"f:token":{}}}}`
)

func newManagedFieldsEntry(manager, subresource, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Subresource: subresource, FieldsV1: metav1.NewFieldsV1(fields)}
}

func TestManagedFieldsTellAProvidersTokenFromAUsers(t *testing.T) {
	status := newManagedFieldsEntry("manager", "status", `{"f:status":{}}`)
	for name, test := range map[string]struct {
		entry    metav1.ManagedFieldsEntry
		expected record.Inherited
	}{
		"upstream's":         {newManagedFieldsEntry("manager", "", `{"f:spec":{`+tokenFields+`}}`), record.Inherited{TokenID: "abcdef"}},
		"handback's":         {newManagedFieldsEntry(annotation.HandbackFieldManager, "", `{"f:spec":{`+tokenFields+`}}`), record.Inherited{TokenID: "abcdef"}},
		"applied by a user":  {entry: newManagedFieldsEntry("kubectl", "", `{"f:spec":{`+tokenFields+`}}`)},
		"set by an operator": {entry: newManagedFieldsEntry("manager", "", `{"f:spec":{"f:files":{},`+tokenFields+`}}`)},
	} {
		t.Run(name, func(t *testing.T) {
			if actual := ProviderWrote(specWithDiscovery, []metav1.ManagedFieldsEntry{test.entry, status}); actual != test.expected {
				t.Errorf("got %+v, expected %+v", actual, test.expected)
			}
		})
	}
}

func TestATokenThatIsRenewedIsInheritedEvenIfTheSpecHasIt(t *testing.T) {
	for id, expected := range map[string]string{"abcdef": "abcdef", "others": ""} {
		s := Snapshot{Config: Config{Spec: specWithDiscovery}, DataSecret: &DataSecret{Record: &record.Record{Token: record.Token{ID: id}}}}
		if actual := s.Inherited(); actual != (record.Inherited{TokenID: expected}) {
			t.Errorf("with %s renewed, got %+v", id, actual)
		}
	}
}
