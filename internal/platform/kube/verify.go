package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// client-go decodes any JSON object into the expected type, and classifies an
// error by its code alone. So a proxy's `200 {}` would be a successful write,
// and its 404 a deleted object. The transport in this file prevents both.

// UnrelatedResponseError is a response that is not about the requested object.
// It is deliberately no APIStatus, so apierrors.IsNotFound and IsConflict are false.
type UnrelatedResponseError struct {
	StatusCode int
	// missingNamespace is the request's namespace, if the response says that it does not exist.
	missingNamespace string
}

func (e *UnrelatedResponseError) Error() string {
	if e.missingNamespace != "" {
		return fmt.Sprintf("namespace %q not found", e.missingNamespace)
	}
	status := strings.TrimSpace(fmt.Sprint(e.StatusCode, " ", http.StatusText(e.StatusCode)))
	return "the response (HTTP " + status + ") is not about the requested object: check for a proxy in front of the API server"
}

// VerifyResponses returns a config whose clients accept a success, a NotFound,
// an AlreadyExists or a Conflict only if the response is about the requested
// object. Otherwise the request fails with an UnrelatedResponseError.
func VerifyResponses(config *rest.Config) *rest.Config {
	return wrapVerifier(config, verifier{})
}

func wrapVerifier(config *rest.Config, template verifier) *rest.Config {
	config = rest.CopyConfig(config)
	// Client construction reports an invalid Host.
	if server, _, err := rest.DefaultServerUrlFor(config); err == nil {
		template.pathPrefix = strings.TrimSuffix(server.Path, "/")
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		v := template
		v.next = next
		return &v
	})
	return config
}

type verifier struct {
	next http.RoundTripper
	// pathPrefix precedes /api in the URLs of a server behind a gateway.
	pathPrefix string
	limits     responseLimits
	// onlyLists restricts verification to successful lists.
	onlyLists bool
}

// streamingKey marks a request whose caller bounds and verifies a 200's body as it reads it.
type streamingKey struct{}

func withStreaming(ctx context.Context) context.Context {
	return context.WithValue(ctx, streamingKey{}, true)
}

// WrappedRoundTripper lets client-go reach the transport's connections.
func (v *verifier) WrappedRoundTripper() http.RoundTripper { return v.next }

func (v *verifier) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := v.next.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK && request.Context().Value(streamingKey{}) != nil {
		return response, err
	}
	target := v.parseTarget(request)
	if !target.IsResourceRequest || target.Verb == "watch" ||
		v.onlyLists && (target.Verb != "list" || response.StatusCode >= http.StatusMultipleChoices) {
		return response, nil
	}

	body, err := v.limits.readBody(response.Body)
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	summary, err := summarizeBody(response.Header.Get("Content-Type"), body, v.limits)
	if _, overLimit := errors.AsType[*ResponseLimitError](err); overLimit {
		return nil, err
	} else if err != nil || response.StatusCode >= http.StatusBadRequest && !summary.isStatus() {
		// client-go decodes an error's body as any kind and in any encoding, which the limits do not cover.
		summary = bodySummary{}
		body = nil
	}
	if err := target.verifyResponse(response.StatusCode, &summary); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.ContentLength = int64(len(body))
	return response, nil
}

// requestTarget is the object or list that a request is about.
type requestTarget struct {
	apirequest.RequestInfo
	acceptsMetadata bool
}

var requestParser = apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (v *verifier) parseTarget(request *http.Request) *requestTarget {
	url := *request.URL
	url.Path = strings.TrimPrefix(url.Path, v.pathPrefix)
	info, _ := requestParser.NewRequestInfo(&http.Request{Method: request.Method, URL: &url}) // It is never nil.
	target := &requestTarget{RequestInfo: *info, acceptsMetadata: strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadata")}
	if target.Verb == "create" && target.Name == "" {
		target.Name = readObjectName(request)
	}
	return target
}

// readObjectName returns the name in the request's body, or "" if it has none.
func readObjectName(request *http.Request) string {
	if request.GetBody == nil {
		return ""
	}
	reader, err := request.GetBody()
	if err != nil {
		return ""
	}
	defer reader.Close()
	body, _ := io.ReadAll(reader) // It is in memory.
	summary, _ := summarizeBody(request.Header.Get("Content-Type"), body, responseLimits{})
	return summary.Metadata.Name
}

func (t *requestTarget) verifyResponse(code int, body *bodySummary) error {
	var related bool
	status := &body.status
	switch {
	case code >= http.StatusOK && code < http.StatusMultipleChoices:
		related = t.matchesSuccess(body)
	case code == http.StatusNotFound:
		related = t.Verb != "create" && t.matchesFailure(code, status, metav1.StatusReasonNotFound)
	case code == http.StatusConflict && t.Verb == "create":
		// Quota admission passes on its own conflict when concurrent creates update one ResourceQuota.
		quotaConflict := status.Reason == metav1.StatusReasonConflict && status.Details != nil && status.Details.Kind == "resourcequotas"
		related = quotaConflict || t.matchesFailure(code, status, metav1.StatusReasonAlreadyExists)
	case code == http.StatusConflict:
		related = t.Verb != "get" && t.matchesFailure(code, status, metav1.StatusReasonConflict)
	case code >= http.StatusBadRequest:
		// client-go prefers the body's reason and code to the HTTP status.
		related = !describesObjectState(status)
	}
	if related {
		return nil
	}
	err := &UnrelatedResponseError{StatusCode: code}
	if details := status.Details; code == http.StatusNotFound && details != nil && details.Kind == "namespaces" && details.Name == t.Namespace {
		err.missingNamespace = t.Namespace
	}
	return err
}

func describesObjectState(status *metav1.Status) bool {
	return status.Code == http.StatusNotFound || status.Code == http.StatusConflict || status.Reason == metav1.StatusReasonNotFound ||
		status.Reason == metav1.StatusReasonAlreadyExists || status.Reason == metav1.StatusReasonConflict
}

func (t *requestTarget) matchesFailure(code int, status *metav1.Status, reason metav1.StatusReason) bool {
	return t.Verb != "list" && status.Status == metav1.StatusFailure && int(status.Code) == code && status.Reason == reason && t.matchesDetails(status.Details)
}

// matchesDetails accepts a resource or a kind in details.Kind: a failed delete precondition has the latter.
func (t *requestTarget) matchesDetails(details *metav1.StatusDetails) bool {
	return details != nil && details.Name == t.Name && details.Group == t.APIGroup &&
		(details.Kind == t.Resource || guessResource(details.Kind) == t.Resource)
}

func (t *requestTarget) matchesSuccess(body *bodySummary) bool {
	object := &body.Metadata
	switch {
	case body.isStatus():
		return t.Verb == "delete" && body.status.Status == metav1.StatusSuccess && t.matchesDetails(body.status.Details)
	case t.Verb == "list":
		return t.matchesKind(body, "List") && isValidIdentifier(object.ResourceVersion)
	default:
		// An echo of a create request has neither a UID nor a resourceVersion.
		return t.matchesKind(body, "") && object.Name == cmp.Or(t.Name, object.Name) && object.Namespace == t.Namespace &&
			isValidIdentifier(object.UID) && isValidIdentifier(object.ResourceVersion)
	}
}

func (t *requestTarget) matchesKind(body *bodySummary, suffix string) bool {
	if t.acceptsMetadata && body.APIVersion == metav1.SchemeGroupVersion.String() {
		return body.Kind == "PartialObjectMetadata"+suffix
	}
	if body.APIVersion != (schema.GroupVersion{Group: t.APIGroup, Version: t.APIVersion}).String() {
		return false
	}
	if t.APIGroup != Secrets.Group && t.APIGroup != Clusters.Group && t.APIGroup != Configs.Group {
		// Other groups may have irregular plurals and list kinds.
		return body.Kind != ""
	}
	kind, hasSuffix := strings.CutSuffix(body.Kind, suffix)
	return hasSuffix && guessResource(kind) == t.Resource
}

func guessResource(kind string) string {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return resource.Resource
}

// maxIdentifierBytes bounds a UID or a resourceVersion, which records and events store.
const maxIdentifierBytes = 128

func isValidIdentifier(value string) bool { return value != "" && len(value) <= maxIdentifierBytes }
