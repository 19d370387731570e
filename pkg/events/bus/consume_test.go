package bus

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus/embedded"
)

var testRetention = Retention{MaxAge: time.Hour, MaxBytes: 16 << 20, MaxReconciles: 4}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBus(t *testing.T) *Bus {
	t.Helper()
	return startBusIn(t, t.TempDir())
}

func startBusIn(t *testing.T, dir string) *Bus {
	t.Helper()
	server, err := embedded.Start(klog.Background(), dir)
	requireNoError(t, err)
	t.Cleanup(server.Stop)
	keys := keyring.NewKeyring(nil)
	requireNoError(t, keys.Set(keyring.NewSecret("system")))
	bus, err := Connect(t.Context(), "", "test", keys, server.Dial())
	requireNoError(t, err)
	t.Cleanup(bus.Close)
	requireNoError(t, bus.EnsureStreams(t.Context(), testRetention))
	return bus
}

// startConsumer returns the data of each plan that is handled. The handler panics on "panic".
func startConsumer(t *testing.T, bus *Bus) <-chan string {
	t.Helper()
	handled := make(chan string, 100)
	var consumer sync.WaitGroup
	t.Cleanup(consumer.Wait)
	consumer.Go(func() {
		Consume(t.Context(), bus, ToWrite, 1, func(_ context.Context, rendered *events.Rendered, _ bool) {
			if string(rendered.Config.Data) == "panic" {
				panic("asked for")
			}
			handled <- string(rendered.Config.Data)
		})
	})
	return handled
}

func expectHandled(t *testing.T, handled <-chan string, expected string) {
	t.Helper()
	select {
	case actual := <-handled:
		if actual != expected {
			t.Fatalf("handled %q, expected %q", actual, expected)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%q was not handled", expected)
	}
}

func TestBadEventsAreCountedAndBlockNoOther(t *testing.T) {
	bus := startBus(t)
	handled := startConsumer(t, bus)
	corrupt := must(events.Encrypt(must(bus.keys.Current()), newRenderedEvent(nil)))
	corrupt.Data[0]++
	for reason, msg := range map[string]*nats.Msg{
		"UnknownSchema": {Subject: corrupt.Subject, Data: []byte("{}")},
		"UnknownKey":    must(events.Encrypt(testKey, newRenderedEvent([]byte("forged")))),
		"NotAuthentic":  corrupt,
	} {
		before := testutil.ToFloat64(droppedEvents.WithLabelValues(reason))
		_, err := bus.js.PublishMsg(t.Context(), msg)
		requireNoError(t, err)
		requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte("panic"))))
		requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte(reason))))
		expectHandled(t, handled, reason)
		if counted := testutil.ToFloat64(droppedEvents.WithLabelValues(reason)) - before; counted != 1 {
			t.Errorf("%s was counted %v times", reason, counted)
		}
	}
}

func TestAResultIsPublishedAfterItsContextExpired(t *testing.T) {
	bus := startBus(t)
	handled := startConsumer(t, bus)
	overdue, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	requireNoError(t, bus.PublishResult(overdue, newRenderedEvent([]byte("late"))))
	expectHandled(t, handled, "late")
}

func TestAReconcileIsStalledIfItsWorkerCrashedOrHadNotStarted(t *testing.T) {
	bus := startBus(t)
	requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte("redelivered"))))
	held := must(must(bus.js.Consumer(t.Context(), workStream, ToWrite.consumer)).Next())
	requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte("early"))))

	handled := make(chan string, 3)
	var consumer sync.WaitGroup
	t.Cleanup(consumer.Wait)
	consumer.Go(func() {
		Consume(t.Context(), bus, ToWrite, 1, func(_ context.Context, rendered *events.Rendered, _ bool) {
			handled <- fmt.Sprintf("%s %t", rendered.Config.Data, rendered.Reconcile.Stalled)
		})
	})
	expectHandled(t, handled, "early true")
	requireNoError(t, held.Nak())
	expectHandled(t, handled, "redelivered true")
	requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte("prompt"))))
	expectHandled(t, handled, "prompt false")
}

func TestConsumeRecoversFromStreamDeletion(t *testing.T) {
	bus := startBus(t)
	handled := startConsumer(t, bus)
	for round := range 2 {
		requireNoError(t, bus.Publish(t.Context(), newRenderedEvent(fmt.Append(nil, round))))
		expectHandled(t, handled, fmt.Sprint(round))
		requireNoError(t, bus.js.DeleteStream(t.Context(), workStream))
		requireNoError(t, bus.EnsureStreams(t.Context(), testRetention))
	}
}

func TestAFallbackEventNeedsNoStreamAndIsAuthenticatedLikeAnyOther(t *testing.T) {
	bus := startBus(t)
	handled := startConsumer(t, bus)
	requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte("stored"))))
	expectHandled(t, handled, "stored")
	requireNoError(t, bus.js.DeleteStream(t.Context(), workStream))

	direct := newRenderedEvent([]byte("direct"))
	direct.Reconcile.BypassStreams = true
	redirected := must(events.Encrypt(must(bus.keys.Current()), newRenderedEvent([]byte("redirected"))))
	redirected.Subject = must(events.Encrypt(testKey, direct)).Subject
	requireNoError(t, bus.conn.PublishMsg(redirected))
	requireNoError(t, bus.Publish(t.Context(), direct))
	expectHandled(t, handled, "direct")
}

func TestAStreamWhoseFilesAreDeletedIsRecreated(t *testing.T) {
	dir := t.TempDir()
	bus := startBusIn(t, dir)
	requireNoError(t, os.RemoveAll(dir))
	// The file that it has open takes events until it is full.
	for sent := 0; bus.Publish(t.Context(), newRenderedEvent(make([]byte, 32<<10))) == nil; sent++ {
		if sent > 1000 {
			t.Fatal("the stream did not break")
		}
	}
	err := bus.EnsureStreams(t.Context(), testRetention)
	for _, stream := range []string{workStream, logStream} {
		if err == nil || !strings.Contains(err.Error(), stream+" is broken") {
			t.Fatalf("%s: %v", stream, err)
		}
	}
	requireNoError(t, bus.EnsureStreams(t.Context(), testRetention))
	handled := startConsumer(t, bus)
	requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte("afterwards"))))
	expectHandled(t, handled, "afterwards")
}

func TestRoutineReconcilesDoNotEvictChangesFromTheLog(t *testing.T) {
	bus := startBus(t)
	change := &events.Observed{Reconcile: newRenderedEvent(nil).Reconcile}
	requireNoError(t, bus.Publish(t.Context(), change))
	for range 3 * testRetention.MaxReconciles {
		requireNoError(t, bus.Publish(t.Context(), &events.Observed{Reconcile: events.Reconcile{Ref: change.Reconcile.Ref, Routine: true}}))
	}
	log, err := bus.js.Stream(t.Context(), logStream)
	requireNoError(t, err)
	if _, err := log.GetLastMsgForSubject(t.Context(), must(events.Encrypt(testKey, change)).Subject); err != nil || log.CachedInfo().State.Msgs != uint64(testRetention.MaxReconciles)+2 { // The change and the probe.
		t.Errorf("the log has %d events; the change: %v", log.CachedInfo().State.Msgs, err)
	}
}
