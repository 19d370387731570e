package bus

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
)

// partitionProbeTimeout bounds the connection to another server, and the probe request sent through it.
const partitionProbeTimeout = time.Second

// partitionDetector detects that a connection's server is partitioned from its peers. Such a server keeps its clients and
// responds to their pings, but cannot serve their JetStream requests.
type partitionDetector struct {
	mainConn *nats.Conn
	// echoSubject is a subject on which mainConn responds.
	echoSubject string
	// identityOptions authenticate a probe connection as the same user.
	identityOptions []nats.Option
	probeLimiter    *rate.Limiter
}

func newPartitionDetector(mainConn *nats.Conn, identity []nats.Option) (*partitionDetector, error) {
	d := &partitionDetector{mainConn: mainConn, echoSubject: mainConn.NewInbox(), identityOptions: identity, probeLimiter: rate.NewLimiter(rate.Every(2*partitionProbeTimeout), 1)}
	_, err := mainConn.Subscribe(d.echoSubject, func(request *nats.Msg) { _ = request.Respond(nil) }) // The caller times out.
	return d, err
}

// reconnectIfPartitioned is called with the error of a JetStream request. If JetStream fails on every server alike, it
// keeps the connection, because reconnecting would only lose core NATS fallback events.
func (d *partitionDetector) reconnectIfPartitioned(ctx context.Context, err error) {
	if isJetStreamUnavailable(err) && len(d.mainConn.ServerPool()) > 1 && d.probeLimiter.Allow() && d.isPartitioned() {
		klog.FromContext(ctx).Info("Leaving a NATS server that is cut off from its peers", "server", d.mainConn.ConnectedUrlRedacted())
		_ = d.mainConn.ForceReconnect() // It fails only once the connection is closed.
	}
}

// isPartitioned reports whether other servers are up and only a probe through mainConn's own server succeeds. If that
// probe fails too, the user lacks permission to send it, and the result is false.
func (d *partitionDetector) isPartitioned() bool {
	var (
		probes                             sync.WaitGroup
		hasPeers, fromPeer, fromSameServer atomic.Bool
	)
	mainServerID := d.mainConn.ConnectedServerId()
	for _, server := range d.mainConn.ServerPool() {
		probes.Go(func() {
			conn, err := nats.Connect(server.URL.String(), append([]nats.Option{
				nats.NoReconnect(), nats.Timeout(partitionProbeTimeout), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
			}, d.identityOptions...)...)
			if err != nil {
				return
			}
			defer conn.Close()
			responded := &fromSameServer
			if conn.ConnectedServerId() != mainServerID {
				hasPeers.Store(true)
				responded = &fromPeer
			}
			if _, err := conn.Request(d.echoSubject, nil, partitionProbeTimeout); err == nil {
				responded.Store(true)
			}
		})
	}
	probes.Wait()
	return hasPeers.Load() && fromSameServer.Load() && !fromPeer.Load()
}

// isJetStreamUnavailable reports whether a request found no part of JetStream that could serve it.
func isJetStreamUnavailable(err error) bool {
	apiError, isAPIError := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || isAPIError && apiError.Code == http.StatusServiceUnavailable
}
