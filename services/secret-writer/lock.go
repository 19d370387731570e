package secretwriter

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// acquireLock returns nil once the claim's Machine holds the cluster's init lock.
func (r *reconcile) acquireLock(ctx context.Context, claim *events.InitClaim) error {
	lock, err := r.getLock(ctx)
	if err != nil {
		return err
	}
	if lock != nil {
		holder, ok := initlock.Holder(lock)
		if !ok {
			return newBlockedError(conditions.NewCause(conditions.ForeignLock,
				"ConfigMap %s has the name of the cluster's init lock but names no holder: delete or rename it", lock.Name))
		}
		if holder == claim.Machine {
			return r.adoptLock(ctx, lock, claim)
		}
		if released, err := r.releaseIfObsolete(ctx, lock); err != nil {
			return err
		} else if !released {
			return newBlockedError(decision.NewInitLockCause(holder, r.ClusterName))
		}
	}

	lock = &corev1.ConfigMap{Name: initlock.Name(r.ClusterName)}
	r.setLockMetadata(lock, claim)
	initlock.SetHolder(lock, claim.Machine)
	if lock, err = r.core.ConfigMaps(r.namespace).Create(ctx, lock, metav1.CreateOptions{}); err != nil {
		return wrapRequestError(err, "take the init lock")
	}
	r.recordWrite(events.LockTaken, events.KindConfigMap, lock.Name, lock.ResourceVersion)
	return nil
}

// adoptLock updates a lock that has the Machine's name but not its UID: a lock created by upstream,
// before a move, or for a deleted Machine of the same name. The update fails the delete precondition
// of a concurrent writer that observed the previous Machine's deletion.
func (r *reconcile) adoptLock(ctx context.Context, lock *corev1.ConfigMap, claim *events.InitClaim) error {
	if types.UID(lock.Annotations[annotation.HolderUID]) == claim.MachineUID {
		return nil
	}
	r.setLockMetadata(lock, claim)
	lock, err := r.core.ConfigMaps(r.namespace).Update(ctx, lock, metav1.UpdateOptions{})
	if err != nil {
		return wrapRequestError(err, "adopt the init lock")
	}
	r.recordWrite(events.LockTaken, events.KindConfigMap, lock.Name, lock.ResourceVersion)
	return nil
}

func (r *reconcile) setLockMetadata(lock *corev1.ConfigMap, claim *events.InitClaim) {
	metav1.SetMetaDataLabel(&lock.ObjectMeta, clusterv1.ClusterNameLabel, r.ClusterName)
	metav1.SetMetaDataAnnotation(&lock.ObjectMeta, annotation.HolderUID, string(claim.MachineUID))
	lock.OwnerReferences = []metav1.OwnerReference{r.newClusterReference(claim)}
}

func (r *reconcile) newClusterReference(claim *events.InitClaim) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: r.ClusterName, UID: claim.ClusterUID}
}

// releaseObsoleteLock releases the cluster's init lock if it exists and is no longer needed.
func (r *reconcile) releaseObsoleteLock(ctx context.Context) error {
	lock, err := r.getLock(ctx)
	if lock != nil {
		_, err = r.releaseIfObsolete(ctx, lock)
	}
	return err
}

// releaseIfObsolete deletes lock only if a live read shows that the control plane is initialized or
// the holder is deleted. An error never releases the lock: a duplicate of the same event may be
// writing the holder's data Secret.
func (r *reconcile) releaseIfObsolete(ctx context.Context, lock *corev1.ConfigMap) (bool, error) {
	holder, ok := initlock.Holder(lock)
	if !ok {
		return false, nil
	}
	cluster, err := r.getLiveCluster(ctx)
	if err != nil {
		return false, err
	}
	if !cluster.ControlPlaneInitialized {
		_, err := r.metadata.Resource(kube.Machines).Namespace(r.namespace).Get(ctx, holder, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return false, wrapRequestError(err, "get Machine %s", holder)
		}
	}
	if err := r.core.ConfigMaps(r.namespace).Delete(ctx, lock.Name, metav1.DeleteOptions{Preconditions: newVersionPreconditions(lock)}); err != nil {
		return false, wrapRequestError(err, "release the init lock")
	}
	r.recordEffect(events.LockReleased)
	return true, nil
}

// getLock returns nil if there is no lock.
func (r *reconcile) getLock(ctx context.Context) (*corev1.ConfigMap, error) {
	lock, err := r.core.ConfigMaps(r.namespace).Get(ctx, initlock.Name(r.ClusterName), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil //nolint:nilnil // A missing lock is not an error.
	} else if err != nil {
		return nil, wrapRequestError(err, "get the init lock")
	}
	return lock, nil
}
