package webhook

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// sensitive marks the values that must not appear in a response.
const sensitive = "hunter2"

// review is one admission request and its expected response.
type review struct {
	// object is YAML. With a patch the request is an update, and otherwise a create.
	object, patch string
	mode          Mode
	dryRun        bool
	fieldManager  string
	// rejection and warning are parts of the expected messages; empty means none.
	rejection, warning string
}

func runReviews(t *testing.T, path string, reviews map[string]review) {
	t.Helper()
	for name, r := range reviews {
		t.Run(name, func(t *testing.T) {
			response := r.send(t, path)
			rejection := ""
			if !response.Allowed {
				rejection = response.Result.Message
			}
			expectMessage(t, "refusal", rejection, r.rejection)
			expectMessage(t, "warning", strings.Join(response.Warnings, "\n"), r.warning)
			if whole := response.String(); strings.Contains(whole, sensitive) {
				t.Errorf("the answer shows a value: %s", whole)
			}
		})
	}
}

func expectMessage(t *testing.T, label, actual, expected string) {
	t.Helper()
	if (actual == "") != (expected == "") || !strings.Contains(actual, expected) {
		t.Errorf("%s is %q, expected %q", label, actual, expected)
	}
}

func (r review) send(t *testing.T, path string) *admissionv1.AdmissionResponse {
	t.Helper()
	request := &admissionv1.AdmissionRequest{Operation: admissionv1.Create, DryRun: &r.dryRun}
	request.Object.Raw = must(yaml.YAMLToJSON([]byte(r.object)))
	if r.patch != "" {
		request.Operation, request.OldObject = admissionv1.Update, request.Object
		request.Object.Raw = must(jsonpatch.MergePatch(request.OldObject.Raw, must(yaml.YAMLToJSON([]byte(r.patch)))))
		request.Options.Raw = must(json.Marshal(metav1.UpdateOptions{FieldManager: r.fieldManager}))
	}
	body := must(json.Marshal(admissionv1.AdmissionReview{Request: request}))
	post := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, bytes.NewReader(body))
	post.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	buildHandlers(r.mode)[path].ServeHTTP(recorder, post)

	var response admissionv1.AdmissionReview
	if err := json.Unmarshal(recorder.Body.Bytes(), &response); err != nil {
		t.Fatal(err)
	}
	return response.Response
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ownedBy(kind string) string {
	return "metadata: {ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: " + kind + "}]}\n"
}

const hasData = "status: {dataSecretName: data}\n"
