// Package webhook validates, defaults and converts KubeadmConfigs and their
// templates for the API server. It decides from the request alone: it has no
// Kubernetes client and needs none of the other services.
package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	upstream "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"
	upstreamconversion "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/bootstream/bootstream/internal/validation"
)

// The paths match upstream's, so that its webhook configurations and CRDs need no change.
const (
	validateConfigPath   = "/validate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfig"
	validateTemplatePath = "/validate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfigtemplate"
	defaultTemplatePath  = "/mutate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfigtemplate"
	convertPath          = "/convert"
)

var (
	configKind   = bootstrapv1.GroupVersion.WithKind("KubeadmConfig").GroupKind()
	templateKind = bootstrapv1.GroupVersion.WithKind("KubeadmConfigTemplate").GroupKind()
)

// Options configure a Server. The zero value has upstream's defaults.
type Options struct {
	// Host is the address to listen on. It defaults to all of them.
	Host string
	// Port defaults to 9443.
	Port int
	// CertDir defaults to k8s-webhook-server/serving-certs in the temporary
	// directory. The certificate in it is reloaded whenever it changes.
	CertDir string
	// CertName and KeyName default to tls.crt and tls.key.
	CertName, KeyName string
	TLSOpts           []func(*tls.Config)
	Immutability      Mode
}

// Server serves the admission and conversion webhooks over TLS.
type Server struct {
	server webhook.Server
}

// New returns a Server that does not listen until Run.
func New(options Options) *Server {
	server := webhook.NewServer(webhook.Options{
		Host:     options.Host,
		Port:     options.Port,
		CertDir:  options.CertDir,
		CertName: options.CertName,
		KeyName:  options.KeyName,
		TLSOpts:  options.TLSOpts,
	})
	for path, handler := range buildHandlers(options.Immutability) {
		server.Register(path, handler)
	}
	return &Server{server: server}
}

// Run serves until ctx ends, and then finishes the requests in flight.
func (s *Server) Run(ctx context.Context) error {
	if err := s.server.Start(ctx); err != nil {
		return fmt.Errorf("serving webhooks: %w", err)
	}
	return nil
}

// Ready is a readiness check that passes once the server completes a TLS handshake.
func (s *Server) Ready(request *http.Request) error {
	return s.server.StartedChecker()(request)
}

func buildHandlers(mode Mode) map[string]http.Handler {
	scheme := runtime.NewScheme()
	utilruntime.Must(bootstrapv1beta1.AddToScheme(scheme))
	utilruntime.Must(bootstrapv1.AddToScheme(scheme))
	return map[string]http.Handler{
		validateConfigPath:   redactDecodeErrors(admission.WithValidator(scheme, configValidator{mode: mode})),
		validateTemplatePath: redactDecodeErrors(admission.WithValidator(scheme, templateValidator{mode: mode})),
		defaultTemplatePath:  redactDecodeErrors(admission.WithDefaulter(scheme, &upstream.KubeadmConfigTemplate{})),
		convertPath:          conversion.NewWebhookHandler(scheme, buildConverters(scheme)),
	}
}

// buildConverters panics only if the scheme lacks one of the two API versions.
func buildConverters(scheme *runtime.Scheme) conversion.Registry {
	configs, err := upstreamconversion.KubeadmConfig(scheme)
	utilruntime.Must(err)
	templates, err := upstreamconversion.KubeadmConfigTemplate(scheme)
	utilruntime.Must(err)

	registry := conversion.NewRegistry()
	utilruntime.Must(registry.RegisterConverter(configKind, configs))
	utilruntime.Must(registry.RegisterConverter(templateKind, templates))
	return registry
}

// redactDecodeErrors replaces the only decoding error of the API types that quotes a credential.
func redactDecodeErrors(hook *admission.Webhook) *admission.Webhook {
	inner := hook.Handler
	hook.Handler = admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		response := inner.Handle(ctx, request)
		if result := response.Result; result != nil && result.Code == http.StatusBadRequest && strings.Contains(result.Message, "bootstrap token") {
			result.Message = "initConfiguration.bootstrapTokens: " + validation.MalformedToken
		}
		return response
	})
	return hook
}
