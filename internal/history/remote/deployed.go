package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bootstream/bootstream/internal/platform/hedge"
)

const (
	defaultSystemNamespace = "bootstream-system"
	configCRD              = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kubeadmconfigs.bootstrap.cluster.x-k8s.io"
	// tokenSeconds is the minimum lifetime that a TokenRequest accepts.
	tokenSeconds = 600
)

// replicaPolicy reaches a working watcher when another is down or hangs. The proxy picks a random
// endpoint for each request, so all attempts miss one of two replicas once in a million queries.
// Addressing a pod would require permission to list and proxy to pods.
var replicaPolicy = hedge.Policy{Delay: wait.Backoff{Duration: 2 * time.Second}, MaxAttempts: 20, IsRetryable: isReplicaFailure}

// isReplicaFailure reports whether err is a server error or a broken or timed out request.
func isReplicaFailure(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code >= http.StatusInternalServerError
	}
	return err != nil
}

// deployment caches the system namespaces and the tokens between queries.
type deployment struct {
	core             *corev1client.CoreV1Client
	systemNamespaces []string
	// tokenResults is keyed by namespace.
	tokenResults map[string]tokenResult
}

type tokenResult struct {
	token string
	err   error
}

func (c *Client) queryDeployed(ctx context.Context, q query) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if c.deployment == nil {
		core, err := corev1client.NewForConfig(c.Config)
		if err != nil {
			return nil, err
		}
		c.deployment = &deployment{core: core, systemNamespaces: c.findSystemNamespaces(ctx, core), tokenResults: map[string]tokenResult{}}
	}
	var rejected error
	for _, system := range c.deployment.systemNamespaces {
		body, err := c.deployment.queryNamespace(ctx, system, q)
		if _, isProxyRefusal := errors.AsType[*proxyRefusedError](err); isProxyRefusal {
			rejected = err
		} else if !errors.Is(err, errWatcherNotFound) {
			return body, err
		}
	}
	if rejected != nil {
		return nil, rejected
	}
	return nil, errWatcherNotFound
}

// findSystemNamespaces reads the namespace from the CRD's conversion webhook, which only an
// administrator can change. A search for the Service by name could find a tenant's Service, and send
// it the token.
func (c *Client) findSystemNamespaces(ctx context.Context, core *corev1client.CoreV1Client) []string {
	if c.SystemNamespace != "" {
		return []string{c.SystemNamespace}
	}
	var crd apiextensionsv1.CustomResourceDefinition
	data, err := core.RESTClient().Get().AbsPath(configCRD).DoRaw(ctx)
	if err == nil && json.Unmarshal(data, &crd) == nil {
		if c := crd.Spec.Conversion; c != nil && c.Webhook != nil && c.Webhook.ClientConfig != nil && c.Webhook.ClientConfig.Service != nil {
			return slices.Compact([]string{c.Webhook.ClientConfig.Service.Namespace, defaultSystemNamespace})
		}
	}
	return []string{defaultSystemNamespace}
}

// proxyRefusedError is also returned if the Service does not exist and the user lacks permission to find that out.
type proxyRefusedError struct{ cause error }

func (e *proxyRefusedError) Error() string {
	return fmt.Sprintf("found no bootstream that you may reach; point to one with --system-namespace or --state-dir: %v", e.cause)
}

func (d *deployment) queryNamespace(ctx context.Context, system string, q query) ([]byte, error) {
	// Send the query even without a token, to distinguish missing permissions from a missing installation.
	// Try the system namespace's token first, because it also grants access to the history of a
	// namespace's earlier tenants.
	token, noToken := d.getToken(ctx, system, q.parameters[NamespaceParameter])
	body, err := hedge.Run(ctx, replicaPolicy, func(ctx context.Context) ([]byte, error) {
		return q.send(ctx, d.core.RESTClient().Get().Namespace(system).
			Resource("services").Name("https:"+Name+":https").SubResource("proxy").SetHeader(TokenHeader, token))
	})
	switch {
	case IsNoHistory(err):
		return nil, err
	case apierrors.IsNotFound(err):
		return nil, errWatcherNotFound
	case apierrors.IsForbidden(err):
		return nil, &proxyRefusedError{err}
	case isReplicaFailure(err):
		return nil, fmt.Errorf("no watcher in namespace %s can answer (`bootstream status` works without one): %w", system, err)
	case apierrors.IsUnauthorized(err) && noToken != nil:
		return nil, fmt.Errorf("reading this history requires permission to create a token of ServiceAccount %s, "+
			"which ClusterRole %s-history-reader gives:\n%w", Name, defaultSystemNamespace, noToken)
	}
	return body, err
}

// getToken returns a token from the first of namespaces in which the token request succeeds.
func (d *deployment) getToken(ctx context.Context, namespaces ...string) (string, error) {
	var rejections []error
	for _, namespace := range slices.Compact(namespaces) {
		if namespace == "" {
			continue
		}
		g, isCached := d.tokenResults[namespace]
		if !isCached {
			g = d.requestToken(ctx, namespace)
			d.tokenResults[namespace] = g
		}
		if g.err == nil {
			return g.token, nil
		}
		rejections = append(rejections, g.err)
	}
	return "", errors.Join(rejections...)
}

func (d *deployment) requestToken(ctx context.Context, namespace string) tokenResult {
	tokenResponse, err := d.core.ServiceAccounts(namespace).CreateToken(ctx, Name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: []string{Name}, ExpirationSeconds: new(int64(tokenSeconds))},
	}, metav1.CreateOptions{})
	if err != nil {
		return tokenResult{err: fmt.Errorf("  in namespace %s: %w", namespace, err)}
	}
	return tokenResult{token: tokenResponse.Status.Token}
}
