package schedules_test

import (
	"maps"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// newNodeStep is a step that concerns one node, and does nothing once that is deleted.
func newNodeStep(name, what string, do func(*schedule, *harness.Node)) step {
	return step{name: what + " " + name, do: func(s *schedule) {
		if n := s.nodes[name]; n != nil {
			do(s, n)
		}
	}}
}

func editSpec(name string) step {
	return newNodeStep(name, "edit", func(s *schedule, n *harness.Node) {
		s.sandbox.Update(n.Config, func() { n.Config.Spec.PreKubeadmCommands = []string{s.stamp("spec")} })
		s.trackChanges(n.Config)
	})
}

var editFile = step{name: "edit the file", do: func(s *schedule) {
	if s.source != nil {
		s.sandbox.Update(s.source, func() { s.source.Data["file"] = []byte(s.stamp("file")) })
		s.trackChanges(s.source)
	}
}}

func deleteSecret(name string) step {
	return newNodeStep(name, "delete the Secret of", func(s *schedule, n *harness.Node) {
		if secret := n.Secret(); secret != nil && s.mayDeleteSecret(name) {
			s.checker.ExpectSecretDeletion(secret.Namespace, name)
			s.remove(s.Management, secret)
		}
	})
}

func revoke(name string) step {
	return newNodeStep(name, "revoke the token of", func(s *schedule, n *harness.Node) {
		data := n.Secret()
		if data == nil || harness.TokenIn(data.Data["value"]) == "" {
			return
		}
		token := harness.TokenIn(data.Data["value"])
		if secret := s.Workload.TokenSecret(s, token); secret != nil && s.mayRevoke(n, data, secret) {
			s.checker.ExpectRevocation(token)
			s.remove(s.Workload, secret)
		}
	})
}

func rotate(name string, revoke bool) step {
	return newNodeStep(name, map[bool]string{false: "rotate", true: "rotate --revoke"}[revoke], func(s *schedule, n *harness.Node) {
		s.withLock(func() { s.revoked[name] = s.revoked[name] || revoke })
		request := annotation.Rotation{At: time.Now(), Revoke: revoke}
		s.sandbox.Update(n.Config, func() { metav1.SetMetaDataAnnotation(&n.Config.ObjectMeta, annotation.Rotate, request.String()) })
		s.trackChanges(n.Config)
	})
}

// join does what core does for a Ready config, and has its nodes join.
func join(name string) step {
	return newNodeStep(name, "join", func(s *schedule, n *harness.Node) {
		if harness.IsReady(n.Refresh()) {
			n.SetDataSecretName(name)
			n.Join()
			s.trackChanges(n.Owner())
		}
	})
}

// initialize has the control plane come up, if a Machine has had the data for that.
var initialize = step{name: "initialize", do: func(s *schedule) {
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		if n := s.nodes[name]; harness.IsReady(n.Refresh()) {
			s.cluster.Initialize()
			s.trackChanges(s.cluster.Cluster)
			return
		}
	}
}}

// deleteOwner leaves the config and its Secret, unless the garbage collector is quick.
func deleteOwner(name string, collect bool) step {
	return newNodeStep(name, "delete", func(s *schedule, n *harness.Node) {
		delete(s.nodes, name)
		delete(s.undo, name)
		s.remove(s.Management, n.Owner())
		if collect || s.deleted[name] {
			// The watcher may never see the Secret, and so the token, which is then left to expire.
			s.checker.Outage(s.sandbox.Namespace)()
		}
		if !collect {
			return
		}
		s.remove(s.Management, n.Config)
		if secret := n.Secret(); secret != nil && len(secret.OwnerReferences) > 0 {
			s.remove(s.Management, secret)
		}
	})
}

func togglePause(name string) step {
	return newNodeStep(name, "pause or resume", func(s *schedule, n *harness.Node) {
		s.toggle(name, func(paused bool) { n.SetPaused(paused); s.trackChanges(n.Config) })
	})
}

var toggleClusterPause = step{name: "pause or resume the cluster", do: func(s *schedule) {
	s.toggle("cluster", func(paused bool) { s.cluster.SetPaused(paused); s.trackChanges(s.cluster.Cluster) })
}}

func (s *schedule) toggle(name string, setPaused func(bool)) {
	if undo := s.undo[name]; undo != nil {
		delete(s.undo, name)
		undo()
		return
	}
	setPaused(true)
	s.undo[name] = func() { setPaused(false) }
}

var trigger = step{name: "cue", do: func(s *schedule) { close(s.triggered) }}

var addCertificates = step{name: "add certificates", do: func(s *schedule) { s.cluster.CreateCertificates() }}

// waitForTrace waits until a line of the trace matches a pattern.
func waitForTrace(pattern string) step {
	matches := regexp.MustCompile(pattern).MatchString
	return step{name: "await", skipIdleWait: true, do: func(s *schedule) {
		s.runWhileIdle(func() {
			s.waitFor(pattern, func() error { return s.require(func() bool { return slices.ContainsFunc(s.trace, matches) }) })
		})
	}}
}

// waitForConvergence waits until all has converged to the state required at the end, and no writer keeps a Secret from being deleted.
var waitForConvergence = step{name: "settle", do: func(s *schedule) {
	s.runWhileIdle(func() {
		s.waitFor("the checker to see the last step", s.checkChangesObserved)
		s.waitFor("it to settle", func() error { return s.checker.CheckConverged(s.sandbox.Namespace) })
		s.waitFor("the writers", func() error { return s.require(func() bool { return s.working == 0 }) })
	})
}}
