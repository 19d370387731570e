package capi

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// rejectionPattern matches the API server's error for a request that bootstream's webhook refused.
var rejectionPattern = regexp.MustCompile(`bootstrap\.cluster\.x-k8s\.io\\*" denied the request`)

// management is a management cluster on which the three providers run, for all namespaces.
type management struct {
	*harness.Env
	bootstream *harness.User

	mu     sync.Mutex
	writes harness.Requests
}

func startManagement(t *testing.T) *management {
	t.Helper()
	env := harness.NewEnv(t, harness.EnvOptions{Management: func(e *envtest.Environment) {
		e.CRDs = append(e.CRDs, infrastructureCRDs()...)
		for _, crd := range e.CRDs {
			metav1.SetMetaDataLabel(&crd.ObjectMeta, "clusterctl.cluster.x-k8s.io", "") // As `clusterctl init` does.
		}
	}})
	m := &management{Env: env}
	m.Management.StartControllerManager(t, "garbagecollector")

	var managers []*harness.Process
	for tool, source := range map[string]string{"core-manager": "core", "control-plane-manager": "controlplane/kubeadm"} {
		flags, _ := m.registerWebhooks(t, source)
		managers = append(managers, env.Sandbox(t).LaunchManager(tool, append(flags, "--namespace=", "--feature-gates=ClusterTopology=true")...))
	}
	flags, convert := m.registerWebhooks(t, "bootstrap/kubeadm")
	m.convertWith(t, convert)
	system := env.Sandbox(t)
	m.bootstream = system.ManagementUser
	system.StartBootstream(append(flags, "--namespace=")...)
	for _, manager := range managers {
		manager.WaitReady()
		t.Cleanup(func() { expectNoRejection(t, manager) })
	}
	return m
}

// expectNoRejection reads a manager's log, since it retries and might get by in the end.
func expectNoRejection(t *testing.T, manager *harness.Process) {
	t.Helper()
	for line := range strings.Lines(manager.Log()) {
		if rejectionPattern.MatchString(line) {
			t.Errorf("bootstream's webhook refused one of Cluster API's own requests: %s", line)
			return
		}
	}
}

// registerWebhooks installs the webhook configurations in a provider's source
// directory. It returns the flags that serve them, and the way to its conversion.
func (m *management) registerWebhooks(t *testing.T, source string) ([]string, *apiextensionsv1.WebhookClientConfig) {
	t.Helper()
	o := envtest.WebhookInstallOptions{
		Paths:            []string{filepath.Join(harness.ClusterAPIDir(t), source, "config", "webhook", "manifests.yaml")},
		LocalServingHost: "127.0.0.1", LocalServingPort: harness.FreePort(t), MaxTime: harness.DefaultTimeout,
	}
	harness.Must(t, o.PrepWithoutInstalling())
	t.Cleanup(func() { harness.Must(t, o.Cleanup()) })

	// Until kustomize has prefixed them, every provider's have the same names.
	name := fmt.Sprint("port-", o.LocalServingPort)
	o.MutatingWebhooks[0].Name, o.ValidatingWebhooks[0].Name = name, name
	// A busy machine can keep a webhook from answering within the default ten seconds.
	for i := range o.MutatingWebhooks[0].Webhooks {
		o.MutatingWebhooks[0].Webhooks[i].TimeoutSeconds = new(int32(30))
	}
	for i := range o.ValidatingWebhooks[0].Webhooks {
		o.ValidatingWebhooks[0].Webhooks[i].TimeoutSeconds = new(int32(30))
	}
	harness.Must(t, o.Install(m.Management.Admin.Config))

	flags := []string{fmt.Sprint("--webhook-port=", o.LocalServingPort), "--webhook-cert-dir=" + o.LocalServingCertDir}
	url := fmt.Sprintf("https://127.0.0.1:%d/convert", o.LocalServingPort)
	return flags, &apiextensionsv1.WebhookClientConfig{URL: &url, CABundle: o.LocalServingCAData}
}

func (m *management) convertWith(t *testing.T, webhook *apiextensionsv1.WebhookClientConfig) {
	t.Helper()
	for _, resource := range []string{"kubeadmconfigs", "kubeadmconfigtemplates"} {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		harness.Must(t, m.Management.Client.Get(t.Context(), client.ObjectKey{Name: resource + ".bootstrap.cluster.x-k8s.io"}, crd))
		before := crd.DeepCopy()
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook:  &apiextensionsv1.WebhookConversion{ConversionReviewVersions: []string{"v1"}, ClientConfig: webhook},
		}
		harness.Must(t, m.Management.Client.Patch(t.Context(), crd, client.MergeFrom(before)))
	}
}

// listWrites returns every write that bootstream has asked for in a namespace.
func (m *management) listWrites(t *testing.T, namespace string) harness.Requests {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writes = append(m.writes, m.bootstream.Requests(t).Writes()...)
	return slices.DeleteFunc(slices.Clone(m.writes), func(r harness.Request) bool { return r.Namespace != namespace })
}
