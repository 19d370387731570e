package pipeline_test

import (
	"slices"
	"testing"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/pkg/events"
)

func TestReplayedEventsBringNoRevokedTokenBack(t *testing.T) {
	s := newSandbox(t)
	relay := startRelay(t, s, 2, shortTTL)
	worker := s.Cluster(initialized).Worker()
	token := getToken(worker.WaitReady())
	waitUntil(t, "an extension", func() bool { return len(relay.listPlans(worker)) > 2 })

	waitFreshToken(t, worker)
	revoke(t, s, token)
	waitBlocked(t, worker, conditions.TokenRevoked)
	relay.replay(t, relay.listPlans(worker))
	if len(listTokens(t, s, worker)) > 0 {
		t.Error("the token is back")
	}
	waitBlocked(t, worker, conditions.TokenRevoked)
}

func TestReplayedEventsTakeNoPoolBackToOlderData(t *testing.T) {
	s := newSandbox(t)
	relay := startRelay(t, s, 3)
	pool := s.Cluster(initialized).Pool(withCommand("echo first"))
	pool.WaitReady()
	for _, command := range []string{"echo second", "echo third"} {
		s.Update(pool.Config, func() { pool.Config.Spec = withCommand(command).Spec })
		waitData(t, pool, command)
	}
	waitUntilIdle(t, s)

	latest, status := pool.Secret(), pool.Refresh().ResourceVersion
	relay.replay(t, relay.listPlans(pool))
	if pool.Secret().ResourceVersion != latest.ResourceVersion || pool.Refresh().ResourceVersion != status {
		t.Errorf("the Secret or the status changed; the data is now:\n%s", getData(pool.Secret()))
	}
	mustAuthenticate(t, s, getToken(latest))
}

func TestReplayedEventsSetNoPoolAnnotationBack(t *testing.T) {
	s := newSandbox(t)
	relay := startRelay(t, s, 4)
	pool := s.Cluster(initialized).Pool(withCommand("echo first"))
	pool.WaitReady()
	for _, command := range []string{"echo second", "echo third"} {
		waitForPoolAnnotations(t, s, pool)
		s.Update(pool.Config, func() { pool.Config.Spec = withCommand(command).Spec })
		waitData(t, pool, command)
	}
	waitForPoolAnnotations(t, s, pool)
	waitUntilIdle(t, s)

	relay.mu.Lock()
	plans := slices.DeleteFunc(slices.Clone(relay.rendered), func(rendered *events.Rendered) bool { return rendered.Owner == nil })
	relay.mu.Unlock()
	if len(plans) < 3 {
		t.Fatalf("got %d orders for the pool, expected at least 3", len(plans))
	}
	poolVersion, configVersion := pool.Pool.ResourceVersion, pool.Refresh().ResourceVersion
	relay.replay(t, plans)
	if !s.Get(pool.Pool.Name, pool.Pool) || pool.Pool.ResourceVersion != poolVersion || pool.Refresh().ResourceVersion != configVersion {
		t.Errorf("the pool or its config was written to; the pool's annotations are %v", pool.Pool.Annotations)
	}
}

func TestAReplayedRemovalKeepsTheTokenOfARecreatedMachine(t *testing.T) {
	s := newSandbox(t)
	relay := startRelay(t, s, 5)
	cluster := s.Cluster(initialized)
	for _, removalIsDelayed := range []bool{false, true} {
		relay.setDropFilter(func(rendered *events.Rendered) bool {
			return removalIsDelayed && rendered.Config != nil && rendered.Config.Action == decision.RemoveToken
		})
		worker := cluster.Worker()
		token := getToken(worker.WaitReady())
		waitUntilIdle(t, s)
		s.Delete(worker.Machine)
		waitUntil(t, "the removal", func() bool {
			return slices.ContainsFunc(relay.listPlans(worker), func(rendered *events.Rendered) bool { return rendered.Config.Action == decision.RemoveToken })
		})
		waitUntilIdle(t, s)
		worker.Machine.UID, worker.Machine.ResourceVersion = "", ""
		s.Create(worker.Machine)
		waitUntil(t, "the token to exist", func() bool { return s.Workload.TokenSecret(t, token) != nil })
		waitUntilIdle(t, s)

		uid := s.Workload.TokenSecret(t, token).UID
		relay.replay(t, relay.listPlans(worker))
		if current := s.Workload.TokenSecret(t, token); current == nil || current.UID != uid {
			t.Errorf("removalIsDelayed=%t: the token was deleted", removalIsDelayed)
		}
	}
}
