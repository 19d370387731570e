package watcher

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
)

// fakeResources has the type of each resource that fakeAPI can list and watch.
var fakeResources = map[string]metav1.TypeMeta{
	"kubeadmconfigs":            {APIVersion: "bootstrap.cluster.x-k8s.io/v1beta2", Kind: "KubeadmConfig"},
	"clusters":                  {APIVersion: "cluster.x-k8s.io/v1beta2", Kind: "Cluster"},
	"machines":                  {APIVersion: "cluster.x-k8s.io/v1beta2", Kind: "Machine"},
	"machinepools":              {APIVersion: "cluster.x-k8s.io/v1beta2", Kind: "MachinePool"},
	"secrets":                   {APIVersion: "v1", Kind: "Secret"},
	"configmaps":                {APIVersion: "v1", Kind: "ConfigMap"},
	"leases":                    {APIVersion: "coordination.k8s.io/v1", Kind: "Lease"},
	"customresourcedefinitions": {APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
	"workers":                   {APIVersion: "example.com/v1", Kind: "Worker"},
}

// fakeAPI is an in-memory http.RoundTripper that serves lists and watches. It ignores selectors.
type fakeAPI struct {
	mu              sync.Mutex
	resourceVersion int
	// objects is keyed by resource, then by name.
	objects map[string]map[string]*unstructured.Unstructured
	watches []*fakeWatch
	// statusCodes has the error code for each failing resource, and responses the body for each other URL path.
	statusCodes map[string]int
	responses   map[string]string
}

func newFakeAPI() *fakeAPI {
	return &fakeAPI{
		resourceVersion: 1, objects: map[string]map[string]*unstructured.Unstructured{}, statusCodes: map[string]int{},
		responses: map[string]string{"/api": `{"versions":[]}`, "/apis": `{"groups":[]}`},
	}
}

// fakeWatch is the response body of a watch.
type fakeWatch struct {
	request *http.Request
	done    <-chan struct{}
	cancel  context.CancelFunc
	events  chan []byte
	buffer  bytes.Buffer
}

func (w *fakeWatch) Read(p []byte) (int, error) {
	if w.buffer.Len() == 0 {
		select {
		case event := <-w.events:
			w.buffer.Write(event)
		case <-w.done:
			return 0, io.EOF
		}
	}
	return w.buffer.Read(p)
}

func (w *fakeWatch) Close() error {
	w.cancel()
	return nil
}

func encodeJSON(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func getResponseType(request *http.Request) metav1.TypeMeta {
	if strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadata") {
		return metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}
	}
	return fakeResources[path.Base(request.URL.Path)]
}

// convertObject returns object as the type that request accepts, or nil if request is for another namespace.
func convertObject(request *http.Request, object *unstructured.Unstructured) map[string]any {
	if _, suffix, namespaced := strings.Cut(request.URL.Path, "/namespaces/"); namespaced && path.Dir(suffix) != object.GetNamespace() {
		return nil
	}
	converted := maps.Clone(object.Object)
	converted["apiVersion"] = getResponseType(request).APIVersion
	converted["kind"] = getResponseType(request).Kind
	return converted
}

func (api *fakeAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	api.mu.Lock()
	defer api.mu.Unlock()
	resource := path.Base(request.URL.Path)
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	switch query := request.URL.Query(); {
	case api.statusCodes[resource] != 0:
		recorder.WriteHeader(api.statusCodes[resource])
	case api.responses[request.URL.Path] != "":
		recorder.Body.WriteString(api.responses[request.URL.Path])
	case fakeResources[resource].Kind == "":
		recorder.WriteHeader(http.StatusNotFound)
	case query.Has("sendInitialEvents"):
		// The reflector falls back to a list.
		recorder.WriteHeader(http.StatusBadRequest)
	case query.Has("watch"):
		ctx, cancel := context.WithCancel(request.Context())
		body := &fakeWatch{request: request, done: ctx.Done(), cancel: cancel, events: make(chan []byte, 100)}
		api.watches = append(api.watches, body)
		return &http.Response{StatusCode: http.StatusOK, Header: recorder.Header(), Body: body}, nil
	default:
		items := []map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(api.objects[resource])) {
			if item := convertObject(request, api.objects[resource][name]); item != nil {
				items = append(items, item)
			}
		}
		recorder.Body.Write(encodeJSON(map[string]any{
			"apiVersion": getResponseType(request).APIVersion, "kind": getResponseType(request).Kind + "List",
			"metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(api.resourceVersion)}, "items": items,
		}))
	}
	return recorder.Result(), nil
}

// applyEvent stores or deletes object at a new resourceVersion, and sends the event to the watches of resource.
func (api *fakeAPI) applyEvent(eventType watch.EventType, resource string, object *unstructured.Unstructured) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.resourceVersion++
	object.SetResourceVersion(strconv.Itoa(api.resourceVersion))
	if api.objects[resource] == nil {
		api.objects[resource] = map[string]*unstructured.Unstructured{}
	}
	api.objects[resource][object.GetName()] = object
	if eventType == watch.Deleted {
		delete(api.objects[resource], object.GetName())
	}
	for _, w := range api.watches {
		if converted := convertObject(w.request, object); converted != nil && path.Base(w.request.URL.Path) == resource {
			w.events <- encodeJSON(map[string]any{"type": eventType, "object": converted})
		}
	}
}

// setStatusCode makes new requests for resource fail with code, or succeed if code is 0.
func (api *fakeAPI) setStatusCode(resource string, code int) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.statusCodes[resource] = code
}

func (api *fakeAPI) setResponse(urlPath, body string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.responses[urlPath] = body
}

// restoreBackup simulates an etcd restore: it lowers the resourceVersion and closes all watches.
func (api *fakeAPI) restoreBackup() {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.resourceVersion--
	for _, w := range api.watches {
		w.cancel()
	}
}
