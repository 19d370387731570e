package harness

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

func init() { ctrllog.SetLogger(logr.Discard()) }

// T is the part of [testing.TB] that the harness needs. [Run] supplies one to
// programs that are not tests.
type T interface {
	Cleanup(func())
	Errorf(format string, args ...any)
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
	Skipf(format string, args ...any)
	TempDir() string
}

// ctx is never cancelled, because cleanups make requests too.
var ctx = context.Background()

// Skip skips a test whose prerequisite is missing, and fails it under CI=true.
func Skip(t T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip with CI=true: "+format, args...)
	}
	t.Skipf(format, args...)
}

// Must fails the test if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// process is the scope that lasts until this process ends.
var process = &scope{}

// Main is the body of TestMain in a package that uses [Shared].
func Main(m *testing.M) {
	Run(func(T) {
		if m.Run() != 0 {
			process.failed.Store(true)
		}
	})
}

// Run is the body of a program's main function. It calls f, stops all that f
// started, also on a failure or an interrupt, and exits.
func Run(f func(T)) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupts
		exit(130)
	}()
	f(process)
	exit(0)
}

// Within calls f, and stops all that f started when it returns. It is to [Run]
// what a subtest is to a test.
func Within(f func(T)) {
	s := &scope{}
	process.Cleanup(s.close)
	f(s)
	s.close()
}

var exiting atomic.Bool

func exit(code int) {
	if exiting.Swap(true) {
		select {} // Another goroutine is cleaning up, and will exit.
	}
	process.close()
	if code == 0 && process.Failed() {
		code = 1
	}
	os.Exit(code)
}

// scope is a T outside a test. A failure in any scope is the process's.
type scope struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) close() {
	s.mu.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

func (s *scope) Helper()      {}
func (s *scope) Failed() bool { return s.failed.Load() }

func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *scope) Errorf(format string, args ...any) {
	if exiting.Load() {
		return // The servers are going away, so everything fails.
	}
	s.failed.Store(true)
	process.failed.Store(true)
	s.Logf(format, args...)
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	exit(1)
}

func (s *scope) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "bootstream-")
	Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// MustContain fails the test for each part that text lacks.
func MustContain(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.8000s", part, text)
		}
	}
}
