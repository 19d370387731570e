package schedules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// delayedUntilTrigger keeps an event until the trigger, and the watcher waiting for it.
var delayedUntilTrigger = injectedFault{fault: delayed, steps: untilTrigger, undetected: true}

// races are too narrow for the seeds to trigger them reliably.
var races = []scenario{
	{
		name: "a retry from caches that stand still undoes no revocation", ttl: longTTL, initialized: true,
		faults: scriptedFaults{"worker Publish 1 snapshot": {fault: retriedStale, steps: untilTrigger}},
		steps:  []step{add(harness.Worker, "worker"), waitForConvergence, revoke("worker"), deleteSecret("worker"), waitForConvergence, trigger},
	},
	{
		name: "late init data does not replace a deleted Secret", ttl: longTTL,
		faults: scriptedFaults{"first Publish 1 order": delayedUntilTrigger},
		steps: []step{
			addCertificates, add(harness.ControlPlane, "first"), waitForTrace("delayed"),
			editSpec("first"), waitForConvergence, editSpec("first"), deleteSecret("first"), trigger,
		},
	},
	{
		name: "a config cache that lags does not turn init data into join data", ttl: longTTL,
		faults: scriptedFaults{"first Publish 1 order": delayedUntilTrigger},
		steps: []step{
			addCertificates, add(harness.ControlPlane, "first"), waitForTrace("delayed"), lag("kubeadmconfigs", 9), trigger,
			waitForConvergence, initialize, deleteSecret("first"), waitForTrace("Publish [2-9] write|Restore . write"),
		},
	},
	{
		name: "a writer that was frozen looks again before it creates the Secret", ttl: longTTL, initialized: true,
		faults: scriptedFaults{"worker Publish 1 write: create tokens 1": {fault: frozenAfter, steps: untilTrigger, undetected: true, long: true}},
		steps: []step{
			add(harness.Worker, "worker"), waitForTrace("frozen"), editSpec("worker"), waitForConvergence, editSpec("worker"), deleteSecret("worker"), trigger,
		},
	},
	{
		name: "a late order does not bring back a pool's older file", ttl: longTTL, initialized: true,
		faults: scriptedFaults{
			"pool Publish 1 order": delayedUntilTrigger, "pool Publish [3-9]* snapshot": {fault: dropped},
			"pool *: patch kubeadmconfigs/status 1": {fault: failsBefore},
		},
		steps: []step{add(harness.Pool, "pool", withFile), waitForTrace("delayed"), editFile, waitForTrace("Publish 2 write: [A-Z]"), deleteSecret("pool"), trigger},
	},
	{
		name: "a renewal does not adopt a revoked token that a duplicate has left", ttl: 12 * time.Second, initialized: true,
		faults: scriptedFaults{
			"worker Publish 1 order":                   {fault: duplicated, steps: untilTrigger},
			"worker Publish 1 write': create tokens 1": {fault: stopsAfter},
		},
		steps: []step{add(harness.Worker, "worker"), waitForConvergence, revoke("worker"), trigger, waitForTrace("ExtendToken . write")},
	},
	{
		name: "two late writers do not keep a revoked token between them", ttl: longTTL, initialized: true,
		faults: scriptedFaults{
			"worker Publish 1 write: create tokens 1":  {fault: frozenBefore, steps: untilTrigger},
			"worker Publish 2 write: create tokens 1":  {fault: frozenBefore, steps: 5},
			"worker Publish 1 write: create secrets 1": {fault: frozenBefore, steps: 4},
		},
		steps: []step{
			add(harness.Worker, "worker"), waitForConvergence, revoke("worker"), trigger, waitForTrace("Publish 1 write: (create secrets|[A-Z])"), wait(0), wait(0),
		},
	},
	{
		name: "a restored token is not withdrawn once another pass relies on it", ttl: shortTTL, initialized: true,
		faults: scriptedFaults{
			"worker ExtendToken 1 order":                  {fault: dropped, undetected: true},
			"worker ExtendToken 2 write: patch secrets 1": {fault: refused},
			"worker ExtendToken 2 write: delete tokens 1": {fault: frozenBefore, steps: untilTrigger},
		},
		steps: []step{add(harness.Worker, "worker"), waitForTrace("ExtendToken [3-9] write"), trigger, wait(1)},
	},
	{
		name: "a new watcher does not restore a revoked token with its Secret", ttl: longTTL, initialized: true, faults: scriptedFaults{},
		steps: []step{
			add(harness.Worker, "worker"), waitForConvergence, revoke("worker"), togglePause("worker"), waitForTrace("Report . write"),
			deleteSecret("worker"), failover, togglePause("worker"), waitForTrace("TokenRevoked"),
		},
	},
	{
		name: "a token that a later pass made is recorded with its own expiry", ttl: longTTL, initialized: true,
		faults: scriptedFaults{"worker Publish 1 order": delayedUntilTrigger, "worker Publish [2-9] write: create tokens 1": {fault: stopsAfter, undetected: true}},
		steps:  []step{add(harness.Worker, "worker", withFile), waitForTrace("delayed"), editFile, waitForTrace("stops"), trigger, waitForConvergence, requireTrueExpiry},
	},
}

// requireTrueExpiry: between a recorded expiry and a later real one, a revocation would be indistinguishable from an expiry.
var requireTrueExpiry = newNodeStep("worker", "compare the expiries of", func(s *schedule, n *harness.Node) {
	data := n.Secret()
	recorded := record.Parse(data.Annotations).Token.Expires.Format(time.RFC3339)
	if actual := string(s.Workload.TokenSecret(s, harness.TokenIn(data.Data["value"])).Data["expiration"]); recorded != actual {
		s.Errorf("the token expires at %s, and the record says %s", actual, recorded)
	}
})

func TestNarrowRacesViolateNoRule(t *testing.T) {
	for _, s := range getSharedEnv(t).runScenarios(t, slices.Concat(races, cleanerRaces)) {
		if len(s.failures) > 0 {
			t.Errorf("it is not so that %s:\n%s", s.name, s.formatFailureReport())
		}
	}
}
