package secretwriter

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// generateCertificates creates the cluster's missing certificate Secrets. It runs under the init lock,
// and only if the Cluster has no control plane provider.
func (r *configReconcile) generateCertificates(ctx context.Context) error {
	spec, _ := r.plan.Init.GenerateFor.Parse()
	for _, certificate := range payload.Certificates(payload.Init, spec) {
		if certificate.External {
			continue
		}
		if err := r.generateIfMissing(ctx, certificate); err != nil {
			return err
		}
	}
	return nil
}

func (r *configReconcile) generateIfMissing(ctx context.Context, certificate *secret.Certificate) error {
	name := secret.Name(r.ClusterName, certificate.Purpose)
	_, err := r.metadata.Resource(kube.Secrets).Namespace(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return wrapRequestError(err, "get Secret %s", name)
	}
	if err := certificate.Generate(); err != nil {
		return fmt.Errorf("generating Secret %s: %w", name, err)
	}
	generated := certificate.AsSecret(types.NamespacedName{Namespace: r.namespace, Name: r.ClusterName}, r.newControllerReference())
	// If the config were the only owner, deleting the first Machine would garbage-collect the cluster's CAs.
	generated.OwnerReferences = append(generated.OwnerReferences, r.newClusterReference(r.plan.Init))
	if generated, err = r.core.Secrets(r.namespace).Create(ctx, generated, metav1.CreateOptions{}); err != nil {
		return wrapRequestError(err, "create Secret %s", name)
	}
	r.recordWrite(events.CertificatesGenerated, events.KindSecret, name, generated.ResourceVersion)
	return nil
}
