package schedules_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// mutation introduces a defect into a real writer by changing its requests.
type mutation func(*schedule, http.RoundTripper) http.RoundTripper

var (
	mutations    = map[string]mutation{"lock": bypassLock, "precondition": stripPrecondition, "order": deferTokenCreate}
	mutationName = flag.String("sabotage", "", "break the writers' lock, precondition or order in the seeded schedules")
)

// bypassLock grants the init lock to every caller.
func bypassLock(_ *schedule, server http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if getCallName(r) == "create configmaps" {
			return fakeCreateResponse(r)
		}
		return server.RoundTrip(r)
	})
}

var precondition = regexp.MustCompile(`"resourceVersion":"\d+",`)

// stripPrecondition patches a Secret whatever its version.
func stripPrecondition(_ *schedule, server http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if getCallName(r) == "patch secrets" {
			body, _ := io.ReadAll(r.Body)
			body = precondition.ReplaceAll(body, nil)
			r.Body, r.GetBody, r.ContentLength = io.NopCloser(bytes.NewReader(body)), nil, int64(len(body))
		}
		return server.RoundTrip(r)
	})
}

// deferTokenCreate creates a token only once its writer has written the Secret, and the checker has seen that.
func deferTokenCreate(s *schedule, server http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		w := getWorker(r)
		switch name := getCallName(r); {
		case name == "create tokens":
			late := r.Clone(s.ctx)
			w.deferredCall = func() { sendAndDiscard(server, late) }
			return fakeCreateResponse(r)
		case name == "patch kubeadmconfigs/status" && w.deferredCall != nil:
			if secret := (&corev1.Secret{}); s.sandbox.Get(w.Ref.Name, secret) {
				s.waitFor("the checker", func() error { return s.require(func() bool { return s.checker.HasObserved(secret) }) })
			}
			w.deferredCall()
		}
		return server.RoundTrip(r)
	})
}

// fakeCreateResponse responds to a create as the API server would, and stores nothing.
func fakeCreateResponse(r *http.Request) (*http.Response, error) {
	reader, err := r.GetBody()
	if err != nil {
		return nil, err
	}
	body, _ := io.ReadAll(reader) // It is in memory.
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	object := decoded.(metav1.Object)
	object.SetNamespace(harness.ParseRequest(r).Namespace)
	object.SetUID("not-stored")
	object.SetResourceVersion("1")
	body, err = json.Marshal(object)
	response := newErrorResponse(r, http.StatusCreated)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

func TestBrokenWritersAreCaught(t *testing.T) {
	cases := []struct {
		scenario
		breaks checker.Rule
	}{
		{breaks: checker.OneInit,
			name: "two Machines race for init", mutation: bypassLock, ttl: longTTL,
			faults: scriptedFaults{"* write: create secrets 1": {fault: frozenBefore, steps: untilTrigger, undetected: true}},
			steps: []step{
				addCertificates, add(harness.ControlPlane, "first"), waitForTrace("frozen before a call first Publish"),
				add(harness.ControlPlane, "second"), waitForTrace("frozen before a call second Publish|second Publish.*WaitingForInitLock"), trigger,
			}},
		{breaks: checker.PoolNeverGoesBack,
			name: "an edit overtakes another", mutation: stripPrecondition, ttl: longTTL, initialized: true,
			faults: scriptedFaults{"pool Update 1 write: patch secrets 1": {fault: frozenBefore, steps: untilConverged}},
			steps:  []step{add(harness.Pool, "pool"), waitForConvergence, editSpec("pool"), waitForTrace("frozen"), editSpec("pool")}},
		{breaks: checker.TokenBeforeSecret,
			name: "a Machine gets its data", mutation: deferTokenCreate, ttl: longTTL, initialized: true,
			faults: scriptedFaults{}, steps: []step{add(harness.Worker, "worker")}},
	}
	var scenarios []scenario
	for _, c := range cases {
		sound := c.scenario
		sound.mutation = nil
		scenarios = append(scenarios, c.scenario, sound)
	}
	schedulesByNamespace := getSharedEnv(t).runScenarios(t, scenarios)
	for i, c := range cases {
		if broken := schedulesByNamespace[2*i]; !slices.Contains(broken.broken, c.breaks) {
			t.Errorf("when %s, broken writers were not caught on %q:\n%s", c.name, c.breaks, broken.formatFailureReport())
		}
		if sound := schedulesByNamespace[2*i+1]; len(sound.failures) > 0 {
			t.Errorf("when %s, sound writers fail too:\n%s", c.name, sound.formatFailureReport())
		}
	}
}
