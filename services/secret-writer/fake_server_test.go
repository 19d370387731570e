package secretwriter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

// Objects that a test stores have initialVersion. The server's first write gets initialRevision+1.
const (
	initialVersion  = "10"
	initialRevision = 100
)

var requestParser = apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// fakeServer is an in-memory API server that enforces UID and resourceVersion
// preconditions. It is not safe for concurrent use.
type fakeServer struct {
	t        *testing.T
	name     string
	revision int
	// objects is keyed by "RESOURCE/NAMESPACE/NAME".
	objects map[string]*unstructured.Unstructured
	// faults is keyed by "VERB RESOURCE". A StatusError is a response, and any other error a network failure.
	faults map[string]error
	// mutate, if set, acts as a mutating admission webhook.
	mutate func(*unstructured.Unstructured)
	// writes logs each write request, including rejected ones. Servers share it, so it shows their order.
	writes *[]string
}

func newFakeServer(t *testing.T, name string, writes *[]string) *fakeServer {
	return &fakeServer{
		t: t, name: name, revision: initialRevision, writes: writes,
		objects: map[string]*unstructured.Unstructured{}, faults: map[string]error{},
	}
}

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func toUnstructured(object runtime.Object) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: mustSucceed(runtime.DefaultUnstructuredConverter.ToUnstructured(object))}
}

// storeObject stores object with initialVersion and, unless it has one, the UID "NAME-uid".
func (s *fakeServer) storeObject(object runtime.Object) {
	stored := toUnstructured(object)
	stored.SetUID(cmp.Or(stored.GetUID(), types.UID(stored.GetName()+"-uid")))
	stored.SetResourceVersion(initialVersion)
	s.objects[strings.ToLower(stored.GetKind())+"s/"+stored.GetNamespace()+"/"+stored.GetName()] = stored
}

func (s *fakeServer) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		body = mustSucceed(io.ReadAll(request.Body))
	}
	info := mustSucceed(requestParser.NewRequestInfo(request))
	var result any
	var err error
	if info.Verb == "get" || info.Verb == "list" {
		result, err = s.serveRead(request, info)
	} else {
		result, err = s.serveWrite(request, info, body)
	}
	code := http.StatusOK
	if statusErr, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := statusErr.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		result = status
		code = int(status.Code)
	} else if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: code, Request: request,
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body:   io.NopCloser(bytes.NewReader(mustSucceed(json.Marshal(result)))),
	}, nil
}

func getObjectKey(info *apirequest.RequestInfo) string {
	return info.Resource + "/" + info.Namespace + "/" + info.Name
}

func getGroupResource(info *apirequest.RequestInfo) schema.GroupResource {
	return schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
}

func (s *fakeServer) serveRead(request *http.Request, info *apirequest.RequestInfo) (any, error) {
	if err := s.faults[info.Verb+" "+info.Resource]; err != nil {
		return nil, err
	}
	if info.Verb == "get" {
		if object := s.objects[getObjectKey(info)]; object != nil {
			return object, nil
		}
		return nil, apierrors.NewNotFound(getGroupResource(info), info.Name)
	}
	query := request.URL.Query()
	selector := mustSucceed(labels.Parse(query.Get("labelSelector")))
	// A list at an exact revision reads the objects stored under "RESOURCE@REVISION".
	prefix := getObjectKey(info)
	if revision := query.Get("resourceVersion"); revision != "" {
		prefix = strings.Replace(prefix, "/", "@"+revision+"/", 1)
	}
	items := []any{}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if strings.HasPrefix(key, prefix) && selector.Matches(labels.Set(s.objects[key].GetLabels())) {
			items = append(items, s.objects[key])
		}
	}
	return map[string]any{
		"apiVersion": schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}.String(),
		"kind":       map[string]string{"nodes": "NodeList", "machines": "MachineList", "secrets": "SecretList"}[info.Resource],
		"metadata":   map[string]string{"resourceVersion": strconv.Itoa(s.revision)},
		"items":      items,
	}, nil
}

func (s *fakeServer) serveWrite(request *http.Request, info *apirequest.RequestInfo, body []byte) (any, error) {
	object := s.decodeWrite(request, info, body)
	info.Name = cmp.Or(info.Name, object.GetName())
	entry := s.name + ": " + describeWrite(info, object)
	err := cmp.Or(s.faults[info.Verb+" "+info.Resource], s.checkPreconditions(info, object))
	if err != nil {
		*s.writes = append(*s.writes, fmt.Sprintf("%s -> %s", entry, cmp.Or(apierrors.ReasonForError(err), "network error")))
		return nil, err
	}
	*s.writes = append(*s.writes, entry)
	s.revision++
	key := getObjectKey(info)
	switch info.Verb {
	case "delete":
		deleted := s.objects[key]
		delete(s.objects, key)
		return deleted, nil
	case "create":
		object.SetNamespace(info.Namespace)
		object.SetUID(types.UID("uid-" + strconv.Itoa(s.revision)))
	}
	if s.mutate != nil {
		s.mutate(object)
	}
	object.SetResourceVersion(strconv.Itoa(s.revision))
	s.objects[key] = object
	return object, nil
}

// decodeWrite returns the object that the request would store. Its resourceVersion is the request's precondition.
func (s *fakeServer) decodeWrite(request *http.Request, info *apirequest.RequestInfo, body []byte) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{}}
	switch info.Verb {
	case "delete":
		var options metav1.DeleteOptions
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &options); err != nil {
			s.t.Errorf("failed to decode DeleteOptions: %v", err)
		}
		if preconditions := options.Preconditions; preconditions != nil {
			object.SetUID(*cmp.Or(preconditions.UID, new(types.UID)))
			object.SetResourceVersion(*cmp.Or(preconditions.ResourceVersion, new(string)))
		}
	case "patch":
		original := cmp.Or(s.objects[getObjectKey(info)], object).DeepCopy()
		original.SetResourceVersion("")
		patched := mustSucceed(json.Marshal(original.Object))
		if request.Header.Get("Content-Type") == string(types.StrategicMergePatchType) {
			patched = mustSucceed(strategicpatch.StrategicMergePatch(patched, body, corev1.Secret{}))
		} else {
			patched = mustSucceed(jsonpatch.MergePatch(patched, body))
		}
		if err := json.Unmarshal(patched, &object.Object); err != nil {
			s.t.Errorf("failed to decode the patched object: %v", err)
		}
	default:
		object = toUnstructured(mustSucceed(runtime.Decode(scheme.Codecs.UniversalDeserializer(), body)))
	}
	return object
}

func (s *fakeServer) checkPreconditions(info *apirequest.RequestInfo, object *unstructured.Unstructured) error {
	stored := s.objects[getObjectKey(info)]
	switch {
	case info.Verb == "create" && stored != nil:
		return apierrors.NewAlreadyExists(getGroupResource(info), info.Name)
	case info.Verb == "create":
		return nil
	case stored == nil:
		return apierrors.NewNotFound(getGroupResource(info), info.Name)
	case object.GetUID() != "" && object.GetUID() != stored.GetUID(),
		object.GetResourceVersion() != "" && object.GetResourceVersion() != stored.GetResourceVersion():
		return apierrors.NewConflict(getGroupResource(info), info.Name, errors.New("precondition failed"))
	}
	return nil
}
