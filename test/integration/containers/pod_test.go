package containers

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/testcontainers/testcontainers-go"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// pod is one container, for which the test simulates the kubelet.
type pod struct {
	t         *testing.T
	name      string
	container testcontainers.Container
	pid       int
}

func (p *pod) state() *container.State {
	p.t.Helper()
	state, err := p.container.State(p.t.Context())
	harness.Must(p.t, err)
	return state
}

func (p *pod) start() {
	p.t.Helper()
	harness.Must(p.t, p.container.Start(p.t.Context()))
	if p.pid = p.state().Pid; p.pid == 0 {
		p.t.Fatalf("%s ended at once", p.name)
	}
}

// signal goes straight to the process: by way of the engine, the work in flight would be done first.
func (p *pod) signal(signal syscall.Signal) {
	p.t.Helper()
	if err := syscall.Kill(p.pid, signal); err != nil {
		p.t.Fatalf("%s had ended by itself: %v", p.name, err)
	}
}

// wait returns the exit status, once there is one.
func (p *pod) wait() (status int) {
	p.t.Helper()
	harness.WaitUntil(p.t, p.name+" to end", func() error {
		state := p.state()
		if status = state.ExitCode; state.Running {
			return errors.New("it runs")
		}
		return nil
	})
	return status
}

func (p *pod) kill() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wait()
}

func (p *pod) log() string {
	p.t.Helper()
	stream, err := p.container.Logs(context.WithoutCancel(p.t.Context()))
	harness.Must(p.t, err)
	return readAll(p.t, stream)
}
