package schedules_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
	"github.com/bootstream/bootstream/services/watcher"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// leader is a real watcher's broker and its link to the API server.
type leader struct {
	s       *schedule
	stop    context.CancelFunc
	outcome atomic.Pointer[func(*events.Outcome)]
	// lags maps a resource to a channel. Its watch shows nothing until that is closed.
	lags sync.Map
}

func (s *schedule) startLeader() {
	ctx, stop := context.WithCancel(s.ctx)
	l := &leader{s: s, stop: stop}
	w, err := watcher.New(s.managementConfig(l), l, s.keys, watcher.Options{
		SystemNamespace: s.sandbox.Namespace, Namespace: s.sandbox.Namespace, DisjointFromUpstream: true, MachinePools: true,
		Tokens: token.Settings{TTL: s.ttl, Overlap: 2 * s.ttl, Policy: annotation.PolicyRotate},
	})
	harness.Must(s, err)
	s.leaders = append(s.leaders, l)
	s.running.Go(func() {
		if err := w.Run(ctx); err != nil {
			s.Errorf("the watcher ended: %v", err)
		}
	})
	s.waitFor("the watcher", func() error { return w.Ready(nil) })
}

func (*leader) EnsureStreams(context.Context, bus.Retention) error { return nil }

func (l *leader) GetQueueStates(context.Context) (map[string]bus.QueueState, error) {
	if l.s.streamsFlap && !l.s.isFaultPhaseOver() {
		l.s.recordTrace("the streams fail", "")
		return nil, errInjected
	}
	return map[string]bus.QueueState{}, nil
}

func (l *leader) Publish(_ context.Context, event events.Event) error {
	if observed, ok := event.(*events.Observed); ok {
		l.s.observe(l, observed)
	}
	return nil
}

func (l *leader) FollowOutcomes(_ context.Context, handle func(*events.Outcome)) error {
	l.outcome.Store(&handle)
	return nil
}

func (l *leader) receive(outcome *events.Outcome) { (*l.outcome.Load())(outcome) }

func (l *leader) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := l.s.management.RoundTrip(r)
	if request := harness.ParseRequest(r); err == nil && request.Verb == "watch" {
		response.Body = &laggingBody{ReadCloser: response.Body, leader: l, resource: request.Resource}
	}
	return response, err
}

type laggingBody struct {
	io.ReadCloser
	leader   *leader
	resource string
}

func (b *laggingBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if over, lags := b.leader.lags.Load(b.resource); lags && err == nil {
		select {
		case <-over.(<-chan struct{}):
		case <-b.leader.s.ctx.Done():
		}
	}
	return n, err
}

// lag keeps the oldest leader's cache of one resource from changing for some steps.
func lag(resource string, steps int) step {
	return step{name: "the cache lags: " + resource, skipIdleWait: true, do: func(s *schedule) {
		s.checker.Outage(s.sandbox.Namespace)()
		s.leaders[0].lags.Store(resource, s.after(steps))
	}}
}

// startSecondLeader starts a second leader while the first goes on.
var startSecondLeader = step{name: "a second watcher leads too", do: (*schedule).startLeader}

// failover replaces the leaders by one with no in-memory state.
var failover = step{name: "the watcher is replaced", do: func(s *schedule) {
	defer s.checker.Outage(s.sandbox.Namespace)()
	for _, l := range s.leaders {
		l.stop()
	}
	s.leaders = nil
	s.startLeader()
}}
