package node

import (
	"io"
	"log"
	"net"
	"os"
	"os/exec"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// forward returns a loopback address of the host's that leads to a port on the machine.
func (m *machine) forward(port string) string {
	m.t.Helper()
	listener, err := new(net.ListenConfig).Listen(m.t.Context(), "tcp", "127.0.0.1:0")
	harness.Must(m.t, err)
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	harness.Must(m.t, err)
	defer socket.Close()
	self, err := os.Executable()
	harness.Must(m.t, err)

	// A socket stays in the network that it was made in, whoever accepts on it.
	relay := exec.CommandContext(m.t.Context(), "nsenter", "--target", m.pid, "--net", "setpriv", "--pdeathsig", "KILL", self, "relay", port)
	relay.Stdin = socket
	harness.Must(m.t, relay.Start())
	m.t.Cleanup(func() { _ = relay.Wait() }) // The test's context kills it.
	return listener.Addr().String()
}

// runRelay is the other half of forward. Its standard input is the listener.
func runRelay(port string) {
	listener, err := net.FileListener(os.Stdin)
	for err == nil {
		var outside net.Conn
		if outside, err = listener.Accept(); err == nil {
			go relay(outside, port)
		}
	}
	log.Fatal(err)
}

func relay(outside net.Conn, port string) {
	defer outside.Close()
	inside, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", port)) //nolint:noctx // It lives as long as the process.
	if err != nil {
		return
	}
	defer inside.Close()
	go func() {
		_, _ = io.Copy(inside, outside)
		_ = inside.Close()
	}()
	_, _ = io.Copy(outside, inside)
}
