package harness

import (
	"io"
	"net/http"
)

// NewResponseFault returns a fault that responds with a fixed status code, content type and body.
func NewResponseFault(code int, contentType, body string) Fault {
	return Fault{Respond: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body) // The client may close the connection early.
	}}
}

// InjectFor gives fault to each later request whose [Request.String] is request, such as "create secrets".
func (p *Proxy) InjectFor(request string, fault Fault) {
	p.Inject(func(r Request) Fault {
		if r.String() == request {
			return fault
		}
		return Fault{}
	})
}
