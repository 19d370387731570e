package bus

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"
)

// errDialSkipped is no failure of the server: the dialer's deadline or context had already ended.
var errDialSkipped = errors.New("the connection attempt was skipped")

// dialer replaces nats.go's, whose host lookup has no timeout and cannot be canceled.
// nats.go holds the connection's lock while it dials, so every call on the connection waits for Dial.
type dialer struct {
	// ctx aborts the dial in progress and fails all later ones.
	ctx      context.Context
	resolver *cachingResolver
	// timeout bounds one Dial, lookup included.
	timeout time.Duration
	// deadline, while set, bounds all Dials together.
	deadline atomic.Pointer[time.Time]
}

// Dial implements nats.CustomDialer. It tries the host's addresses in random order.
func (d *dialer) Dial(network, address string) (net.Conn, error) {
	deadline := time.Now().Add(d.timeout)
	if shared := d.deadline.Load(); shared != nil && shared.Before(deadline) {
		deadline = *shared
	}
	ctx, cancel := context.WithDeadline(d.ctx, deadline)
	defer cancel()
	if ctx.Err() != nil {
		return nil, errDialSkipped
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := d.resolver.resolveHost(ctx, host)
	if err != nil {
		return nil, err
	}
	for triedCount, index := range rand.Perm(len(addresses)) {
		var conn net.Conn
		timeout := time.Until(deadline) / time.Duration(len(addresses)-triedCount)
		if conn, err = (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, net.JoinHostPort(addresses[index], port)); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("server %s: %w", address, err)
}
