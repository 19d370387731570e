package secretwriter

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// workload is a client for a workload cluster's API server. Its methods return NotFound, AlreadyExists
// and Conflict as status errors, and any other failure as a reconcileError.
type workload struct {
	// externalClient uses the kubeconfig's address.
	externalClient *corev1client.CoreV1Client
	kubeconfig     string
	// detector is nil if the in-cluster address is never used.
	detector *selfHostedDetector
	nodes    nodeIndex

	mu sync.Mutex
	// selected is nil until the detector has chosen an address.
	selected *corev1client.CoreV1Client
	// unreachableErr is the last failure to get a response. While it is set, one request at a time probes
	// the server and concurrent requests fail immediately with this error.
	unreachableErr error
	probing        bool
}

func (w *workload) createToken(ctx context.Context, token *corev1.Secret) (created *corev1.Secret, err error) {
	err = w.sendRequest(ctx, "create a bootstrap token", func(core *corev1client.CoreV1Client) error {
		created, err = core.Secrets(metav1.NamespaceSystem).Create(ctx, token, metav1.CreateOptions{})
		return err
	})
	return created, err
}

func (w *workload) getToken(ctx context.Context, id string) (token *corev1.Secret, err error) {
	err = w.sendRequest(ctx, "get a bootstrap token", func(core *corev1client.CoreV1Client) error {
		token, err = core.Secrets(metav1.NamespaceSystem).Get(ctx, tokenutil.BootstrapTokenSecretName(id), metav1.GetOptions{})
		return err
	})
	return token, err
}

func (w *workload) updateToken(ctx context.Context, token *corev1.Secret) error {
	return w.sendRequest(ctx, "update a bootstrap token", func(core *corev1client.CoreV1Client) error {
		secrets := core.Secrets(metav1.NamespaceSystem)
		updated, err := secrets.Update(ctx, token, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		if updated.ResourceVersion != token.ResourceVersion {
			token.ResourceVersion = updated.ResourceVersion
			return nil
		}
		// Either the update changed nothing, or a proxy echoed the request or sent a cached copy.
		stored, err := secrets.Get(ctx, token.Name, metav1.GetOptions{})
		if err == nil && stored.ResourceVersion == token.ResourceVersion && !maps.EqualFunc(stored.Data, token.Data, bytes.Equal) {
			return &kube.UnrelatedResponseError{StatusCode: http.StatusOK}
		}
		return err
	})
}

func (w *workload) deleteToken(ctx context.Context, id string, preconditions *metav1.Preconditions) error {
	return w.sendRequest(ctx, "delete a bootstrap token", func(core *corev1client.CoreV1Client) error {
		return core.Secrets(metav1.NamespaceSystem).Delete(ctx, tokenutil.BootstrapTokenSecretName(id), metav1.DeleteOptions{Preconditions: preconditions})
	})
}

// getRevision returns the cluster's current resourceVersion. Secrets and Nodes
// share etcd's revision, and bootstream needs no permission to list Secrets.
func (w *workload) getRevision(ctx context.Context) (revision string, err error) {
	err = w.sendRequest(ctx, "list Nodes", func(core *corev1client.CoreV1Client) error {
		revision, err = kube.GetNodeListRevision(ctx, core.RESTClient())
		return err
	})
	return revision, err
}

// hasNode reports whether a Node has providerID. A negative result is from a list that started after requestedAt.
func (w *workload) hasNode(ctx context.Context, providerID string, requestedAt time.Time) (bool, error) {
	if providerID == "" {
		return false, nil
	}
	return w.nodes.contains(providerID, requestedAt, func(visit func(string)) error {
		return w.sendRequest(ctx, "list Nodes", func(core *corev1client.CoreV1Client) error {
			return kube.ListProviderIDs(ctx, core.RESTClient(), visit)
		})
	})
}

func (w *workload) sendRequest(ctx context.Context, operation string, request func(*corev1client.CoreV1Client) error) error {
	w.mu.Lock()
	unreachableErr := w.unreachableErr
	failFast := unreachableErr != nil && w.probing
	w.probing = unreachableErr != nil
	w.mu.Unlock()
	if failFast {
		return unreachableErr
	}

	core, err := w.getClient(ctx)
	if err == nil {
		err = request(core)
	}
	err = w.classifyRequestError(err, operation)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.unreachableErr = nil
	w.probing = w.probing && unreachableErr == nil
	if err != nil && classifyError(err).result == events.Unreachable {
		w.unreachableErr = err
		if core == w.externalClient {
			// The failure may also have prevented self-hosted detection, so repeat the detection.
			w.selected = nil
		}
		// A connection that the network dropped silently would be used for minutes.
		if client, ok := core.RESTClient().(*rest.RESTClient); ok {
			utilnet.CloseIdleConnectionsFor(client.Client.Transport)
		}
	}
	return err
}

// getClient returns the client for the next request or, with an error, the one that failed.
func (w *workload) getClient(ctx context.Context) (*corev1client.CoreV1Client, error) {
	if w.detector == nil {
		return w.externalClient, nil
	}
	w.mu.Lock()
	selected := w.selected
	w.mu.Unlock()
	if selected != nil {
		return selected, nil
	}
	selected, err := w.detector.selectClient(ctx, w.externalClient)
	if err != nil {
		return w.externalClient, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// Of concurrent detections, an in-cluster result wins.
	if w.selected == nil || w.selected == w.externalClient {
		w.selected = selected
	}
	return w.selected, nil
}

func (w *workload) classifyRequestError(err error, operation string) error {
	switch statusErr := sanitizeStatusError(err); {
	case err == nil || statusErr != nil:
		return statusErr
	case kube.IsRefusal(err):
		return &reconcileError{result: events.Refused, cause: conditions.NewCause(conditions.InvalidKubeconfig,
			"Could not %s with the kubeconfig in Secret %s: %s", operation, w.kubeconfig, describeFailure(err))}
	default:
		reconcileErr := &reconcileError{result: events.Unreachable, cause: conditions.NewCause(conditions.WorkloadUnreachable,
			"Could not reach the workload cluster with the kubeconfig in Secret %s: %s", w.kubeconfig, describeFailure(err))}
		if limit, ok := errors.AsType[*kube.ResponseLimitError](err); ok {
			return errors.Join(reconcileErr, limit)
		}
		return reconcileErr
	}
}
