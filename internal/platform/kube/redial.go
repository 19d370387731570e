package kube

import (
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const redialPeriod = 500 * time.Millisecond

// Redialing returns a config whose reads retry until the server accepts connections or their context
// ends. Informers would otherwise back off for up to a minute, and their caches would stay stale that
// long after the server recovers. Its lists are verified, because a proxy's `200 {}` would otherwise
// empty an informer's cache.
func Redialing(config *rest.Config) *rest.Config {
	config = wrapVerifier(config, verifier{onlyLists: true})
	complaints := &rate.Sometimes{Interval: 30 * time.Second}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &redialer{next: next, logLimiter: complaints} })
	return config
}

type redialer struct {
	next       http.RoundTripper
	logLimiter *rate.Sometimes
}

// WrappedRoundTripper lets client-go reach the transport's connections.
func (r *redialer) WrappedRoundTripper() http.RoundTripper { return r.next }

func (r *redialer) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for {
		response, err := r.next.RoundTrip(request)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" || request.Method != http.MethodGet {
			return response, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(wait.Jitter(redialPeriod, 1)):
			r.logLimiter.Do(func() { klog.FromContext(ctx).Error(err, "Waiting for the API server") })
		}
	}
}
