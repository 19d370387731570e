package harness

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const logLinesShown = 80

// Process is a child process. It is killed when its test ends, and a failed
// test shows the end of its log. A data race that it reports fails the test.
type Process struct {
	// HealthAddr is the host:port of its /healthz and /readyz, if it has them.
	HealthAddr string

	t       T
	name    string
	argv    []string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// StartProcess starts any program, and does not wait for it to be ready.
func StartProcess(t T, name, path string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, name: name, argv: append([]string{path}, args...), logPath: filepath.Join(t.TempDir(), "log")}
	p.launch()
	t.Cleanup(p.finish)
	return p
}

func (p *Process) launch() {
	p.t.Helper()
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Must(p.t, err)
	defer log.Close()

	cmd := exec.CommandContext(ctx, p.argv[0], p.argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = dieWithParent()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The kernel takes the thread that started the child for its parent.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread() // Or the thread would end, and its other children with it.
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Wait reads the result from ProcessState.
		}
	}()
	Must(p.t, <-started)
	p.cmd, p.exited = cmd, exited
}

func (p *Process) finish() {
	p.Kill()
	log := p.Log()
	if _, report, raced := strings.Cut(log, "WARNING: DATA RACE"); raced {
		report, _, _ = strings.Cut(report, "==================")
		p.t.Errorf("%s reported a data race:%s", p.name, report)
	}
	if p.t.Failed() {
		p.t.Logf("end of the log of %s:\n%s", p.name, getLastLines(log))
	}
}

func getLastLines(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-logLinesShown):], "\n")
}

// PID returns the process's ID, which a restart changes.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the process has printed, across restarts.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		p.t.Errorf("reading the log of %s: %v", p.name, err)
	}
	return string(log)
}

// Running reports whether the process has not exited yet.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Ready returns nil if /readyz answers 200 now.
func (p *Process) Ready() error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.HealthAddr+"/readyz", nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Timeout: 5 * time.Second}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New("/readyz answers " + resp.Status)
	}
	return nil
}

// WaitReady waits until /readyz answers 200, and fails at once if the process exits.
func (p *Process) WaitReady() *Process {
	p.t.Helper()
	WaitUntil(p.t, p.name+" to be ready", func() error {
		if !p.Running() {
			p.t.Fatalf("%s ended before it was ready: %v", p.name, p.cmd.ProcessState)
		}
		return p.Ready()
	})
	return p
}

// Signal sends a signal, such as SIGSTOP to freeze the process and SIGCONT to let it go on.
func (p *Process) Signal(signal syscall.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("signalling %s: %v", p.name, err)
	}
}

// Wait waits for the process to exit, and returns an error unless its status is 0.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
	case <-time.After(DefaultTimeout):
		return fmt.Errorf("%s still runs after %v", p.name, DefaultTimeout)
	}
	if !p.cmd.ProcessState.Success() {
		return fmt.Errorf("%s ended with %v", p.name, p.cmd.ProcessState)
	}
	return nil
}

// Stop sends SIGTERM, and fails the test unless the process exits with status 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	Must(p.t, p.Wait())
}

// Kill sends SIGKILL and waits for the process to be gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Restart kills the process if it still runs, and starts it again with the
// same arguments, ports and state. It does not wait for it to be ready.
func (p *Process) Restart() *Process {
	p.t.Helper()
	p.Kill()
	p.launch()
	return p
}
