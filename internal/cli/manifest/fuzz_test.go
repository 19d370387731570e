package manifest_test

import (
	"bytes"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/manifest"
)

func FuzzReadReturnsObjectsOrError(f *testing.F) {
	f.Add([]byte("kind: KubeadmConfig\napiVersion: a/v1\nspec: &a {files: [{path: /a}]}\n---\nkind: List\nitems: [{kind: Secret, <<: {a: 1}}]\n"))
	f.Add([]byte(`{"kind":"SecretList","apiVersion":"v1","items":[{"metadata":{"name":"a"}}]} []`))
	f.Add([]byte("\xff\xfek\x00:\x00 \x001\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := manifest.Read("file", bytes.NewReader(data))
		if err != nil && len(objects) > 0 {
			t.Errorf("%d objects came with the error %v", len(objects), err)
		}
		for _, object := range objects {
			if _, decodeErr := manifest.Decode(object.Fields["spec"], field.NewPath("spec"), &bootstrapv1.KubeadmConfigSpec{}); decodeErr != nil && decodeErr.Detail == "" {
				t.Errorf("%s has no explanation", decodeErr.Field)
			}
		}
	})
}
