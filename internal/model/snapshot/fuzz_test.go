package snapshot_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

func FuzzManagedFieldsNameNoValueThatTheSpecLacks(f *testing.F) {
	f.Add(annotation.HandbackFieldManager, []byte(`{"f:spec":{"f:joinConfiguration":{"f:discovery":{"f:bootstrapToken":{"f:token":{},"f:apiServerEndpoint":{},"f:caCertHashes":{}}}}}}`))
	const spec = `{"joinConfiguration":{"discovery":{"bootstrapToken":{"token":"abcdef.0123456789abcdef"}}}}`
	f.Fuzz(func(t *testing.T, manager string, fields []byte) {
		entry := metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: metav1.NewFieldsV1(string(fields))}
		actual := snapshot.ProviderWrote(spec, []metav1.ManagedFieldsEntry{entry})
		if actual != (record.Inherited{}) && actual != (record.Inherited{TokenID: "abcdef"}) {
			t.Errorf("got %+v", actual)
		}
	})
}
