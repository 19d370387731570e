package watcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/services/watcher/internal/informer"
)

var (
	errWatchForbidden = errors.New("bootstream may not watch")
	errNotServed      = errors.New("the API server does not serve")
)

// probeWatch checks the watch permission with a watch that matches no object.
func (session *leaderSession) probeWatch(ctx context.Context, resource schema.GroupVersionResource) error {
	options := metav1.ListOptions{}
	kube.Named("-")(&options)
	probe, err := session.dynamicClient.Resource(resource).Namespace(session.options.Namespace).Watch(ctx, options)
	if err == nil {
		probe.Stop()
	}
	return err
}

// resolveResource finds a kind's resource at its preferred version. A kind is reported
// missing only by a catalog fetched after notBefore. On an error, the channel
// is closed when the result may change.
func (session *leaderSession) resolveResource(ctx context.Context, gvk schema.GroupVersionKind, notBefore time.Time) (schema.GroupVersionResource, <-chan struct{}, error) {
	switch gvk {
	case owner.Machine:
		return kube.Machines, nil, nil
	case owner.MachinePool:
		return kube.MachinePools, nil, nil
	}
	catalog := session.kindResolver.getCatalog(ctx, notBefore, session.fetchCatalog)
	resource, err := catalog.findResource(gvk.GroupKind())
	if err == nil {
		return resource, nil, nil
	}
	if session.kindResolver.claimCRDWatch() {
		session.spawn(session.watchCRDs)
	}
	return resource, catalog.expired.Done(), err
}

func (session *leaderSession) fetchCatalog() *kindCatalog {
	config := rest.CopyConfig(session.config)
	// The client takes no context.
	config.Timeout = discoveryTimeout
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return &kindCatalog{err: err}
	}
	return newKindCatalog(client.ServerGroupsAndResources())
}

// watchCRDs expires the catalog whenever a CustomResourceDefinition changes, until the watch fails.
func (session *leaderSession) watchCRDs(ctx context.Context) {
	defer session.kindResolver.setCRDWatchState(crdWatchStopped)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	client, err := metadata.NewForConfigAndClient(session.config, session.httpClient)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot watch CustomResourceDefinitions")
		return
	}
	var crds *informer.Informer
	crds = informer.New(informer.NewSource(client.Resource(kube.CRDs), &metav1.PartialObjectMetadata{}), func(_, _ any) {
		if cache.IsDone(crds) {
			session.kindResolver.recordCRDChange()
		}
	})
	crds.Transform = func(object any) (any, error) {
		if crd, ok := object.(*metav1.PartialObjectMetadata); ok {
			return &metav1.PartialObjectMetadata{Name: crd.Name, ResourceVersion: crd.ResourceVersion}, nil
		}
		return object, nil
	}
	crds.OnError = func(ctx context.Context, _ *cache.Reflector, err error) {
		klog.FromContext(ctx).V(2).Info("Cannot watch CustomResourceDefinitions, so polling discovery for missing kinds", "period", pollingCatalogTTL, "reason", err)
		stop()
	}
	go crds.Run(ctx)
	if cache.WaitFor(ctx, "", crds) {
		session.kindResolver.setCRDWatchState(crdWatchSynced)
	}
	<-ctx.Done()
}

// describeWatchError converts a watch error to the message of a condition.
func describeWatchError(resource schema.GroupVersionResource, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w %s: give it the RBAC rule {apiGroups: [%s], resources: [%s], verbs: [list, watch]}",
			errWatchForbidden, resource.GroupResource(), resource.Group, resource.Resource)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w %s at %s: install its CustomResourceDefinition", errNotServed, resource.GroupResource(), resource.Version)
	default:
		return kube.Failed(err, "watch %s", resource.GroupResource())
	}
}
