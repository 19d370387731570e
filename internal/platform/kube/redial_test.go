package kube_test

import (
	"context"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

// restartingTransport returns failure for every request before the time until.
type restartingTransport struct {
	failure error
	until   time.Time
}

func (r restartingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	if time.Now().Before(r.until) {
		return nil, r.failure
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestOnlyAReadThatCouldNotConnectWaitsForTheServer(t *testing.T) {
	const downtime = 5 * time.Minute
	rejected, reset := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, &net.OpError{Op: "read", Err: syscall.ECONNRESET}
	for description, c := range map[string]struct {
		method        string
		failure       error
		timeout, ends time.Duration
	}{
		"a read goes on within a second of the server's return": {http.MethodGet, rejected, time.Hour, downtime},
		"a read ends with its context":                          {http.MethodGet, rejected, time.Minute, time.Minute},
		"a write fails at once":                                 {http.MethodPut, rejected, time.Hour, 0},
		"a read that reached the server fails at once":          {http.MethodGet, reset, time.Hour, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			transport := kube.Redialing(&rest.Config{}).WrapTransport(restartingTransport{c.failure, start.Add(downtime)})
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			request, _ := http.NewRequestWithContext(ctx, c.method, "/", nil)
			_, err := transport.RoundTrip(request) //nolint:bodyclose // There is no body.
			if elapsed := time.Since(start); elapsed < c.ends || elapsed > c.ends+time.Second || (err == nil) != (c.ends == downtime) {
				t.Errorf("%s: got %v after %v", description, err, elapsed)
			}
		})
	}
}
