// Package telemetry_test shows what bootstream tells Prometheus, a trace
// receiver, its logs and Kubernetes Events, and that none of it is secret.
package telemetry_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var initialized = harness.ClusterOptions{Initialized: true}

// projectFile returns a file's content, by its path from the repository's root.
func projectFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	harness.Must(t, err)
	return string(content)
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	harness.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

// get accepts any certificate, as each service makes its own.
func get(t *testing.T, url, bearer string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	harness.Must(t, err)
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	harness.Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return response.StatusCode, string(content)
}

func newSecret(name, key, value string) *corev1.Secret {
	return &corev1.Secret{Name: name, Data: map[string][]byte{key: []byte(value)}}
}

func fileFrom(secret string) bootstrapv1.File {
	return bootstrapv1.File{Path: "/etc/" + secret, ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: secret, Key: "text"}}}
}

func withFile(name string, file bootstrapv1.File) harness.NodeOptions {
	return harness.NodeOptions{Name: name, Spec: bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{file}}}
}

func waitBlocked(n *harness.Node, reason conditions.Reason) {
	n.WaitCondition(conditions.BlockedCondition, metav1.ConditionTrue, string(reason))
}

// errorUnless is for the checks that harness.WaitUntil repeats.
func errorUnless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
