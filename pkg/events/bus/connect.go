package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/telemetry"
)

const (
	// dialTimeout bounds the lookup and the TCP handshake of one connection attempt.
	dialTimeout = 2 * time.Second
	// initialDialTimeout bounds all the dials that Connect waits for.
	initialDialTimeout = time.Second

	// A connection logs errorLogBurst errors at once, and then one per errorLogInterval.
	errorLogBurst    = 5
	errorLogInterval = 10 * time.Second
)

var connected = telemetry.Metrics.NewGaugeVec(prometheus.GaugeOpts{
	Name: "bootstream_broker_connected",
	Help: "1 while a service is connected to NATS. Without it no token is kept valid.",
}, []string{"connection"})

// Connect returns after about initialDialTimeout even if the broker or DNS is down,
// and reconnects until ctx ends. An established connection outlasts ctx.
// The service's name is also its inbox, so that permissions can keep one
// service from reading another's deliveries.
func Connect(ctx context.Context, url, service string, keys *keyring.Keyring, options ...nats.Option) (_ *Bus, err error) {
	ctx, stopDialing := context.WithCancel(ctx)
	bus := &Bus{keys: keys, stopDialing: stopDialing, state: &connectionState{
		log: klog.FromContext(ctx), gauge: connected.WithLabelValues(service),
		logLimiter: rate.NewLimiter(rate.Every(errorLogInterval), errorLogBurst),
	}}
	defer func() {
		if err != nil {
			bus.Close()
		}
	}()
	resolver := newCachingResolver(ctx)
	mainDialer := &dialer{ctx: ctx, resolver: resolver, timeout: dialTimeout}
	mainDialer.deadline.Store(new(time.Now().Add(initialDialTimeout)))
	defer mainDialer.deadline.Store(nil)

	identity := append([]nats.Option{nats.Name("bootstream-" + service), nats.CustomInboxPrefix("_INBOX_" + service), nats.SkipHostLookup()}, options...)
	if bus.conn, err = nats.Connect(url, slices.Concat(bus.state.getHandlers(), []nats.Option{
		nats.SetCustomDialer(mainDialer),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500 * time.Millisecond),
		// A publish that cannot be sent fails now, rather than arriving stale.
		nats.ReconnectBufSize(-1),
		// The client disconnects from a partitioned server within about four seconds.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(2),
	}, identity)...); err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	// The later calls wait for the connection's lock, so no dial may hold it now.
	mainDialer.deadline.Store(new(time.Now()))
	if bus.conn.IsConnected() {
		// The handler runs asynchronously, and the caller may publish at once.
		bus.state.err.CompareAndSwap(nil, new(error))
	}
	if bus.conn.Opts.InProcessServer == nil {
		var hosts []string
		for _, server := range bus.conn.ServerPool() {
			hosts = append(hosts, server.URL.Hostname())
		}
		go resolver.refreshCache(hosts)
	}
	if bus.js, err = jetstream.New(bus.conn, jetstream.WithDefaultTimeout(requestTimeout), jetstream.WithPublishAsyncTimeout(requestTimeout)); err != nil {
		return nil, err
	}
	probeDialer := &dialer{ctx: ctx, resolver: resolver, timeout: partitionProbeTimeout}
	if bus.partitionDetector, err = newPartitionDetector(bus.conn, append(identity, nats.SetCustomDialer(probeDialer))); err != nil {
		return nil, err
	}
	return bus, nil
}

// connectionState logs a connection's events and reports its state without its lock, which a dial holds.
type connectionState struct {
	log        klog.Logger
	logLimiter *rate.Limiter
	gauge      prometheus.Gauge
	// err is unset until the first attempt has ended, and points to nil while connected.
	err atomic.Pointer[error]
}

// getError returns nil while connected, and otherwise ErrNotConnected with the latest cause.
func (s *connectionState) getError() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return ErrNotConnected
}

func (s *connectionState) getHandlers() []nats.Option {
	return []nats.Option{
		nats.ConnectHandler(func(*nats.Conn) { s.markConnected() }),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			s.markConnected()
			s.log.Info("Connected to NATS again", "server", conn.ConnectedUrlRedacted())
		}),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { s.markDisconnected(err, "Lost the connection to NATS") }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			// Neither names a cause; the next attempt's error does.
			if !errors.Is(err, errDialSkipped) && !errors.Is(err, nats.ErrNoServers) {
				s.markDisconnected(err, "Could not connect to NATS; retrying")
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.logError(err, "NATS reported an error") }),
	}
}

func (s *connectionState) markConnected() {
	s.err.Store(new(error))
	s.gauge.Set(1)
}

// markDisconnected logs message unless cause is nil, as it is for a deliberate disconnect.
func (s *connectionState) markDisconnected(cause error, message string) {
	s.err.Store(new(errors.Join(ErrNotConnected, cause)))
	s.gauge.Set(0)
	if cause != nil {
		s.logError(cause, message)
	}
}

func (s *connectionState) logError(err error, message string) {
	if s.logLimiter.Allow() {
		s.log.Error(err, message)
	}
}
