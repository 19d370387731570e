package bus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus/embedded"
)

func newKeyring(t *testing.T) *keyring.Keyring {
	t.Helper()
	keys := keyring.NewKeyring(nil)
	requireNoError(t, keys.Set(keyring.NewSecret("system")))
	return keys
}

// slowLink connects to server, and delays each probe of the log stream, with all later writes, while isSlow is set.
type slowLink struct {
	server nats.InProcessConnProvider
	isSlow atomic.Bool
}

func (l *slowLink) InProcessConn() (net.Conn, error) {
	conn, err := l.server.InProcessConn()
	writes := make(chan []byte, 1000)
	go func() {
		for data := range writes {
			if l.isSlow.Load() && len(data) > probeSize && bytes.Contains(data, []byte(probePrefix+ToRender.name)) {
				time.Sleep(requestTimeout + 300*time.Millisecond)
			}
			if _, err := conn.Write(data); err != nil {
				return
			}
		}
	}()
	return &queuedConn{Conn: conn, writes: writes}, err
}

type queuedConn struct {
	net.Conn
	writes chan<- []byte
}

func (c *queuedConn) Write(data []byte) (int, error) {
	c.writes <- bytes.Clone(data)
	return len(data), nil
}

func TestASlowBrokerKeepsItsHistory(t *testing.T) {
	server, err := embedded.Start(klog.Background(), t.TempDir())
	requireNoError(t, err)
	t.Cleanup(server.Stop)
	var options nats.Options
	requireNoError(t, server.Dial()(&options))
	link := &slowLink{server: options.InProcessServer}
	bus, err := Connect(t.Context(), "", "test", newKeyring(t), nats.InProcessServer(link), nats.PingInterval(time.Hour))
	requireNoError(t, err)
	t.Cleanup(bus.Close)
	requireNoError(t, bus.EnsureStreams(t.Context(), testRetention))
	event := &events.Observed{Reconcile: newRenderedEvent(nil).Reconcile}
	requireNoError(t, bus.Publish(t.Context(), event))

	link.isSlow.Store(true)
	if bus.EnsureStreams(t.Context(), testRetention) == nil {
		t.Error("EnsureStreams succeeded although its probe timed out")
	}
	link.isSlow.Store(false)
	waitForStreams(t, bus)
	if log, err := bus.ReadLog(t.Context(), event.Reconcile.Ref); err != nil || len(log) != 1 {
		t.Errorf("the log has %d events, expected 1; error: %v", len(log), err)
	}
}

// waitForStreams repeats EnsureStreams until it succeeds, as the watcher does.
func waitForStreams(t *testing.T, bus *Bus) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		err := bus.EnsureStreams(t.Context(), testRetention)
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// startBusWithKeys returns a bus on an embedded server in directory, and a function that stops both.
func startBusWithKeys(t *testing.T, directory string, keys *keyring.Keyring) (bus *Bus, stop func()) {
	t.Helper()
	server, err := embedded.Start(klog.Background(), directory)
	requireNoError(t, err)
	t.Cleanup(server.Stop)
	bus, err = Connect(t.Context(), "", "test", keys, server.Dial())
	requireNoError(t, err)
	t.Cleanup(bus.Close)
	return bus, func() { bus.Close(); server.Stop() }
}

func TestACorruptConsumerIsRecreatedAndHistoryIsKept(t *testing.T) {
	// A state file is a magic byte, a version, and varints: the ack floor's and the
	// last delivery's consumer and stream sequences, then two counts.
	stateAheadOfStream := append(bytes.Repeat(binary.AppendUvarint(nil, 1<<20), 4), 0, 0)
	for name, c := range map[string]struct {
		file    string
		content []byte
	}{
		"invalid state":         {"o.dat", []byte("invalid")},
		"truncated state":       {"o.dat", []byte{22, 2, 0x80}},
		"empty state":           {"o.dat", nil},
		"state ahead of stream": {"o.dat", append([]byte{22, 2}, stateAheadOfStream...)},
		"invalid metadata":      {"meta.inf", []byte("invalid")},
		"invalid checksum":      {"meta.sum", []byte("invalid")},
	} {
		t.Run(name, func(t *testing.T) {
			directory, keys, event := t.TempDir(), newKeyring(t), &events.Observed{Reconcile: newRenderedEvent(nil).Reconcile}
			bus, stop := startBusWithKeys(t, directory, keys)
			waitForStreams(t, bus)
			requireNoError(t, bus.Publish(t.Context(), event))
			stop()
			consumers, err := filepath.Glob(directory + "/jetstream/*/streams/*/obs/*")
			if err != nil || len(consumers) != 2 {
				t.Fatalf("found the consumer directories %q, expected 2; error: %v", consumers, err)
			}
			for _, consumer := range consumers {
				requireNoError(t, os.WriteFile(filepath.Join(consumer, c.file), c.content, 0o600))
			}

			// The second start finds whatever the first one's repair left.
			for start := range 2 {
				bus, stop = startBusWithKeys(t, directory, keys)
				waitForStreams(t, bus)
				requireNoError(t, bus.EnsureStreams(t.Context(), testRetention))
				requireNoError(t, errors.Join(bus.Publish(t.Context(), event), bus.Publish(t.Context(), newRenderedEvent(nil))))
				for stream, consumer := range map[string]string{logStream: ToRender.consumer, workStream: ToWrite.consumer} {
					msg, err := must(bus.js.Consumer(t.Context(), stream, consumer)).Next()
					requireNoError(t, err)
					requireNoError(t, msg.DoubleAck(t.Context()))
				}
				if log := must(bus.ReadLog(t.Context(), event.Reconcile.Ref)); len(log) != start+2 {
					t.Errorf("the log has %d events, expected %d", len(log), start+2)
				}
				stop()
			}
		})
	}
}

func TestTheStreamsRecoverFromAnyOneCorruptFile(t *testing.T) {
	original, keys := t.TempDir(), newKeyring(t)
	bus, stop := startBusWithKeys(t, original, keys)
	waitForStreams(t, bus)
	requireNoError(t, errors.Join(bus.Publish(t.Context(), &events.Observed{Reconcile: newRenderedEvent(nil).Reconcile}), bus.Publish(t.Context(), newRenderedEvent(nil))))
	stop()
	requireNoError(t, fs.WalkDir(os.DirFS(original), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		t.Run(path, func(t *testing.T) {
			directory := t.TempDir()
			requireNoError(t, os.CopyFS(directory, os.DirFS(original)))
			requireNoError(t, os.WriteFile(filepath.Join(directory, path), bytes.Repeat([]byte("invalid"), 10), 0o600))
			bus, _ := startBusWithKeys(t, directory, keys)
			waitForStreams(t, bus)
			requireNoError(t, bus.Publish(t.Context(), newRenderedEvent([]byte("after the restart"))))
			for handled := startConsumer(t, bus); ; {
				select {
				case data := <-handled:
					if data == "after the restart" {
						return
					}
				case <-time.After(30 * time.Second):
					t.Fatal("the event was not delivered")
				}
			}
		})
		return nil
	}))
}

func TestTheEmbeddedServerServesTheFallbackUntilJetStreamCanStart(t *testing.T) {
	directory := t.TempDir()
	// A file at this path fails JetStream's start, as a full disk does.
	storePath := filepath.Join(directory, "jetstream")
	requireNoError(t, os.WriteFile(storePath, nil, 0o600))
	bus, _ := startBusWithKeys(t, directory, newKeyring(t))
	if err := bus.EnsureStreams(t.Context(), testRetention); err == nil || errors.Is(err, ErrNotConnected) {
		t.Fatalf("EnsureStreams returned %v, expected a JetStream error", err)
	}
	subscription := must(bus.conn.SubscribeSync(events.DirectPrefix + ">"))
	direct := newRenderedEvent(nil)
	direct.Reconcile.BypassStreams = true
	requireNoError(t, bus.Publish(t.Context(), direct))
	must(subscription.NextMsg(time.Minute))

	requireNoError(t, os.Remove(storePath))
	waitForStreams(t, bus)
}
