package harness

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Fault is what a [Proxy] does to one request. The zero value lets it pass.
type Fault struct {
	// Delay holds the request back for a while.
	Delay time.Duration
	// Hang holds the request back until the proxy's faults change or the client gives up.
	Hang bool
	// Status, if set, is the answer, and the server never sees the request.
	Status int
	// Respond, if set, writes the response, and the server never sees the request.
	Respond http.HandlerFunc
	// Cut breaks the request off before the server sees it.
	Cut bool
	// CutReply lets the request take effect, then breaks it off. It does not suit a watch.
	CutReply bool
}

// Proxy stands between a client and an API server, on loopback.
type Proxy struct {
	// User reaches the server through the proxy, as the user that it was made from.
	User *User

	server  *httptest.Server
	forward http.Handler

	mu      sync.Mutex
	decide  func(Request) Fault
	changed chan struct{}
}

// Proxy starts a proxy that passes requests on as this user.
func (u *User) Proxy(t T) *Proxy {
	t.Helper()
	target, err := url.Parse(u.Config.Host)
	Must(t, err)
	transport, err := rest.TransportFor(u.Config)
	Must(t, err)
	silent := log.New(io.Discard, "", 0)
	p := &Proxy{changed: make(chan struct{}), forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport,
		ErrorLog:  silent,
	}}
	p.ClearFaults()
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, silent
	p.server.StartTLS()
	t.Cleanup(func() {
		_ = p.server.Listener.Close() // Or a watch would come back, and Close wait for it.
		p.Disconnect()
		p.server.Close()
	})

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	p.User = u.server.newUser(u.Name, &rest.Config{Host: p.server.URL, CAData: ca})
	return p
}

// Inject has decide choose the fault of each later request, and lets hanging
// ones go on. decide is called concurrently, and may block.
func (p *Proxy) Inject(decide func(Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.changed)
	p.decide, p.changed = decide, make(chan struct{})
}

// InjectAll gives every later request the same fault.
func (p *Proxy) InjectAll(fault Fault) { p.Inject(func(Request) Fault { return fault }) }

// ClearFaults ends all faults.
func (p *Proxy) ClearFaults() { p.InjectAll(Fault{}) }

// Disconnect closes the open connections, and with them every watch.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	decide, changed := p.decide, p.changed
	p.mu.Unlock()

	fault := decide(ParseRequest(r))
	if fault.Hang {
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
	time.Sleep(fault.Delay)
	switch {
	case fault.Respond != nil:
		fault.Respond(w, r)
	case fault.Status != 0:
		http.Error(w, "injected fault", fault.Status)
	case fault.Cut:
		panic(http.ErrAbortHandler)
	case fault.CutReply:
		p.forward.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		p.forward.ServeHTTP(w, r)
	}
}

var requestParser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// ParseRequest says what an HTTP request asks of an API server. It leaves Resource
// empty for a request that is not for one, such as discovery.
func ParseRequest(r *http.Request) Request {
	info, _ := requestParser.NewRequestInfo(r) // On an error it returns what it could make out.
	return Request{Verb: info.Verb, Resource: path.Join(info.Resource, info.Subresource), Namespace: info.Namespace, Name: info.Name}
}
