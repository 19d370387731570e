package secretwriter

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

// Pod identifies the Pod that the writer runs in.
type Pod struct {
	types.NamespacedName
	// UID is optional. It saves a request to the management cluster when another cluster has a Pod of the same name.
	UID types.UID
}

// selfHostedDetector detects whether a workload cluster is the management cluster itself, whose load
// balancer may be unreachable from its own nodes.
type selfHostedDetector struct {
	pod Pod
	// newInClusterClient has the management cluster's address and the kubeconfig's credentials.
	newInClusterClient func() (*corev1client.CoreV1Client, error)
}

// newSelfHostedDetector returns nil outside a Pod, and if the management cluster's identity cannot be verified by TLS.
func newSelfHostedDetector(pod Pod, management, kubeconfig *rest.Config) *selfHostedDetector {
	if pod.Namespace == "" || pod.Name == "" || !rest.IsConfigTransportTLS(*management) || management.Insecure {
		return nil
	}
	// Only the address and the trust root come from management, never a credential.
	config := rest.CopyConfig(kubeconfig)
	config.Host = management.Host
	config.Proxy = management.Proxy
	config.ServerName = management.ServerName
	config.CAData = management.CAData
	config.CAFile = management.CAFile
	config.Insecure = false
	return &selfHostedDetector{pod: pod, newInClusterClient: func() (*corev1client.CoreV1Client, error) { return kube.NewWorkloadClient(config) }}
}

// selectClient returns an in-cluster client if both addresses report the writer's Pod with the same
// UID, and externalClient otherwise. A server that falsely reports the Pod gains no access: the
// management cluster must accept the kubeconfig's own credentials. The error is a failure to reach
// externalClient's address.
func (d *selfHostedDetector) selectClient(ctx context.Context, externalClient *corev1client.CoreV1Client) (*corev1client.CoreV1Client, error) {
	uid, err := kube.GetPodUID(ctx, externalClient.RESTClient(), d.pod.NamespacedName)
	if err != nil && !isResponseError(err) {
		return nil, err
	}
	if uid == "" || d.pod.UID != "" && d.pod.UID != uid {
		return externalClient, nil
	}
	inCluster, err := d.newInClusterClient()
	if err == nil {
		var actualUID types.UID
		if actualUID, err = kube.GetPodUID(ctx, inCluster.RESTClient(), d.pod.NamespacedName); actualUID == uid {
			return inCluster, nil
		}
	}
	if err != nil {
		klog.FromContext(ctx).V(2).Info("The workload cluster reports this Pod, but its kubeconfig does not work at the in-cluster address", "reason", describeFailure(err))
	}
	return externalClient, nil
}

// isResponseError reports whether the server responded, as opposed to a network failure or a timeout.
func isResponseError(err error) bool {
	_, isStatus := errors.AsType[*apierrors.StatusError](err)
	_, isUnrelated := errors.AsType[*kube.UnrelatedResponseError](err)
	_, isOverLimit := errors.AsType[*kube.ResponseLimitError](err)
	return isStatus || isUnrelated || isOverLimit
}
