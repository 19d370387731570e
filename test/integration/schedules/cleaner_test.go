package schedules_test

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// cleanerTTL makes a token count as near expiry 1.5 s before it expires.
const cleanerTTL = 12 * time.Second

var (
	heldBefore = injectedFault{fault: frozenBefore, steps: untilTrigger, undetected: true}
	heldAfter  = injectedFault{fault: frozenAfter, steps: untilTrigger, undetected: true}

	cleanerRaces = []scenario{
		{
			name: "a token that is kept up at the last moment outlasts the cleaner", ttl: cleanerTTL, initialized: true,
			faults: scriptedFaults{"worker ExtendToken * write: get tokens 1": heldAfter},
			steps:  []step{add(harness.Worker, "worker"), waitForConvergence, raceTokenCleaner(time.Second), wait(0.7)},
		},
		{
			name: "an extension that is held up does not pass for a revocation", ttl: cleanerTTL / 2, initialized: true,
			faults: scriptedFaults{"worker ExtendToken * write: update tokens 1": heldBefore},
			steps:  []step{add(harness.Worker, "worker"), waitForConvergence, raceTokenCleaner(250 * time.Millisecond), wait(1)},
		},
		{
			name: "an earlier attempt's token is not published at the last moment", ttl: cleanerTTL, initialized: true,
			faults: scriptedFaults{
				"worker Publish 1 write: create tokens 1": {fault: stopsAfter, undetected: true},
				"worker Publish 2 write: create tokens 1": heldBefore,
			},
			steps: []step{add(harness.Worker, "worker"), waitForTrace("stops"), raceTokenCleaner(time.Second), wait(0.7)},
		},
		{
			name: "a writer that stops halfway through a replacement revokes nothing", ttl: cleanerTTL, initialized: true,
			faults: scriptedFaults{
				"worker ExtendToken 1 write: get tokens 1":    heldAfter,
				"worker ExtendToken 1 write: delete tokens 1": {fault: stopsAfter},
			},
			steps: []step{add(harness.Worker, "worker"), waitForConvergence, raceTokenCleaner(time.Second), wait(0.7)},
		},
		{
			name: "a lapsed token is not deleted while it is all that shows it was not revoked", ttl: 2 * cleanerTTL, initialized: true,
			faults: scriptedFaults{"worker Restore * write: get tokens 1": heldAfter, "worker Restore * write: delete tokens 1": {fault: stopsAfter}},
			steps: []step{
				add(harness.Worker, "worker"), waitForConvergence, deleteSecret("worker"), raceTokenCleaner(2900 * time.Millisecond),
				waitForTrace("Restore . write: Applied"),
			},
		},
		{
			name: "a pool keeps a token that is kept up at the last moment", ttl: shortTTL, initialized: true,
			faults: scriptedFaults{"pool ExtendToken * write: get tokens 1": heldAfter},
			steps:  []step{add(harness.Pool, "pool"), waitForConvergence, raceTokenCleaner(400 * time.Millisecond), wait(1)},
		},
	}
)

// raceTokenCleaner runs the trigger step when the token's remaining lifetime is left. It then does what
// Kubernetes' token cleaner does if its cache is behind: it deletes by UID at the expiry that it knows.
func raceTokenCleaner(left time.Duration) step {
	return step{name: "race the token cleaner", do: func(s *schedule) {
		var tokens corev1.SecretList
		harness.Must(s, s.Workload.Client.List(s.ctx, &tokens, client.InNamespace(metav1.NamespaceSystem)))
		ours := slices.IndexFunc(tokens.Items, func(t corev1.Secret) bool {
			return strings.Contains(string(t.Data["description"]), " "+s.sandbox.Namespace+"/")
		})
		if ours < 0 {
			s.Fatalf("there is no token")
		}
		cached := &tokens.Items[ours]
		expiry, err := time.Parse(time.RFC3339, string(cached.Data["expiration"]))
		harness.Must(s, err)

		s.runWhileIdle(func() {
			time.Sleep(time.Until(expiry) - left)
			trigger.do(s)
			time.Sleep(time.Until(expiry))
		})
		if err := s.Workload.Client.Delete(s.ctx, cached, client.Preconditions{UID: &cached.UID}); !apierrors.IsConflict(err) {
			harness.Must(s, client.IgnoreNotFound(err))
		}
	}}
}
