package payload_test

import (
	"bytes"
	"testing"

	"github.com/bootstream/bootstream/internal/payload"
)

// forms are the shapes that published data comes in.
var forms = map[string]struct {
	spec        string
	annotations []string
}{
	"cloud-config":            {},
	"compressed cloud-config": {"", []string{"compression", "gzip"}},
	"Ignition 2":              {"format: ignition", nil},
	"Ignition 3":              {"format: ignition", []string{"ignition-version", "3"}},
	"compressed Ignition 3":   {"format: ignition", []string{"ignition-version", "3", "compression", "gzip"}},
}

func TestReadJoinReturnsRoleAndDiscoveryValues(t *testing.T) {
	for name, form := range forms {
		for _, role := range roles {
			t.Run(name+"/"+string(role), func(t *testing.T) {
				actual, err := payload.ReadJoin(render(t, buildInput(t, role, form.spec, form.annotations...)))
				if err != nil || actual.Role != role {
					t.Fatalf("got %+v, %v", actual, err)
				}
				if joins := actual.Token == token && actual.Endpoint == endpoint && len(actual.CACertHashes) == 1; joins == (role == payload.Init) {
					t.Errorf("got %+v", actual)
				}
			})
		}
	}
}

func TestAnotherTokenGivesRendersBytesAndTheSameChecksum(t *testing.T) {
	tokens := []string{token, "123456.1234567890123456", "123456.123456789012e456", "0x1234.0123456789abcdef"}
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			in := buildInput(t, payload.WorkerJoin, form.spec, form.annotations...)
			checksums := map[string]bool{}
			for i, next := range tokens {
				previous := tokens[(i+1)%len(tokens)]
				in.Token = previous
				replaced, err := payload.ReplaceToken(render(t, in), previous, next)
				if in.Token = next; err != nil || !bytes.Equal(replaced, render(t, in)) {
					t.Fatalf("replacing %s with %s differs from rendering: %v", previous, next, err)
				}
				sum, _ := payload.Checksum(replaced, next)
				checksums[sum] = true
			}
			in.Cluster.Endpoint = "10.0.0.2:6443"
			if other, _ := payload.Checksum(render(t, in), in.Token); len(checksums) != 1 || checksums[other] {
				t.Errorf("tokens gave checksums %v, and another endpoint %s", checksums, other)
			}
		})
	}
}
