package webhook

import (
	"context"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func parse(t *testing.T, kind, version, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	harness.Must(t, yaml.Unmarshal([]byte(text), &object.Object))
	object.SetAPIVersion("bootstrap.cluster.x-k8s.io/" + version)
	object.SetKind(kind)
	object.SetName("example")
	return object
}

// user works on one object of each kind, in a namespace of its own.
type user struct {
	*testing.T
	client.Client
	namespace string

	mu       sync.Mutex
	warnings []string
}

func newUser(t *testing.T, env *harness.Env) *user {
	t.Helper()
	u := &user{T: t, namespace: env.Sandbox(t).Namespace}
	restConfig := rest.CopyConfig(env.Management.Admin.Config)
	restConfig.WarningHandlerWithContext = u
	var err error
	u.Client, err = client.New(restConfig, client.Options{Mapper: env.Management.Client.RESTMapper()})
	harness.Must(t, err)
	return u
}

func (u *user) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.warnings = append(u.warnings, text)
}

func (u *user) object(kind, version, text string) *unstructured.Unstructured {
	object := parse(u.T, kind, version, text)
	object.SetNamespace(u.namespace)
	return object
}

func (u *user) get(kind, version string) *unstructured.Unstructured {
	u.Helper()
	object := u.object(kind, version, "{}")
	u.assertAdmitted(u.Get(u.Context(), client.ObjectKeyFromObject(object), object))
	return object
}

// apply is a server-side apply.
func (u *user) apply(kind, version, text string, options ...client.ApplyOption) error {
	options = append(options, client.FieldOwner("gitops"), client.ForceOwnership)
	return u.Apply(u.Context(), client.ApplyConfigurationFromUnstructured(u.object(kind, version, text)), options...)
}

func (u *user) patch(kind, text string, options ...client.PatchOption) error {
	data, err := yaml.YAMLToJSON([]byte(text))
	harness.Must(u.T, err)
	return u.Patch(u.Context(), u.object(kind, "v1beta2", "{}"), client.RawPatch(types.MergePatchType, data), options...)
}

// publish reports that the config has data, as the pipeline would.
func (u *user) publish() {
	u.Helper()
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status":{"dataSecretName":"example"}}`))
	u.assertAdmitted(u.Status().Patch(u.Context(), u.object(config, "v1beta2", "{}"), patch))
}

func (u *user) assertAdmitted(err error) {
	u.Helper()
	harness.Must(u.T, err)
}

// sensitive marks the values that no message may show.
const sensitive = "hunter2"

func (u *user) assertRejected(err error, expected string) {
	u.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), sensitive) {
		u.Errorf("got %v, expected a refusal with %q and no value", err, expected)
	}
}

func (u *user) assertWarned(expected string) {
	u.Helper()
	u.mu.Lock()
	defer u.mu.Unlock()
	if all := strings.Join(u.warnings, "\n"); !strings.Contains(all, expected) || strings.Contains(all, sensitive) {
		u.Errorf("got the warnings %q, expected %q and no value", all, expected)
	}
}

func ownedBy(kind string) string {
	return "metadata: {ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: " + kind + ", name: owner, uid: '1'}]}\n"
}
