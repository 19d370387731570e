package secretwriter

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// acquireInitClaim acquires the init lock if the plan has a claim, and then returns nil only if the
// claim's Machine may run kubeadm init.
func (r *configReconcile) acquireInitClaim(ctx context.Context) error {
	claim := r.plan.Init
	if claim == nil {
		return nil
	}
	// This check is an optimization: it keeps a stale event from acquiring the lock unnecessarily.
	if err := r.verifyInitAllowed(ctx); err != nil {
		return err
	}
	if err := r.acquireLock(ctx, claim); err != nil {
		return err
	}
	// This check is required: the lock may have been released because initialization completed.
	err := r.verifyInitAllowed(ctx)
	if errors.Is(err, errStale) {
		return errors.Join(err, r.releaseObsoleteLock(ctx))
	}
	if err != nil || claim.GenerateFor == nil {
		return err
	}
	return r.generateCertificates(ctx)
}

// verifyInitAllowed checks with live reads that the Machine exists, that no other control plane
// Machine has bootstrap data, and that the Cluster is not initialized.
func (r *configReconcile) verifyInitAllowed(ctx context.Context) error {
	// The Cluster is read last: if it was just initialized, the other Machines' data is join data.
	candidateErr := r.verifySoleInitCandidate(ctx)
	cluster, err := r.getLiveCluster(ctx)
	if err != nil {
		return err
	}
	if cluster.UID != r.plan.Init.ClusterUID || cluster.ControlPlaneInitialized || cluster.Paused {
		return errStale
	}
	return candidateErr
}

func (r *configReconcile) verifySoleInitCandidate(ctx context.Context) error {
	machines, err := r.listControlPlaneMachines(ctx)
	if err != nil {
		return err
	}
	present := false
	for _, machine := range machines {
		switch {
		case machine.UID == r.plan.Init.MachineUID:
			present = !machine.Deleting
		case machine.ClusterName == r.ClusterName:
			if err := r.verifyNoBootstrapData(ctx, machine); err != nil {
				return err
			}
		}
	}
	if !present {
		return errStale
	}
	return nil
}

// listControlPlaneMachines excludes Machines labeled for the namespace's other clusters, which may
// number hundreds. It includes unlabeled Machines: Cluster API's webhook sets the label from
// spec.clusterName, but a restore may bypass it.
func (r *configReconcile) listControlPlaneMachines(ctx context.Context) (machines []owner.Owner, _ error) {
	// Unlabeled Machines are listed first, so that a Machine labeled between the two lists is not missed.
	for _, cluster := range []string{"!" + clusterv1.ClusterNameLabel, clusterv1.ClusterNameLabel + "=" + r.ClusterName} {
		list, err := r.dynamic.Resource(kube.Machines).Namespace(r.namespace).
			List(ctx, metav1.ListOptions{LabelSelector: clusterv1.MachineControlPlaneLabel + "," + cluster})
		if err != nil {
			return nil, wrapRequestError(err, "list the control plane Machines")
		}
		for i := range list.Items {
			machines = append(machines, owner.Read(&list.Items[i]))
		}
	}
	return machines, nil
}

// verifyNoBootstrapData covers a case that the lock does not: a restored Cluster appears
// uninitialized, and its lock may not have been restored.
func (r *configReconcile) verifyNoBootstrapData(ctx context.Context, other owner.Owner) error {
	hasData := other.DataSecretName != ""
	if name := other.ConfigRef.Name; !hasData && name != "" {
		secret, err := r.metadata.Resource(kube.Secrets).Namespace(r.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return wrapRequestError(err, "get Secret %s", name)
		}
		if err == nil {
			controller := metav1.GetControllerOfNoCopy(secret)
			hasData = record.Parse(secret.Annotations) != nil || controller != nil && controller.Kind == other.ConfigRef.Kind
		}
	}
	if hasData {
		return newBlockedError(decision.NewInitLockCause(other.Name, r.ClusterName))
	}
	return nil
}

func (r *reconcile) getLiveCluster(ctx context.Context) (snapshot.Cluster, error) {
	object, err := r.dynamic.Resource(kube.Clusters).Namespace(r.namespace).Get(ctx, r.ClusterName, metav1.GetOptions{})
	if err != nil {
		return snapshot.Cluster{}, wrapRequestError(err, "get Cluster %s", r.ClusterName)
	}
	var cluster clusterv1.Cluster
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &cluster)
	return snapshot.NewCluster(&cluster), err
}
