package pipeline_test

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// eventRecorder is a client that may do anything in NATS, and lacks the installation key.
type eventRecorder struct {
	t    *testing.T
	url  string
	conn *nats.Conn
	// metrics are the addresses of the services that read each kind of event.
	metrics map[string]string

	mu    sync.Mutex
	heard []*nats.Msg
}

var readerOf = map[string]string{"bootstream.log.observed": "renderer", "bootstream.work.rendered": "secret-writer", "bootstream.log.outcome": "watcher"}

// startWithEventRecorder starts the three services on a NATS server with an eventRecorder.
func startWithEventRecorder(t *testing.T, s *harness.Sandbox, args ...string) *eventRecorder {
	t.Helper()
	w := &eventRecorder{t: t, url: harness.StartNATS(t, 1).URL, metrics: map[string]string{}}
	var err error
	w.conn, err = nats.Connect(w.url, nats.NoEcho())
	harness.Must(t, err)
	t.Cleanup(w.conn.Close)
	_, err = w.conn.Subscribe("bootstream.>", func(msg *nats.Msg) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.heard = append(w.heard, msg)
	})
	harness.Must(t, err)
	var services []*harness.Process
	for prefix, service := range readerOf {
		w.metrics[prefix] = harness.FreeAddress(t)
		services = append(services, s.Launch(service, append(args, "--nats-url="+w.url, "--insecure-diagnostics", "--diagnostics-address="+w.metrics[prefix])...))
	}
	for _, service := range services {
		service.WaitReady()
	}
	return w
}

func (w *eventRecorder) messages(prefix string) []*nats.Msg {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.heard), func(msg *nats.Msg) bool { return !strings.HasPrefix(msg.Subject, prefix) })
}

// send publishes a copy of a message, after changing it.
func (w *eventRecorder) send(original *nats.Msg, change func(*nats.Msg)) {
	w.t.Helper()
	msg := &nats.Msg{Subject: original.Subject, Header: maps.Clone(original.Header), Data: bytes.Clone(original.Data)}
	change(msg)
	harness.Must(w.t, w.conn.PublishMsg(msg))
}

var setAsideLine = regexp.MustCompile(`(?m)^bootstream_events_set_aside_total\{.*reason="(\w+)".*\} (\d+)$`)

// waitForDropCounts waits until the reader of a kind of event has counted exactly these.
func (w *eventRecorder) waitForDropCounts(prefix string, expected map[string]int) {
	w.t.Helper()
	harness.WaitUntil(w.t, "the "+readerOf[prefix]+" to count what it set aside", func() error {
		page, err := harness.Fetch("http://" + w.metrics[prefix] + "/metrics")
		actual := map[string]int{}
		for _, match := range setAsideLine.FindAllStringSubmatch(page, -1) {
			if match[2] != "0" {
				actual[match[1]], _ = strconv.Atoi(match[2])
			}
		}
		if err == nil && !maps.Equal(actual, expected) {
			err = fmt.Errorf("it counts %v, not %v", actual, expected)
		}
		return err
	})
}

func TestCorruptEventsAreCountedCauseNoWriteAndBlockNoOther(t *testing.T) {
	s := newSandbox(t)
	tap := startWithEventRecorder(t, s)
	cluster := s.Cluster(initialized)
	cluster.Worker().WaitReady()
	waitUntilIdle(t, s)

	expected := map[string]int{}
	for _, damage := range []struct {
		reason string
		change func(*nats.Msg)
	}{
		{"NotAuthentic", func(m *nats.Msg) { m.Data[len(m.Data)/2] ^= 1 }},
		{"NotAuthentic", func(m *nats.Msg) { m.Data = m.Data[:len(m.Data)/2] }},
		{"NotAuthentic", func(m *nats.Msg) { m.Data = nil }},
		{"NotAuthentic", func(m *nats.Msg) { m.Data = make([]byte, tap.conn.MaxPayload()-1024) }},
		{"NotAuthentic", func(m *nats.Msg) { m.Subject = strings.Replace(m.Subject, s.Namespace, "kube-system", 1) }},
		{"NotAuthentic", func(m *nats.Msg) { m.Header.Set("Bootstream-Encoding", "zstd") }},
		{"UnknownKey", func(m *nats.Msg) { m.Header.Set("Bootstream-Key", "0123456789abcdef") }},
		{"UnknownSchema", func(m *nats.Msg) { m.Header.Set("Bootstream-Schema", "2") }},
		{"UnknownSchema", func(m *nats.Msg) { m.Header = nil }},
	} {
		expected[damage.reason]++
		for prefix := range readerOf {
			tap.send(tap.messages(prefix)[0], damage.change)
		}
	}
	for prefix := range readerOf {
		tap.waitForDropCounts(prefix, expected)
	}
	assertNoWrites(t, s)
	cluster.Worker().WaitReady()
}

func TestAWritePlanEncryptedWithAnotherOrARetiredKeyCausesNoWrite(t *testing.T) {
	s := newSandbox(t)
	tap := startWithEventRecorder(t, s)
	cluster := s.Cluster(initialized)
	cluster.Worker().WaitReady()

	secret := newSecret(keyring.SecretName)
	s.Get(secret.Name, secret)
	retired := secret.DeepCopy()
	s.Update(secret, func() {
		secret.Data = keyring.NewSecret(s.Namespace).Data
		secret.Data["previous"] = retired.Data[keyring.CurrentEntry]
	})
	// The workers learn of the new key from the first event that is encrypted with it.
	waitUntil(t, "the new key to be in use", func() bool {
		cluster.Worker().WaitReady()
		plans := tap.messages("bootstream.work")
		return plans[0].Header.Get("Bootstream-Key") != plans[len(plans)-1].Header.Get("Bootstream-Key")
	})
	cluster.Worker().WaitReady()
	waitUntilIdle(t, s)

	// Any write plan that is accepted has an outcome.
	forged := events.Reconcile{Ref: events.Ref{Kind: events.KindInitLock, Namespace: s.Namespace, Name: "forged"}, ObservedAt: time.Now()}
	answered := func() bool {
		return len(tap.messages("bootstream.log.outcome.change.InitLock."+s.Namespace+".forged")) > 0
	}
	publish := func(key []byte) {
		keys := keyring.NewKeyring(nil)
		harness.Must(t, keys.Set(newSecret("any", keyring.CurrentEntry, string(key))))
		eventBus, err := bus.Connect(t.Context(), tap.url, "forger", keys)
		harness.Must(t, err)
		defer eventBus.Close()
		waitUntil(t, "the order to be stored", func() bool { return eventBus.Publish(t.Context(), &events.Rendered{Reconcile: forged}) == nil })
	}
	publish(keyring.NewSecret("").Data[keyring.CurrentEntry])
	publish(retired.Data[keyring.CurrentEntry])
	assertConsistently(t, quietPeriod, "the orders to be ignored", func() bool { return !answered() })
	assertNoWrites(t, s)
	publish(secret.Data[keyring.CurrentEntry])
	waitUntil(t, "the same order to be accepted under the current key", answered)
}

func TestCapturedEventsRevealNoSecretAndRevertNothingWhenReplayed(t *testing.T) {
	const content = "the content of a file"
	s := newSandbox(t)
	tap := startWithEventRecorder(t, s, shortTTL)
	s.Create(newSecret("source", "text", content))
	cluster := s.Cluster(initialized)
	worker, pool := cluster.Worker(withFileFrom("source", "text")), cluster.Pool(withCommand("echo first"))
	token := getToken(worker.WaitReady())
	pool.WaitReady()
	s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo second").Spec })
	waitData(t, pool, "echo second")
	waitFreshToken(t, worker)
	revoke(t, s, token)
	waitBlocked(t, worker, conditions.TokenRevoked)

	heard, answers := tap.messages("bootstream"), len(tap.messages("bootstream.log.outcome"))
	for _, msg := range heard {
		for _, private := range []string{token[7:], content, "echo first"} {
			if strings.Contains(fmt.Sprint(msg.Subject, msg.Header, string(msg.Data)), private) {
				t.Errorf("%q can be read in %s", private, msg.Subject)
			}
		}
		tap.send(msg, func(*nats.Msg) {})
	}
	waitUntil(t, "the copies to be worked on", func() bool { return len(tap.messages("bootstream.log.outcome")) >= 2*answers })
	waitUntil(t, "the token to stay gone", func() bool { return len(listTokens(t, s, worker)) == 0 })
	assertConsistently(t, quietPeriod, "the pool's latest data", func() bool { return strings.Contains(getData(pool.Secret()), "echo second") })
	if s.Workload.Authenticates(t, token) {
		t.Error("the revoked token is back")
	}
	waitBlocked(t, worker, conditions.TokenRevoked)
}

func assertNoWrites(t *testing.T, s *harness.Sandbox) {
	t.Helper()
	if writes := append(s.ManagementUser.Requests(t), s.WorkloadUser.Requests(t)...).Writes(); len(writes) > 0 {
		t.Errorf("it wrote: %v", writes)
	}
}
