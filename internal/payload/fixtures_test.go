package payload_test

import (
	"errors"
	"sync"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
)

const (
	token    = "abcdef.0123456789abcdef"
	endpoint = "10.0.0.1:6443"
)

var roles = []payload.Role{payload.Init, payload.ControlPlaneJoin, payload.WorkerJoin}

var certificates = sync.OnceValue(func() secret.Certificates {
	generated := payload.Certificates(payload.Init, &bootstrapv1.KubeadmConfigSpec{})
	if err := generated.Generate(); err != nil {
		panic(err)
	}
	return generated
})

func newSecretSource(name string) payload.Source {
	return payload.Source{Kind: payload.Secret, Name: name}
}

// buildInput builds an Input from a spec in YAML and pairs of short annotation names and values.
func buildInput(tb testing.TB, role payload.Role, spec string, annotations ...string) payload.Input {
	tb.Helper()
	in := payload.Input{
		Role: role, Spec: &bootstrapv1.KubeadmConfigSpec{}, KubernetesVersion: "v1.34.3", Token: token,
		Cluster: payload.Cluster{Name: "demo", Endpoint: endpoint}, Sources: payload.Sources{},
	}
	if err := yaml.UnmarshalStrict([]byte(spec), in.Spec); err != nil {
		tb.Fatal(err)
	}
	named := map[string]string{}
	for i := 0; i < len(annotations); i += 2 {
		named[annotation.Prefix+annotations[i]] = annotations[i+1]
	}
	options, errs := annotation.Parse(named)
	if len(errs) > 0 {
		tb.Fatal(errs)
	}
	in.Options = options
	for _, c := range certificates() {
		in.Sources[newSecretSource(secret.Name("demo", c.Purpose))] = map[string][]byte{"tls.crt": c.KeyPair.Cert, "tls.key": c.KeyPair.Key}
	}
	return in
}

func render(tb testing.TB, in payload.Input) []byte {
	tb.Helper()
	rendered, err := payload.Render(in)
	if err != nil {
		tb.Fatal(err)
	}
	return rendered.Data
}

func expectProblem(tb testing.TB, in payload.Input) *payload.Problem {
	tb.Helper()
	_, err := payload.Render(in)
	found, isProblem := errors.AsType[*payload.Problem](err)
	if !isProblem {
		tb.Fatalf("got %v, want a Problem", err)
	}
	return found
}
