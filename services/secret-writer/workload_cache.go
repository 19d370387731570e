package secretwriter

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

const (
	// maxWorkloads bounds the number of cached clients, and so the open connections.
	maxWorkloads = 1024
	// workloadTimeout bounds one request, so that an unresponsive cluster does not block a worker for long.
	workloadTimeout = 5 * time.Second
)

// workloadCache caches a client for each version of each kubeconfig, so a rotated credential takes
// effect with the first snapshot that references it.
type workloadCache struct {
	core       corev1client.SecretsGetter
	management *rest.Config
	options    Options
	clients    *lru.Cache[snapshot.Kubeconfig, func() (*workload, error)]
}

func newWorkloadCache(core corev1client.SecretsGetter, management *rest.Config, options Options) *workloadCache {
	// An evicted client's connections close after the transport's idle timeout.
	clients, _ := lru.New[snapshot.Kubeconfig, func() (*workload, error)](maxWorkloads)
	return &workloadCache{core: core, management: management, options: options, clients: clients}
}

func (w *workloadCache) get(ctx context.Context, namespace string, kubeconfig snapshot.Kubeconfig) (*workload, error) {
	if !kubeconfig.Problem.IsZero() {
		return nil, newBlockedError(kubeconfig.Problem)
	}
	connect, ok := w.clients.Get(kubeconfig)
	if !ok {
		connect = sync.OnceValues(func() (*workload, error) { return w.connect(ctx, namespace, kubeconfig) })
		if existing, raced, _ := w.clients.PeekOrAdd(kubeconfig, connect); raced {
			connect = existing
		}
	}
	cluster, err := connect()
	if err != nil && classifyError(err).cause.Reason != conditions.InvalidKubeconfig {
		// Only InvalidKubeconfig is cached, because it depends on the content of this version alone.
		w.clients.Remove(kubeconfig)
	}
	return cluster, err
}

func (w *workloadCache) connect(ctx context.Context, namespace string, kubeconfig snapshot.Kubeconfig) (*workload, error) {
	secret, err := w.core.Secrets(namespace).Get(ctx, kubeconfig.SecretName, metav1.GetOptions{})
	if err != nil {
		return nil, wrapRequestError(err, "get Secret %s", kubeconfig.SecretName)
	}
	config, err := kube.WorkloadConfig(secret, kubeconfig.Key)
	if err != nil {
		return nil, newBlockedError(conditions.NewCause(conditions.InvalidKubeconfig, "Kubeconfig Secret %s: %v", secret.Name, err))
	}
	config.UserAgent = w.management.UserAgent
	config.Timeout = workloadTimeout
	config.WarningHandler = rest.NoWarnings{}
	w.options.WorkloadRateLimit.ApplyTo(config)
	config.Wrap(w.options.WrapWorkload)
	kube.Instrument(config, kube.Workload)
	core, err := kube.NewWorkloadClient(config)
	if err != nil {
		return nil, newBlockedError(conditions.NewCause(conditions.InvalidKubeconfig,
			"Kubeconfig Secret %s: key %q has a certificate, a private key or a server that cannot be used", secret.Name, kubeconfig.Key))
	}
	return &workload{
		externalClient: core,
		kubeconfig:     secret.Name,
		detector:       newSelfHostedDetector(w.options.Pod, w.management, config),
		nodes:          nodeIndex{clock: w.options.Clock},
	}, nil
}
