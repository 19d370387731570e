package watcher

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/history/remote"
)

// ServeNetwork serves clients that present a valid token, until ctx is done. The API server's proxy uses TLS but
// verifies no certificate, so a self-signed one is sufficient.
func (h *History) ServeNetwork(ctx context.Context, listener net.Listener) error {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(remote.Name, nil, nil)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS13}
	return serveUntilDone(ctx, tls.NewListener(listener, config), h.newHandler(h.reviewToken))
}

// ServeSocket serves the user who runs this process, and who therefore has all its permissions, until ctx is done.
// A failure to listen on path is logged and does not stop the process.
func (h *History) ServeSocket(ctx context.Context, path string) error {
	listener, err := listenOnPrivateSocket(ctx, path)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Serving no local history; --state-dir must be writable, and its path at most 89 bytes long")
		return nil
	}
	return serveUntilDone(ctx, listener, h.newHandler(func(*http.Request, string) (history.Log, error) { return h.log, nil }))
}

func listenOnPrivateSocket(ctx context.Context, path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	// The directory may have existed already, with permissions for other users.
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
		// Log connection errors at verbosity 4, so that unauthenticated clients cannot flood the log.
		ErrorLog: log.New(verboseLogWriter{klog.FromContext(ctx)}, "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type verboseLogWriter struct{ log klog.Logger }

func (v verboseLogWriter) Write(line []byte) (int, error) {
	v.log.V(4).Info("Could not serve history", "cause", string(line))
	return len(line), nil
}
