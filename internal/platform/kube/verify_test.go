package kube_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

var mediaTypes = []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf}

// newTestClient returns a workload client for a server behind a path prefix.
func newTestClient(t *testing.T, handler http.HandlerFunc) *corev1client.CoreV1Client {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	client, err := kube.NewWorkloadClient(&rest.Config{Host: server.URL + "/k8s/clusters/c-1", Insecure: true, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func encodeObject(t *testing.T, mediaType string, object runtime.Object) []byte {
	t.Helper()
	encoder := scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion).(runtime.Encoder)
	if mediaType == runtime.ContentTypeProtobuf {
		encoder = scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	}
	body, err := runtime.Encode(encoder, object)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func respondWith(code int, mediaType string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		_, _ = w.Write(body)
	}
}

func sendRequest(ctx context.Context, client *corev1client.CoreV1Client, verb string) (err error) {
	secrets, secret := client.Secrets("kube-system"), &corev1.Secret{Name: "token"}
	switch verb {
	case "get":
		_, err = secrets.Get(ctx, "token", metav1.GetOptions{})
	case "create":
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	case "update":
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	case "patch":
		_, err = secrets.Patch(ctx, "token", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
	case "delete":
		err = secrets.Delete(ctx, "token", metav1.DeleteOptions{})
	case "list":
		_, err = secrets.List(ctx, metav1.ListOptions{})
	}
	return err
}

func newMetadata(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: "1", ResourceVersion: "1"}
}

func TestOnlyResponsesAboutTheObjectAreAccepted(t *testing.T) {
	secrets := corev1.Resource("secrets")
	newSuccess := func(name string) *metav1.Status {
		return &metav1.Status{Status: metav1.StatusSuccess, Details: &metav1.StatusDetails{Kind: "secrets", Name: name}}
	}
	cases := map[string]struct {
		code   int
		object runtime.Object
		body   string
		// acceptedVerbs are those for which the response is about the request.
		acceptedVerbs string
	}{
		"object":               {code: 200, object: &corev1.Secret{ObjectMeta: newMetadata("kube-system", "token")}, acceptedVerbs: "get create update patch delete"},
		"list":                 {code: 200, object: &corev1.SecretList{ResourceVersion: "1"}, acceptedVerbs: "list"},
		"deletion":             {code: 200, object: newSuccess("token"), acceptedVerbs: "delete"},
		"not found":            {code: 404, object: &apierrors.NewNotFound(secrets, "token").ErrStatus, acceptedVerbs: "get update patch delete"},
		"already exists":       {code: 409, object: &apierrors.NewAlreadyExists(secrets, "token").ErrStatus, acceptedVerbs: "create"},
		"conflict":             {code: 409, object: &apierrors.NewConflict(secrets, "token", io.EOF).ErrStatus, acceptedVerbs: "update patch delete"},
		"failed precondition":  {code: 409, object: &apierrors.NewConflict(corev1.Resource("Secret"), "token", io.EOF).ErrStatus, acceptedVerbs: "update patch delete"},
		"quota conflict":       {code: 409, object: &apierrors.NewConflict(corev1.Resource("resourcequotas"), "quota", io.EOF).ErrStatus, acceptedVerbs: "create"},
		"forbidden":            {code: 403, object: &apierrors.NewForbidden(secrets, "token", io.EOF).ErrStatus, acceptedVerbs: "get create update patch delete list"},
		"other name":           {code: 200, object: &corev1.Secret{ObjectMeta: newMetadata("kube-system", "other")}},
		"other namespace":      {code: 200, object: &corev1.Secret{ObjectMeta: newMetadata("other", "token")}},
		"other kind":           {code: 200, object: &corev1.ConfigMap{ObjectMeta: newMetadata("kube-system", "token")}},
		"other list":           {code: 200, object: &corev1.PodList{ResourceVersion: "1"}},
		"echo":                 {code: 201, object: &corev1.Secret{Namespace: "kube-system", Name: "token"}},
		"other deletion":       {code: 200, object: newSuccess("other")},
		"other name missing":   {code: 404, object: &apierrors.NewNotFound(secrets, "other").ErrStatus},
		"other group missing":  {code: 404, object: &apierrors.NewNotFound(schema.GroupResource{Group: "a.b", Resource: "secrets"}, "token").ErrStatus},
		"namespace missing":    {code: 404, object: &apierrors.NewNotFound(corev1.Resource("namespaces"), "kube-system").ErrStatus},
		"other name exists":    {code: 409, object: &apierrors.NewAlreadyExists(secrets, "other").ErrStatus},
		"not found inside 200": {code: 200, object: &apierrors.NewNotFound(secrets, "token").ErrStatus},
		"not found inside 502": {code: 502, object: &apierrors.NewNotFound(secrets, "token").ErrStatus},
		"maintenance":          {code: 200, body: `{"message":"maintenance"}`},
		"no content":           {code: 204},
		"HTML 404":             {code: 404, body: "<html>"},
		"HTML 409":             {code: 409, body: "<html>"},
		"redirect":             {code: 307},
	}
	for name, c := range cases {
		for _, mediaType := range mediaTypes {
			body := []byte(c.body)
			if c.object != nil {
				body = encodeObject(t, mediaType, c.object)
			}
			client := newTestClient(t, respondWith(c.code, mediaType, body))
			for _, verb := range []string{"get", "create", "update", "patch", "delete", "list"} {
				err := sendRequest(t.Context(), client, verb)
				_, rejected := errors.AsType[*kube.UnrelatedResponseError](err)
				_, isStatus := errors.AsType[*apierrors.StatusError](err)
				if accepted := strings.Contains(c.acceptedVerbs, verb); rejected == accepted || accepted && isStatus != (c.code >= 400) {
					t.Errorf("%s as %s to %s: got %v, expected accepted = %t", name, mediaType, verb, err, accepted)
				}
			}
		}
	}
}

func TestUninspectedErrorBodyIsNotDecoded(t *testing.T) {
	client := newTestClient(t, respondWith(http.StatusBadGateway, "application/yaml", []byte("{kind: Status, apiVersion: v1, status: Failure, reason: NotFound}")))
	if err := sendRequest(t.Context(), client, "get"); err == nil || apierrors.IsNotFound(err) {
		t.Errorf("got %v, expected a 502", err)
	}
}

func TestWorkloadResponsesAreBounded(t *testing.T) {
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	_, _ = compressor.Write(make([]byte, 8<<20))
	_ = compressor.Close()
	handlers := map[string]http.HandlerFunc{
		"gzip": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(compressed.Bytes())
		},
	}
	for _, mediaType := range mediaTypes {
		secret := &corev1.Secret{ObjectMeta: newMetadata("kube-system", "token")}
		secret.ManagedFields = make([]metav1.ManagedFieldsEntry, 10_000)
		handlers["managed fields as "+mediaType] = respondWith(200, mediaType, encodeObject(t, mediaType, secret))
		status := &metav1.Status{Status: metav1.StatusFailure, Details: &metav1.StatusDetails{Causes: make([]metav1.StatusCause, 10_000)}}
		handlers["causes as "+mediaType] = respondWith(422, mediaType, encodeObject(t, mediaType, status))
	}
	for name, handler := range handlers {
		err := sendRequest(t.Context(), newTestClient(t, handler), "get")
		if _, ok := errors.AsType[*kube.ResponseLimitError](err); !ok {
			t.Errorf("%s: got %v, expected a ResponseLimitError", name, err)
		}
	}
}

func TestWorkloadResponseHeadersAreBounded(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: newMetadata("kube-system", "token")}
	secret.Annotations = map[string]string{"largest": strings.Repeat("a", 256<<10)}
	respond := respondWith(200, runtime.ContentTypeProtobuf, encodeObject(t, runtime.ContentTypeProtobuf, secret))
	for headerCount, expectedOK := range map[int]bool{10: true, 10_000: false} {
		client := newTestClient(t, func(w http.ResponseWriter, r *http.Request) {
			for index := range headerCount {
				w.Header().Set(fmt.Sprint("X-", index), "value")
			}
			respond(w, r)
		})
		if err := sendRequest(t.Context(), client, "update"); (err == nil) != expectedOK {
			t.Errorf("%d headers: got %v", headerCount, err)
		}
	}
}
