package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/inventory"
	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
)

// parallelRequests bounds each fan-out.
const parallelRequests = 16

var configKind = bootstrapv1.GroupVersion.WithKind("KubeadmConfig")

// Selection selects configs. Its zero value selects all of them.
type Selection struct {
	Namespace string
	Labels    labels.Selector
	Name      inventory.Name
}

// Reader reads the Status of a Selection.
type Reader struct {
	Selection
	client client.WithWatch
	rest   rest.Interface
}

// NewReader returns a Reader for the management cluster at config.
func NewReader(config *rest.Config, selection Selection) (*Reader, error) {
	if selection.Labels == nil {
		selection.Labels = labels.Everything()
	}
	c, err := inventory.NewClient(config)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	return &Reader{Selection: selection, client: c, rest: core.RESTClient()}, err
}

// readOperation holds the state of one call of Read.
type readOperation struct {
	*Reader
	configInfos []*configInfo
	records     map[client.ObjectKey]*record.Record
	locks       map[client.ObjectKey]*InitLock

	mu       sync.Mutex
	warnings []string
}

// Read minimizes the API server's main cost, which is encoding whole custom objects. It lists the
// configs as metadata and the Machines as a table, and then reads the conditions of only those configs
// whose nodes have not joined.
func (r *Reader) Read(ctx context.Context) (*Status, error) {
	status, _, err := r.read(ctx)
	return status, err
}

// read also returns the kinds of the configs' owners.
func (r *Reader) read(ctx context.Context) (*Status, []schema.GroupVersionKind, error) {
	in := &readOperation{Reader: r}
	var kinds []schema.GroupVersionKind
	var pausedClusters sets.Set[client.ObjectKey]
	requests, ctx := errgroup.WithContext(ctx)
	requests.Go(func() (err error) {
		pausedClusters, err = r.listPausedClusters(ctx)
		return in.warnIfForbidden(err, "A Cluster's pause is shown only once a provider has reported it, as you may not list Clusters")
	})
	requests.Go(func() (err error) {
		in.records, err = inventory.ListRecords(ctx, r.client, r.Namespace)
		return in.warnIfForbidden(err, "Tokens and roles are not shown, as you may not list Secrets")
	})
	requests.Go(func() error {
		return in.warnIfForbidden(in.readLocks(ctx), "Init locks are not shown, as you may not list ConfigMaps")
	})
	requests.Go(func() (err error) {
		if err := in.readConfigs(ctx); err != nil {
			return err
		}
		if kinds, err = in.readOwners(ctx); err != nil {
			return err
		}
		return in.readConditions(ctx)
	})
	if err := requests.Wait(); err != nil {
		return nil, nil, err
	}
	for _, m := range in.configInfos {
		m.record = in.records[client.ObjectKeyFromObject(m)]
		m.isClusterPaused = pausedClusters.Has(m.getClusterName())
	}
	slices.Sort(in.warnings)
	return &Status{Clusters: groupByCluster(in.configInfos, in.locks, time.Now()), Warnings: slices.Compact(in.warnings), isSelectedByName: r.Name.Name != ""}, kinds, nil
}

// warnIfForbidden converts a permission error to a warning.
func (in *readOperation) warnIfForbidden(err error, warning string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.warnings = append(in.warnings, warning)
	return nil
}

func newMetadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

func (in *readOperation) readConfigs(ctx context.Context) error {
	configs := newMetadataList(configKind)
	if err := in.client.List(ctx, configs, client.InNamespace(in.Namespace), client.MatchingLabelsSelector{Selector: in.Labels}); err != nil {
		return fmt.Errorf("listing KubeadmConfigs: %w", err)
	}
	for i := range configs.Items {
		m := &configInfo{PartialObjectMetadata: &configs.Items[i]}
		m.ref, _ = owner.FindReference(m.OwnerReferences)
		if in.Name.Name == "" || in.Name.IsConfig(m.Name) || in.Name.IsOwner(m.ref.Kind.Kind, m.ref.Name) {
			in.configInfos = append(in.configInfos, m)
		}
	}
	return nil
}

func (in *readOperation) readLocks(ctx context.Context) error {
	var configMaps corev1.ConfigMapList
	err := in.client.List(ctx, &configMaps, client.InNamespace(in.Namespace), client.HasLabels{clusterv1.ClusterNameLabel})
	in.locks = map[client.ObjectKey]*InitLock{}
	for i := range configMaps.Items {
		lock := &configMaps.Items[i]
		cluster, named := initlock.ClusterOf(lock.Name)
		if machine, held := initlock.Holder(lock); named && held {
			in.locks[client.ObjectKey{Namespace: lock.Namespace, Name: cluster}] = &InitLock{Machine: machine, Since: lock.CreationTimestamp.Time}
		}
	}
	return err
}

// readOwners lists each kind in each namespace where it owns a config.
func (in *readOperation) readOwners(ctx context.Context) ([]schema.GroupVersionKind, error) {
	type location struct {
		kind      schema.GroupVersionKind
		namespace string
	}
	owned, kinds := map[location][]*configInfo{}, map[schema.GroupVersionKind]bool{}
	for _, m := range in.configInfos {
		if at := (location{m.ref.Kind, m.Namespace}); m.ref.Name != "" && owner.ValidateKind(at.kind.GroupKind()) == nil {
			owned[at] = append(owned[at], m)
			kinds[at.kind] = true
		}
	}
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallelRequests)
	for at, infos := range owned {
		requests.Go(func() error {
			owners, err := in.listOwners(ctx, at.namespace, at.kind)
			for _, m := range infos {
				m.owner = owners[client.ObjectKey{Namespace: m.Namespace, Name: m.ref.Name}]
			}
			return in.warnIfForbidden(err, "Whether nodes have joined is not shown for the kind "+at.kind.Kind+", as you may not list it")
		})
	}
	return slices.Collect(maps.Keys(kinds)), requests.Wait()
}

func (r *Reader) listOwners(ctx context.Context, namespace string, kind schema.GroupVersionKind) (map[client.ObjectKey]*owner.Owner, error) {
	if kind == owner.Machine {
		if machines, err := r.listMachines(ctx, namespace); !errors.Is(err, errUnexpectedColumns) {
			return machines, err
		}
	}
	return inventory.ListOwners(ctx, r.client, namespace, kind)
}
