package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one before its server has bound it, or while that restarts.
const (
	lowestPort = 10300
	portCount  = 22000
)

var (
	portOffset = rand.IntN(portCount)
	portsGiven atomic.Int32
)

// FreePort returns a loopback port that nothing listens on.
func FreePort(t T) int {
	t.Helper()
	for range portCount {
		port := lowestPort + (portOffset+int(portsGiven.Add(1)))%portCount
		if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", formatLoopbackAddress(port)); err == nil {
			Must(t, listener.Close())
			return port
		}
	}
	t.Fatalf("no loopback port is free")
	return 0
}

// FreeAddress returns a [FreePort] as host:port.
func FreeAddress(t T) string {
	t.Helper()
	return formatLoopbackAddress(FreePort(t))
}

func formatLoopbackAddress(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
