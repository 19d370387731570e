package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

// discoveryTransport responds with the status that it returns; 200 lists every required resource.
type discoveryTransport func(*http.Request) int

func (d discoveryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder, status := httptest.NewRecorder(), d(request)
	if status == 0 {
		return nil, errors.New("connection refused")
	}
	recorder.Header().Set("Content-Type", "application/json")
	recorder.WriteHeader(status)
	if status == http.StatusOK {
		fmt.Fprint(recorder, `{"kind":"APIResourceList","apiVersion":"v1","resources":[{"name":"kubeadmconfigs"},{"name":"clusters"},{"name":"machines"}]}`)
	}
	return recorder.Result(), nil
}

func TestWaitForCRDsFailsOnlyIfTheServerKeepsReportingThemMissing(t *testing.T) {
	for name, c := range map[string]struct {
		// status is the response for the bootstrap API group during the first duration.
		status        int
		duration      time.Duration
		expectedError string
	}{
		"installed":       {status: http.StatusOK},
		"installed late":  {status: http.StatusNotFound, duration: crdGracePeriod - time.Second},
		"not installed":   {status: http.StatusNotFound, duration: time.Hour, expectedError: "does not serve kubeadmconfigs.bootstrap.cluster.x-k8s.io/v1beta2: install"},
		"server down":     {status: 0, duration: 3 * crdGracePeriod},
		"server starting": {status: http.StatusServiceUnavailable, duration: 3 * crdGracePeriod},
		"forbidden":       {status: http.StatusForbidden, duration: 3 * crdGracePeriod},
		"canceled":        {status: 0, duration: time.Hour, expectedError: context.DeadlineExceeded.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), 4*crdGracePeriod)
				defer cancel()
				err := WaitForCRDs(ctx, &rest.Config{Host: "http://server.test", QPS: -1, Transport: discoveryTransport(func(request *http.Request) int {
					if time.Since(start) < c.duration && strings.Contains(request.URL.Path, Configs.Group) {
						return c.status
					}
					return http.StatusOK
				})})
				if c.expectedError == "" && (err != nil || time.Since(start) < c.duration) || !strings.Contains(fmt.Sprint(err), c.expectedError) {
					t.Errorf("returned %v after %v, expected the error %q", err, time.Since(start), c.expectedError)
				}
			})
		})
	}
}
