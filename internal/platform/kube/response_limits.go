package kube

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// ResponseLimitError is a workload cluster's response that is too large to process.
type ResponseLimitError struct {
	Limit int
	// Unit is what Limit counts, such as "KiB" or "Nodes".
	Unit string
}

func (e *ResponseLimitError) Error() string {
	return fmt.Sprintf("the response exceeds the limit of %d %s", e.Limit, e.Unit)
}

// responseLimits bound one response body. The zero value has no limits.
type responseLimits struct {
	maxBytes int
	// maxValues bounds the decoded size: two bytes can encode an element that takes hundreds.
	maxValues int
}

// workloadLimits fit a token Secret with the 256 KiB of annotations that Kubernetes allows.
var workloadLimits = responseLimits{maxBytes: 512 << 10, maxValues: 8192}

const maxHeaderBytes = 64 << 10

// NewWorkloadClient is Core for an untrusted server: it also bounds each response.
func NewWorkloadClient(config *rest.Config) (*corev1client.CoreV1Client, error) {
	config = wrapVerifier(config, verifier{limits: workloadLimits})
	if config.Proxy == nil {
		// The default, but stating it gives the client a transport of its own, outside client-go's cache.
		config.Proxy = http.ProxyFromEnvironment
	}
	config.WrapTransport = transport.Wrappers(limitTransport, config.WrapTransport)
	return newCoreClient(config)
}

// limitTransport bounds what net/http buffers before any RoundTripper sees the response.
func limitTransport(next http.RoundTripper) http.RoundTripper {
	// It is another type only with a CA file, which only the management cluster's config can have.
	if base, ok := next.(*http.Transport); ok {
		base.MaxResponseHeaderBytes = maxHeaderBytes
		base.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerStream: 1 << 20}
	}
	return next
}

// readBody counts bytes after net/http has decompressed them.
func (l responseLimits) readBody(reader io.Reader) ([]byte, error) {
	if l.maxBytes > 0 {
		reader = &limitedReader{reader: reader, limit: l.maxBytes, unit: "KiB"}
	}
	return io.ReadAll(reader)
}

func (l responseLimits) checkJSON(body []byte) error {
	if l.maxValues == 0 {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true))
	for range l.maxValues {
		if _, err := decoder.ReadToken(); err != nil {
			return nil //nolint:nilerr // The end of the body, or a syntax error that decoding reports.
		}
	}
	return &ResponseLimitError{Limit: l.maxValues, Unit: "values"}
}

// checkProtobuf counts the fields of message and of its direct children. A
// Secret and a Status have no repeated field below those.
func (l responseLimits) checkProtobuf(message []byte) error {
	if l.maxValues == 0 {
		return nil
	}
	fieldCount := 0
	for number, content := range iterateFields(message) {
		if fieldCount++; number == 0 {
			return errInvalidBody
		}
		for number := range iterateFields(content) {
			if fieldCount++; number == 0 {
				// Generated decoders accept some tags that protowire rejects, so assume the worst of the rest.
				fieldCount += len(content) / 2
			}
		}
	}
	if fieldCount > l.maxValues {
		return &ResponseLimitError{Limit: l.maxValues, Unit: "values"}
	}
	return nil
}

// limitedReader fails with a ResponseLimitError once more than limit bytes have been read.
type limitedReader struct {
	reader    io.Reader
	limit     int
	byteCount int
	// unit describes the limit in KiB.
	unit string
}

func (r *limitedReader) Read(buffer []byte) (int, error) {
	n, err := r.reader.Read(buffer[:min(len(buffer), r.limit-r.byteCount+1)])
	if r.byteCount += n; r.byteCount > r.limit {
		return 0, &ResponseLimitError{Limit: r.limit >> 10, Unit: r.unit}
	}
	return n, err
}
