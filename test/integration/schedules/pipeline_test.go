package schedules_test

import (
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/services/renderer"
	secretwriter "github.com/bootstream/bootstream/services/secret-writer"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// pipeline simulates the broker between a schedule's services. The schedule's lock guards it.
type pipeline struct {
	leaders  []*leader
	renderer *renderer.Renderer
	// idle has the writers that are neither at work, frozen nor stopped.
	idle []*secretwriter.Writer
	// attempts counts the reconciles by their object and work.
	attempts map[string]int
}

// reconcileAttempt is one snapshot on its way to an outcome.
type reconcileAttempt struct {
	*schedule
	leader *leader
	events.Reconcile
}

func (s *schedule) startPipeline() {
	core, err := kube.Core(s.managementConfig(intercept(s.management)))
	harness.Must(s, err)
	s.renderer, s.attempts = renderer.New(core, s.keys), map[string]int{}
	s.startLeader()
}

func (s *schedule) managementConfig(transport http.RoundTripper) *rest.Config {
	return &rest.Config{Host: s.Management.Admin.Config.Host, Transport: transport, QPS: -1, WarningHandler: rest.NoWarnings{}}
}

// observe starts a reconcile.
func (s *schedule) observe(from *leader, observed *events.Observed) {
	key := observed.Reconcile.Ref.Name + " Announce"
	if observed.Config != nil {
		key = observed.Reconcile.Ref.Name + " " + string(decision.Decide(observed.Config).Action)
	} else if observed.InitLock != nil {
		key = "lock Release"
	}
	s.mu.Lock()
	s.attempts[key]++
	key = fmt.Sprint(key, " ", s.attempts[key])
	s.mu.Unlock()

	p := &reconcileAttempt{schedule: s, leader: from, Reconcile: observed.Reconcile}
	p.deliverWithFault(key+" snapshot", func(copyOf string, f injectedFault) {
		if f.fault == retriedStale {
			p.render(key+copyOf, copyAsRetry(observed))
		} else {
			p.render(key+copyOf, observed)
		}
	})
}

func copyAsRetry(observed *events.Observed) *events.Observed {
	again := *observed
	if again.Reconcile.ObservedAt, again.Reconcile.Routine = time.Now(), true; again.Config != nil {
		again.Config = new(*again.Config)
		again.Config.Time = again.Reconcile.ObservedAt
	}
	return &again
}

// deliverWithFault delivers an event as its injected fault says. A second copy has a prime in its key.
func (p *reconcileAttempt) deliverWithFault(key string, deliver func(copyOf string, f injectedFault)) {
	var f injectedFault
	if !p.isFaultPhaseOver() {
		f = p.faults.getEventFault(key)
	}
	if f.fault != none {
		p.recordTrace(string(f.fault), key)
	}
	switch f.fault {
	case dropped:
		p.reportLostEvent(f)
	case delayed:
		p.reportLostEvent(f)
		p.spawn(func() { p.blockForFault(f); deliver("", f) })
	case duplicated, retriedStale:
		p.spawn(func() { deliver("", injectedFault{}) })
		p.spawn(func() {
			// A duplicate with no steps to wait races the first copy.
			if f.steps != 0 {
				p.blockForFault(f)
			}
			deliver("'", f)
		})
	default:
		p.spawn(func() { deliver("", f) })
	}
}

// reportLostEvent notifies the watcher of the failure immediately, unless f.undetected is set.
func (p *reconcileAttempt) reportLostEvent(f injectedFault) {
	if !f.undetected {
		p.leader.receive(&events.Outcome{Reconcile: p.Reconcile, Result: events.Failed})
	}
}

func (p *reconcileAttempt) render(key string, observed *events.Observed) {
	w := &worker{reconcileAttempt: p, key: key + " render", readOnly: true}
	switch answer := p.renderer.Handle(w.context(), observed).(type) {
	case *events.Outcome:
		p.publishOutcome(key, answer)
	case *events.Rendered:
		p.deliverWithFault(key+" order", func(copyOf string, f injectedFault) { p.write(key+" write"+copyOf, answer, f.redelivered) })
	}
}

func (p *reconcileAttempt) write(key string, shared *events.Rendered, redelivered bool) {
	// Like a real delivery it is the writer's own copy, which it may change.
	rendered, writer, w := harness.CopyPlan(p, shared), p.acquireWriter(), &worker{reconcileAttempt: p, key: key}
	if writePlan := rendered.Config; writePlan != nil && writePlan.Record != nil && !writePlan.Secret.Exists() {
		w.creates, redelivered = true, redelivered || !rendered.Reconcile.Routine && p.mayHaveLostAllState(p.Ref.Name)
		defer w.countCreating(1)()
	}
	outcome := writer.Handle(w.context(), rendered, redelivered)
	if !w.stopped {
		p.withLock(func() { p.idle = append(p.idle, writer) })
		p.publishOutcome(key, outcome)
	}
}

func (p *reconcileAttempt) publishOutcome(key string, outcome *events.Outcome) {
	p.recordTrace("pass ends", fmt.Sprint(key, ": ", outcome.Result, " ", outcome.Effects, " ", outcome.Report.Blocker.Reason))
	for _, effect := range outcome.Effects {
		p.incrementCounter(string(effect))
	}
	p.deliverWithFault(key+" outcome", func(string, injectedFault) { p.leader.receive(outcome) })
}

// acquireWriter gives each write plan a writer to itself, so that a freeze or a stop is that of a whole process.
func (s *schedule) acquireWriter() (writer *secretwriter.Writer) {
	s.withLock(func() {
		if last := len(s.idle) - 1; last >= 0 {
			writer, s.idle = s.idle[last], s.idle[:last]
		}
	})
	if writer != nil {
		return writer
	}
	management, workload := s.management, s.workload
	if s.mutation != nil {
		management, workload = s.mutation(s, management), s.mutation(s, workload)
	}
	writer, err := secretwriter.New(s.managementConfig(intercept(management)), secretwriter.Options{
		WrapWorkload: func(http.RoundTripper) http.RoundTripper { return intercept(workload) },
	})
	harness.Must(s, err)
	return writer
}

func (s *schedule) withLock(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}
