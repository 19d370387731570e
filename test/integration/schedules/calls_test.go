package schedules_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/test/integration/harness"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// intercept hands each request to the worker that makes it.
func intercept(server http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		return getWorker(r).call(server, r)
	})
}

// worker is a renderer or a writer at work on one copy of one event.
type worker struct {
	*reconcileAttempt
	key string
	// readOnly is set for a renderer. Its calls only fail, since to freeze or stop it is to delay or drop its event.
	readOnly bool

	calls map[string]int
	// creates is set if its write plan is to create the data Secret.
	creates                       bool
	stopped, madeToken, sentTwice bool
	// deferredCall is a call that a mutation has put off.
	deferredCall func()
}

type workerKey struct{}

func (w *worker) context() context.Context { return context.WithValue(w.ctx, workerKey{}, w) }
func getWorker(r *http.Request) *worker    { return r.Context().Value(workerKey{}).(*worker) }

var errInjected = errors.New("injected failure")

// getCallName is a call's verb and resource, such as "create secrets". Tokens are told from other Secrets.
func getCallName(r *http.Request) string {
	request := harness.ParseRequest(r)
	if request.Namespace == metav1.NamespaceSystem {
		request.Resource = "tokens"
	}
	return request.String()
}

func (w *worker) call(server http.RoundTripper, r *http.Request) (*http.Response, error) {
	if w.stopped {
		return nil, errInjected
	}
	w.allowRollback(r)
	f := w.getInjectedFault(r)
	switch f.fault {
	case failsBefore:
		return nil, errInjected
	case refused:
		return newErrorResponse(r, http.StatusForbidden), nil
	case stopsBefore:
		return nil, w.stop(f)
	case frozenBefore:
		w.freeze(f, r)
	case repeated:
		w.sentTwice = true
		sendAndDiscard(server, r)
	}
	response, err := send(server, r)
	switch f.fault {
	case failsAfter:
		return nil, errInjected
	case stopsAfter:
		return nil, w.stop(f)
	case frozenAfter:
		w.freeze(f, r)
	}
	return response, err
}

func (w *worker) getInjectedFault(r *http.Request) injectedFault {
	if w.calls == nil {
		w.calls = map[string]int{}
	}
	name := getCallName(r)
	w.calls[name]++
	w.madeToken = w.madeToken || name == "create tokens"
	w.incrementCounter("calls")
	if w.isFaultPhaseOver() {
		return injectedFault{}
	}
	key := fmt.Sprint(w.key, ": ", name, " ", w.calls[name])
	f := w.faults.getCallFault(key, r.Method != http.MethodGet)
	if f.fault == none || w.readOnly && f.fault == frozenAfter {
		return injectedFault{}
	}
	w.recordTrace(string(f.fault), key)
	if w.madeToken && (f.fault != frozenBefore && f.fault != frozenAfter || f.steps == untilConverged) {
		// It may not get to roll the token back, or not before the schedule has to settle.
		w.checker.Outage(w.sandbox.Namespace)()
	}
	return f
}

func (w *worker) stop(f injectedFault) error {
	w.stopped = true
	w.reportLostEvent(f)
	return errInjected
}

func (w *worker) freeze(f injectedFault, r *http.Request) {
	if f.long && getCallName(r) == "create tokens" {
		// After so long it must repeat its live read before it creates the Secret.
		defer w.countCreating(-1)()
	}
	w.reportLostEvent(f)
	w.blockForFault(f)
	w.recordTrace("writer goes on", w.key)
}

// send makes a request that can be made again, and reads all of the answer.
func send(server http.RoundTripper, r *http.Request) (*http.Response, error) {
	if r.GetBody != nil {
		r = r.Clone(r.Context())
		r.Body, _ = r.GetBody()
	}
	response, err := server.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, err
}

func sendAndDiscard(server http.RoundTripper, r *http.Request) {
	if response, err := send(server, r); err == nil {
		response.Body.Close()
	}
}

// newErrorResponse is the API server's answer with a code that is not a success.
func newErrorResponse(r *http.Request, code int) *http.Response {
	status := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","message":"injected","code":%d}`, code)
	return &http.Response{
		Request: r, StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(status)),
	}
}
