package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/pkg/events/bus/dnstest"
)

// resolverTimeout is the default timeout of one DNS query. No call may wait for that to expire.
const resolverTimeout = 5 * time.Second

// testResolver serves the default resolver's queries. Goroutines outlive their
// test and read net.DefaultResolver, so that variable is set only once.
var testResolver atomic.Pointer[net.Resolver]

func TestMain(m *testing.M) {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if resolver := testResolver.Load(); resolver != nil {
			return resolver.Dial(ctx, network, address)
		}
		return nil, errors.New("the test has started no DNS server")
	}}
	m.Run()
}

// startDNS makes a server that resolves hosts to loopback the default resolver.
func startDNS(t *testing.T, hosts ...string) *dnstest.Server {
	t.Helper()
	dns := dnstest.Start(t, "127.0.0.1:0")
	for _, host := range hosts {
		dns.SetAddress(host, netip.MustParseAddr("127.0.0.1"))
	}
	testResolver.Store(dns.NewResolver())
	t.Cleanup(func() { testResolver.Store(nil) })
	return dns
}

func startServer(t *testing.T, options *server.Options) (broker *server.Server, port int) {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	broker = must(server.NewServer(options))
	broker.Start()
	t.Cleanup(broker.Shutdown)
	if !broker.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	return broker, broker.Addr().(*net.TCPAddr).Port
}

// connectWithLog returns a bus and a function that reads its log.
func connectWithLog(ctx context.Context, t *testing.T, url string) (*Bus, func() string) {
	t.Helper()
	log := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
	bus, err := Connect(klog.NewContext(ctx, log), url, "test", newKeyring(t))
	requireNoError(t, err)
	t.Cleanup(bus.Close)
	return bus, log.GetSink().(ktesting.Underlier).GetBuffer().String
}

func waitUntil(t *testing.T, timeout time.Duration, description string, isDone func() bool) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if done := isDone(); time.Since(start) > timeout {
			t.Fatalf("timed out after %v waiting for %s", timeout, description)
		} else if done {
			return
		}
	}
}

func TestNoCallBlocksWhileDNSDoesNotRespond(t *testing.T) {
	startDNS(t).DropAll()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	start := time.Now()
	bus, readLog := connectWithLog(ctx, t, "nats://a.test,nats://b.test,nats://c.test")
	for range 10 {
		if bus.Ready(nil) == nil || bus.Publish(ctx, newRenderedEvent(nil)) == nil {
			t.Fatal("Ready or Publish succeeded without a connection")
		}
	}
	if elapsed := time.Since(start); elapsed > resolverTimeout {
		t.Fatalf("Connect, Ready and Publish took %v", elapsed)
	}
	waitUntil(t, time.Minute, "a log entry with the cause", func() bool { return strings.Contains(readLog(), ".test: no response from DNS") })

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		Consume(ctx, bus, ToWrite, 1, func(context.Context, *events.Rendered, bool) {})
		bus.Close()
	}()
	cancel()
	select {
	case <-stopped:
	case <-time.After(resolverTimeout):
		t.Fatal("Consume and Close did not return after the context was canceled")
	}
}

func TestALostDNSQueryIsRepeatedBeforeTheResolverTimeout(t *testing.T) {
	_, port := startServer(t, &server.Options{})
	dropUntil := time.Now().Add(300 * time.Millisecond)
	startDNS(t, "a.test").DropQueries(func() bool { return time.Now().Before(dropUntil) })
	bus, _ := connectWithLog(t.Context(), t, fmt.Sprint("nats://a.test:", port))
	waitUntil(t, time.Minute, "a connection", func() bool { return bus.Ready(nil) == nil })
	if elapsed := time.Since(dropUntil); elapsed > resolverTimeout-time.Second {
		t.Errorf("connected %v after DNS recovered", elapsed)
	}
}

func TestFailoverNeedsNoDNS(t *testing.T) {
	first, firstPort := startServer(t, &server.Options{})
	second, secondPort := startServer(t, &server.Options{})
	dns := startDNS(t, "a.test", "b.test")
	bus, _ := connectWithLog(t.Context(), t, fmt.Sprintf("nats://a.test:%d,nats://b.test:%d", firstPort, secondPort))
	waitUntil(t, time.Minute, "a connection", func() bool { return bus.Ready(nil) == nil })
	if bus.conn.ConnectedServerId() != first.ID() {
		first, second = second, first
	}
	// The other server's name is resolved in the background.
	time.Sleep(time.Second)
	dns.DropAll()
	first.Shutdown()
	waitUntil(t, resolverTimeout, "a connection to the other server", func() bool { return bus.conn.ConnectedServerId() == second.ID() })
}

func TestAChangedAddressReplacesTheCachedOne(t *testing.T) {
	_, port := startServer(t, &server.Options{})
	dns := startDNS(t)
	dns.SetAddress("a.test", netip.MustParseAddr("127.0.0.2"))
	bus, readLog := connectWithLog(t.Context(), t, fmt.Sprint("nats://a.test:", port))
	waitUntil(t, 10*time.Second, "a log entry with the old address", func() bool { return strings.Contains(readLog(), "127.0.0.2") })
	dns.SetAddress("a.test", netip.MustParseAddr("127.0.0.1"))
	waitUntil(t, 10*time.Second, "a connection", func() bool { return bus.Ready(nil) == nil })
}

func TestConnectionFailuresAreLoggedWithTheirCauseAndRateLimited(t *testing.T) {
	startDNS(t)
	_, port := startServer(t, &server.Options{Username: "user", Password: "expected-password"})
	stopped, closedPort := startServer(t, &server.Options{})
	stopped.Shutdown()
	for url, cause := range map[string]string{
		fmt.Sprint("nats://127.0.0.1:", closedPort):               "connection refused",
		fmt.Sprint("nats://user:wrong-password@127.0.0.1:", port): "Authorization Violation",
		fmt.Sprint("tls://127.0.0.1:", port):                      "secure connection not available",
		"nats://missing.test":                                     "no such host",
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			start := time.Now()
			bus, readLog := connectWithLog(t.Context(), t, url)
			waitUntil(t, 10*time.Second, "a log entry with the cause", func() bool { return strings.Contains(readLog(), cause) })
			if err := bus.Ready(nil); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("Ready returned %v, expected %q", err, cause)
			}
			time.Sleep(4 * time.Second)
			log := readLog()
			if limit := 5 + int(time.Since(start)/(10*time.Second)); strings.Count(log, "ERROR") > limit || strings.Contains(log, "wrong-password") {
				t.Errorf("expected at most %d errors and no password in the log:\n%s", limit, log)
			}
		})
	}
}
