package secretwriter

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

// maxSnapshotAge is how long a snapshot, or a live read of its objects, is considered current.
const maxSnapshotAge = 5 * time.Second

var sourceResources = map[events.Kind]schema.GroupVersionResource{
	events.KindSecret:    kube.Secrets,
	events.KindConfigMap: kube.ConfigMaps,
}

func (r *configReconcile) createsSecret() bool {
	return r.plan.Record != nil && !r.plan.Secret.Exists()
}

// verifyBeforeCreate substitutes for the precondition that a create request cannot have. It is called
// immediately before each create, because the writer may have stalled since the previous check.
func (r *configReconcile) verifyBeforeCreate(ctx context.Context) error {
	if !r.requiresLiveRead && r.clock.Since(r.ObservedAt) <= maxSnapshotAge {
		return nil
	}
	return r.verifyVersions(ctx)
}

// verifyVersions returns errStale unless the config and its data Secret still have the plan's versions.
func (r *configReconcile) verifyVersions(ctx context.Context) error {
	start := r.clock.Now()
	name := r.Ref.Name
	if start.Sub(r.verifiedAt) <= maxSnapshotAge {
		return nil
	}
	config, err := r.metadata.Resource(kube.Configs).Namespace(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return wrapRequestError(err, "get KubeadmConfig %s", name)
	}
	secret, err := r.getSecretVersion(ctx, name)
	if err != nil {
		return err
	}
	if snapshot.GetVersion(config) != r.plan.Config || secret != r.plan.Secret {
		return errStale
	}
	if r.createsSecret() {
		err = r.verifySources(ctx)
	}
	if err == nil {
		r.verifiedAt = start
	}
	return err
}

// verifySources keeps a stale event from reverting a pool's data after a data Secret with newer data was deleted.
func (r *configReconcile) verifySources(ctx context.Context) error {
	for input, version := range r.plan.Record.Inputs.Versions {
		kind, name, _ := strings.Cut(input, "/")
		resource, isSource := sourceResources[events.Kind(kind)]
		if !isSource {
			continue
		}
		source, err := r.metadata.Resource(resource).Namespace(r.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return wrapRequestError(err, "get %s %s", kind, name)
		}
		if source.ResourceVersion != version {
			return errStale
		}
	}
	return nil
}

// getSecretVersion reads a Secret's current version, which is zero if it does not exist.
func (r *reconcile) getSecretVersion(ctx context.Context, name string) (snapshot.Version, error) {
	secret, err := r.metadata.Resource(kube.Secrets).Namespace(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return snapshot.Version{}, nil
	} else if err != nil {
		return snapshot.Version{}, wrapRequestError(err, "get Secret %s", name)
	}
	return snapshot.GetVersion(secret), nil
}
