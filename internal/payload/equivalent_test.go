package payload_test

import (
	"testing"

	"github.com/bootstream/bootstream/internal/payload"
)

func TestEquivalentIgnoresOnlyTheToken(t *testing.T) {
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			in := buildInput(t, payload.WorkerJoin, form.spec, form.annotations...)
			published := render(t, in)
			in.Token = "123456.1234567890123456"
			if !payload.Equivalent(published, render(t, in)) {
				t.Error("another token is reported as a difference")
			}
			in.Cluster.Endpoint = "10.0.0.2:6443"
			if payload.Equivalent(published, render(t, in)) {
				t.Error("another endpoint is not reported as a difference")
			}
		})
	}
}

func TestUnreadableDataIsNotEquivalent(t *testing.T) {
	for _, data := range []string{"", "text", "#cloud-config\n", "{}", "{", "\x1f\x8b"} {
		if payload.Equivalent([]byte(data), []byte(data)) {
			t.Errorf("%q is reported as equivalent to itself", data)
		}
	}
}
