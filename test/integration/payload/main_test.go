// Package payload_test puts rendered payloads through what reads them on a
// node: real cloud-init, Ignition's parsers and a shell.
package payload_test

import (
	"encoding/json"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const joinConfigPath = "/run/kubeadm/kubeadm-join-config.yaml"

var certificates = sync.OnceValues(func() (secret.Certificates, error) {
	generated := payload.Certificates(payload.Init, &bootstrapv1.KubeadmConfigSpec{})
	return generated, generated.Generate()
})

// worker returns the Input of a worker whose Secret "data" holds the given keys.
func worker(t *testing.T, spec bootstrapv1.KubeadmConfigSpec, data map[string][]byte) payload.Input {
	t.Helper()
	in := payload.Input{
		Role: payload.WorkerJoin, Spec: &spec, KubernetesVersion: "v1.34.3", Token: "abcdef.0123456789abcdef",
		Cluster: payload.Cluster{Name: "demo", Endpoint: "10.0.0.1:6443"},
		Sources: payload.Sources{{Kind: payload.Secret, Name: "data"}: data},
	}
	generated, err := certificates()
	harness.Must(t, err)
	for _, c := range generated {
		source := payload.Source{Kind: payload.Secret, Name: secret.Name("demo", c.Purpose)}
		in.Sources[source] = map[string][]byte{"tls.crt": c.KeyPair.Cert, "tls.key": c.KeyPair.Key}
	}
	return in
}

func fromData(key string) bootstrapv1.FileSource {
	return bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: "data", Key: key}}
}

func render(t *testing.T, in payload.Input, options annotation.Options) []byte {
	t.Helper()
	in.Options = options
	rendered, err := payload.Render(in)
	harness.Must(t, err)
	return rendered.Data
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// at follows map keys and list indexes into decoded JSON. It returns nil where there is nothing.
func at(value any, steps ...any) any {
	for _, step := range steps {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if key, isKey := step.(string); isKey {
			value = fields[key]
		} else if index := step.(int); index < len(items) {
			value = items[index]
		} else {
			return nil
		}
	}
	return value
}

func content(config harness.CloudConfig, path string) any {
	if file := config.File(path); file != nil {
		return string(file.Content)
	}
	return nil
}

func assertEqual(t *testing.T, what string, actual, expected any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func parseJSON(t *testing.T, data []byte) (value map[string]any) {
	t.Helper()
	harness.Must(t, json.Unmarshal(data, &value))
	return value
}
