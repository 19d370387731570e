package kube_test

import (
	"net/http"
	"net/url"
	"testing"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

func TestRequestErrorIsStableAndOmitsRequestContent(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		expected string
	}{
		"a proxy's page is left out": {
			apierrors.NewGenericServerResponse(http.StatusBadGateway, http.MethodPost, schema.GroupResource{}, "", "Authorization: Bearer x", 0, true),
			"the response was HTTP 502 Bad Gateway",
		},
		"a stream's number is left out":      {&url.Error{Err: http2.StreamError{StreamID: 7}}, "the server broke off the request"},
		"so is a connection's last stream's": {&url.Error{Err: http2.GoAwayError{LastStreamID: 7}}, "the server broke off the request"}, //nolint:staticcheck // client-go still returns it.
	} {
		if actual := kube.Failed(c.err, "get it").Error(); actual != "Could not get it: "+c.expected {
			t.Errorf("%s: got %q", name, actual)
		}
	}
}
