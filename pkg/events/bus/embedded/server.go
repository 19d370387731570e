// Package embedded runs the NATS server inside `bootstream run`.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// storageRetryInterval is how often a JetStream that is not running is started.
const storageRetryInterval = 2 * time.Second

// Server is a JetStream server that listens on no port.
type Server struct {
	nats      *server.Server
	directory string
	lock      *flock.Flock

	stopRetrying context.CancelFunc
	retrying     sync.WaitGroup
}

// Start runs a server that keeps its streams under directory, which no other process may be using.
// While the disk is full or JetStream cannot start, the server runs without it and serves the core NATS fallback.
func Start(log klog.Logger, directory string) (*Server, error) {
	s := &Server{directory: directory, lock: flock.New(filepath.Join(directory, "lock"))}
	err := s.lockDirectory()
	if err != nil && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return nil, err
	}
	if s.nats, err = server.NewServer(&server.Options{ServerName: "bootstream", DontListen: true, NoSigs: true, MaxPayload: 8 << 20}); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	s.nats.SetLogger(logger{log}, false, false)
	s.nats.Start()
	ctx, cancel := context.WithCancel(context.Background())
	s.stopRetrying = cancel
	if !s.nats.ReadyForConnections(time.Minute) {
		s.Stop()
		return nil, errors.New("the embedded NATS server did not start within a minute")
	}

	logLimiter := rate.Sometimes{Interval: time.Minute}
	ensureJetStream := func(context.Context) {
		if err := s.startJetStream(); err != nil {
			logLimiter.Do(func() {
				log.Error(err, "Could not start JetStream; no history is stored until it starts", "directory", directory)
			})
		}
	}
	ensureJetStream(ctx)
	s.retrying.Go(func() { wait.UntilWithContext(ctx, ensureJetStream, storageRetryInterval) })
	return s, nil
}

// startJetStream does nothing if JetStream is running.
func (s *Server) startJetStream() error {
	if s.nats.JetStreamEnabled() {
		return nil
	}
	if err := s.lockDirectory(); err != nil {
		return err
	}
	// The limits are stated, so that a nearly full disk does not refuse the streams' limits.
	err := s.nats.EnableJetStream(&server.JetStreamConfig{StoreDir: s.directory, MaxStore: 1 << 40, MaxMemory: 1 << 20, Strict: true})
	if err != nil {
		// A failed start leaves JetStream marked as enabled.
		return errors.Join(err, s.nats.ShutdownJetStream())
	}
	return nil
}

// Dial is the option that connects a client to the server.
func (s *Server) Dial() nats.Option { return nats.InProcessServer(s.nats) }

// Stop writes out the streams and releases the directory.
func (s *Server) Stop() {
	s.stopRetrying()
	s.retrying.Wait()
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	_ = s.lock.Unlock() // It ends with the process in any case.
}

// lockDirectory creates and locks the directory. It succeeds if this server already holds the lock.
func (s *Server) lockDirectory() error {
	if err := os.MkdirAll(s.directory, 0o700); err != nil {
		return fmt.Errorf("making the state directory (choose another with --state-dir): %w", err)
	}
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("locking the state directory (choose another with --state-dir): %w", err)
	case !locked:
		return fmt.Errorf("another bootstream is using %s: stop it, or choose another --state-dir", s.directory)
	}
	return nil
}

// logger forwards the server's errors, and its warnings and notices only at high verbosity.
type logger struct{ log klog.Logger }

func (l logger) Noticef(format string, v ...any) { l.log.V(5).Info(fmt.Sprintf(format, v...)) }
func (l logger) Warnf(format string, v ...any)   { l.log.V(2).Info(fmt.Sprintf(format, v...)) }
func (l logger) Errorf(format string, v ...any)  { l.log.Error(nil, fmt.Sprintf(format, v...)) }
func (l logger) Fatalf(format string, v ...any)  { l.Errorf(format, v...) }
func (l logger) Debugf(string, ...any)           {}
func (l logger) Tracef(string, ...any)           {}
