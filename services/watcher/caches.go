package watcher

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
	"github.com/bootstream/bootstream/services/watcher/internal/informer"
)

const kindCluster events.Kind = "Cluster"

// caches are the stores of the kinds that are always watched. Owners and control planes are in
// leaderSession.kinds.
type caches struct {
	configs    *store[cachedConfig]
	clusters   *store[cachedCluster]
	secrets    *store[*cachedSecret]
	configMaps *store[cachedConfigMap]
}

func newCaches(session *leaderSession) (caches, error) {
	var c caches
	configs, configsErr := session.newTypedSource(kube.Configs, &configObject{}, session.getLabelSelector())
	clusters, clustersErr := session.newTypedSource(kube.Clusters, &clusterv1.Cluster{}, "")
	client, err := metadata.NewForConfig(session.config)
	if err := errors.Join(configsErr, clustersErr, err); err != nil {
		return c, err
	}
	// Secrets and ConfigMaps are watched without their content.
	newMetadataSource := func(resource schema.GroupVersionResource) informer.Source {
		return informer.NewSource(client.Resource(resource).Namespace(session.options.Namespace), &metav1.PartialObjectMetadata{})
	}

	var errs [4]error
	c.configs, errs[0] = newStore(session, storeSpec[*configObject, cachedConfig]{
		kind: events.KindConfig, source: configs, compact: compactConfig,
		getGroup:      getConfigGroup,
		getTrackedRef: func(e *entry[cachedConfig]) events.Ref { return c.configs.newRef(e.namespace, e.name) },
	})
	c.clusters, errs[1] = newStore(session, storeSpec[*clusterv1.Cluster, cachedCluster]{
		kind: kindCluster, source: clusters, compact: compactCluster, isEqual: isEqual[cachedCluster],
	})
	c.secrets, errs[2] = newStore(session, storeSpec[*metav1.PartialObjectMetadata, *cachedSecret]{
		kind: events.KindSecret, source: newMetadataSource(kube.Secrets), compact: compactSecret, getGroup: getSecretGroup,
	})
	c.configMaps, errs[3] = newStore(session, storeSpec[*metav1.PartialObjectMetadata, cachedConfigMap]{
		kind: events.KindConfigMap, source: newMetadataSource(kube.ConfigMaps), compact: compactConfigMap,
		getTrackedRef: func(e *entry[cachedConfigMap]) events.Ref {
			if name, ok := initlock.ClusterOf(e.name); ok {
				return events.Ref{Kind: events.KindInitLock, Namespace: e.namespace, Name: name}
			}
			return events.Ref{}
		},
	})
	return c, errors.Join(errs[:]...)
}

func (session *leaderSession) getLabelSelector() string {
	if session.options.WatchFilter == "" {
		return ""
	}
	return clusterv1.WatchLabel + "=" + session.options.WatchFilter
}

func (session *leaderSession) newTypedSource(resource schema.GroupVersionResource, example runtime.Object, labelSelector string) (informer.Source, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(bootstrapv1.GroupVersion.WithKind("KubeadmConfig"), &configObject{})
	scheme.AddKnownTypeWithName(bootstrapv1.GroupVersion.WithKind("KubeadmConfigList"), &configList{})
	scheme.AddKnownTypes(clusterv1.GroupVersion, &clusterv1.Cluster{}, &clusterv1.ClusterList{})
	metav1.AddToGroupVersion(scheme, resource.GroupVersion())

	config := rest.CopyConfig(session.config)
	config.APIPath = "/apis"
	config.GroupVersion = new(resource.GroupVersion())
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return informer.Source{}, err
	}
	listWatch := cache.NewFilteredListWatchFromClient(client, resource.Resource, session.options.Namespace,
		func(options *metav1.ListOptions) { options.LabelSelector = labelSelector })
	return informer.Source{ListerWatcher: listWatch, Example: example, ResyncPeriod: session.options.SyncPeriod}, nil
}

func isEqual[T comparable](a, b T) bool { return a == b }
