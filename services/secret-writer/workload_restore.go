package secretwriter

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// writeHistory is whether a workload cluster retains the last recorded write to a token.
type writeHistory int

const (
	// writeUnknown: the revision is not recorded, has been compacted, or may not be read.
	writeUnknown writeHistory = iota
	writeRetained
	// writeLost: the cluster's etcd was restored from a snapshot that precedes the write.
	writeLost
)

// wasLostInRestore reports whether a restore of the workload cluster, not a revocation, explains the missing token.
func (r *configReconcile) wasLostInRestore(ctx context.Context, cluster *workload) (bool, error) {
	history, err := cluster.getWriteHistory(ctx, r.plan.Record.Token)
	if history == writeLost {
		r.reportWorkloadRestore()
	}
	return history == writeLost || history == writeUnknown && r.plan.RenewToken.WorkloadRestored, err
}

// reportWorkloadRestore asks the watcher to check the cluster's other tokens before the etcd revision
// reaches their recorded revisions.
func (r *configReconcile) reportWorkloadRestore() {
	r.outcome.WorkloadRestored = !r.plan.RenewToken.WorkloadRestored
}

func (w *workload) getWriteHistory(ctx context.Context, token record.Token) (writeHistory, error) {
	if token.ResourceVersion == "" {
		return writeUnknown, nil
	}
	revision, err := w.getRevision(ctx)
	if err != nil {
		return writeUnknown, ignoreRefusal(err)
	}
	if record.IsOlder(revision, token.ResourceVersion) {
		return writeLost, nil
	}

	// Later writes may have passed the recorded revision, so read the token as of that revision.
	options := metav1.ListOptions{ResourceVersion: token.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	kube.Named(tokenutil.BootstrapTokenSecretName(token.ID))(&options)
	history := writeUnknown
	err = w.sendRequest(ctx, "list a bootstrap token", func(core *corev1client.CoreV1Client) error {
		list, err := core.Secrets(metav1.NamespaceSystem).List(ctx, options)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			return nil
		} else if err != nil {
			return err
		}
		history = writeLost
		if slices.ContainsFunc(list.Items, func(item corev1.Secret) bool {
			return item.UID == token.UID && item.ResourceVersion == token.ResourceVersion
		}) {
			history = writeRetained
		}
		return nil
	})
	return history, ignoreRefusal(err)
}

// ignoreRefusal returns nil if err is a refusal. It is for requests that the kubeconfig's user needs no permission for.
func ignoreRefusal(err error) error {
	if err != nil && classifyError(err).result == events.Refused {
		return nil
	}
	return err
}
