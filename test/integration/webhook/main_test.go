// Package webhook tests `bootstream webhook` behind a real API server, with
// upstream's webhook configurations and CRDs.
package webhook

import (
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	config   = "KubeadmConfig"
	template = "KubeadmConfigTemplate"
)

// TestAdmission holds all tests that need the API server to call the webhook,
// which is a setting of the whole server.
func TestAdmission(t *testing.T) {
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true, Management: func(e *envtest.Environment) {
		e.WebhookInstallOptions.Paths = []string{filepath.Join(harness.ClusterAPIDir(t), "bootstrap", "kubeadm", "config", "webhook", "manifests.yaml")}
	}})
	options := env.Management.Environment.WebhookInstallOptions
	process := startWebhook(t, options.LocalServingPort, options.LocalServingCertDir)
	enableConversion(t, env.Management)

	t.Run("enforcing", func(t *testing.T) {
		for name, test := range map[string]func(*user){
			"a template is immutable":                      testTemplateImmutability,
			"a ClusterClass's template is not":             testClusterClassTemplate,
			"a config is immutable once it has data":       testConfigImmutability,
			"a pool's config is not":                       testPoolConfig,
			"Cluster API's own edits pass":                 testControllersEdits,
			"handback passes":                              testHandback,
			"the same manifest can be applied again":       testApplyingAgain,
			"a manifest can move between the API versions": testMovingVersions,
			"conversion keeps a spec whole":                testConversion,
			"invalid specs are refused without values":     testValidation,
			"bad annotations warn on a Machine's config":   testAnnotations,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newUser(t, env))
			})
		}
	})

	process.Stop()
	startWebhook(t, options.LocalServingPort, options.LocalServingCertDir, "--immutability=warn")
	t.Run("warn mode admits with a warning", func(t *testing.T) { testWarnMode(newUser(t, env)) })
}

// startWebhook gives the process no kubeconfig and no NATS.
func startWebhook(t *testing.T, port int, certDir string, args ...string) *harness.Process {
	t.Helper()
	health := harness.FreeAddress(t)
	process := harness.StartProcess(t, "bootstream webhook", harness.Binary(t), append([]string{
		"webhook", fmt.Sprint("--webhook-port=", port), "--webhook-cert-dir=" + certDir, "--health-addr=" + health, "--diagnostics-address=0",
	}, args...)...)
	process.HealthAddr = health
	return process.WaitReady()
}

func enableConversion(t *testing.T, server *harness.APIServer) {
	t.Helper()
	options := server.Environment.WebhookInstallOptions
	url := "https://" + net.JoinHostPort(options.LocalServingHost, strconv.Itoa(options.LocalServingPort)) + "/convert"
	for _, kind := range []string{config, template} {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		harness.Must(t, server.Client.Get(t.Context(), client.ObjectKey{Name: strings.ToLower(kind) + "s.bootstrap.cluster.x-k8s.io"}, crd))
		before := crd.DeepCopy()
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"},
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &url, CABundle: options.LocalServingCAData},
			},
		}
		harness.Must(t, server.Client.Patch(t.Context(), crd, client.MergeFrom(before)))
	}
	// Only a converted request gets as far as the validating webhook with these arguments.
	for kind, spec := range map[string]string{config: "%s", template: "{template: {spec: %s}}"} {
		probe := parse(t, kind, "v1beta1", "spec: "+fmt.Sprintf(spec, "{files: [{path: /a}, {path: /a}], clusterConfiguration: {apiServer: {extraArgs: {a: b}}}}"))
		probe.SetNamespace("default")
		harness.WaitUntil(t, "the API server to call the webhooks", func() error {
			if err := server.Client.Create(t.Context(), probe.DeepCopy(), client.DryRunAll); err == nil || !strings.Contains(err.Error(), "must be unique") {
				return fmt.Errorf("an invalid object got %w", err)
			}
			return nil
		})
	}
}
