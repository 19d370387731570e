// Package crdmigration migrates the stored objects of bootstream's two CRDs. The secret-writer's process runs it.
package crdmigration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/crdmigrator"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

var (
	migratedCRDs    = []string{"kubeadmconfigs." + bootstrapv1.GroupVersion.Group, "kubeadmconfigtemplates." + bootstrapv1.GroupVersion.Group}
	migrationPhases = []crdmigrator.Phase{crdmigrator.StorageVersionMigrationPhase, crdmigrator.CleanupManagedFieldsPhase}

	errUpstreamHoldsLease = errors.New("the kubeadm bootstrap provider is running, and does that itself")
)

// Migration rewrites configs and templates in their CRD's storage version, and drops managed fields of
// versions that are no longer served, so that a later release can remove those versions. It runs once
// for each generation of a CRD. Any number of writers may run it concurrently.
type Migration struct {
	config             *rest.Config
	upstreamNamespaces []string
	skippedPhases      []crdmigrator.Phase
	metadata           metadata.Interface
	leases             *kube.LeaseClient
}

// New returns a Migration that omits the phases in skippedPhases. The migration waits while upstream
// holds its Lease in one of upstreamNamespaces.
func New(config *rest.Config, upstreamNamespaces, skippedPhases []string) (*Migration, error) {
	m := &Migration{config: config, upstreamNamespaces: upstreamNamespaces}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(skippedPhases))) {
		phase := crdmigrator.Phase(name)
		if !slices.Contains(migrationPhases, phase) {
			return nil, fmt.Errorf("--skip-crd-migration-phases: %q is none of %s", name, migrationPhases)
		}
		m.skippedPhases = append(m.skippedPhases, phase)
	}
	var metadataErr, leasesErr error
	m.metadata, metadataErr = metadata.NewForConfig(config)
	m.leases, leasesErr = kube.NewLeaseClient(config, 30*time.Second)
	return m, errors.Join(metadataErr, leasesErr)
}

// Run migrates each new CRD generation until ctx is canceled. Errors are only logged, because they
// must not block bootstrap data generation.
func (m *Migration) Run(ctx context.Context) {
	if len(m.skippedPhases) == len(migrationPhases) {
		return
	}
	var workers sync.WaitGroup
	for _, name := range migratedCRDs {
		workers.Go(func() { m.runCRDWorker(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("CRD", name)), name) })
	}
	workers.Wait()
}

// runCRDWorker watches the metadata of one CRD, runs a pending migration, and retries failures with backoff.
func (m *Migration) runCRDWorker(ctx context.Context, name string) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, 5*time.Minute))
	context.AfterFunc(ctx, queue.ShutDown)
	store, err := m.startInformer(ctx, name, func() { queue.Add(name) }, stop)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot follow the CRD")
		return
	}

	getMigrator := sync.OnceValues(func() (reconcile.Reconciler, error) { return m.newMigrator(ctx) })
	for _, shutdown := queue.Get(); !shutdown; _, shutdown = queue.Get() {
		if !slices.ContainsFunc(store.List(), needsMigration) {
			queue.Forget(name)
		} else if err := m.migrateCRD(ctx, name, getMigrator); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Info("Will migrate the CRD's objects later", "reason", err)
			queue.AddRateLimited(name)
		}
		queue.Done(name)
	}
}

func (m *Migration) startInformer(ctx context.Context, name string, onChange, onForbidden func()) (cache.Store, error) {
	informer := metadatainformer.NewFilteredMetadataInformer(m.metadata, kube.CRDs, "", 0, nil, kube.Named(name)).Informer()
	_, handlerErr := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { onChange() }, UpdateFunc: func(_, _ any) { onChange() },
	})
	if err := errors.Join(handlerErr, informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if !apierrors.IsForbidden(err) {
			cache.DefaultWatchErrorHandler(ctx, r, err)
			return
		}
		klog.FromContext(ctx).Info("May not list and watch the CRD, so will not migrate its objects until the next start")
		onForbidden()
	})); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	return informer.GetStore(), nil
}

func needsMigration(object any) bool {
	crd, ok := object.(metav1.Object)
	return ok && crd.GetAnnotations()[clusterv1.CRDMigrationObservedGenerationAnnotation] != strconv.FormatInt(crd.GetGeneration(), 10)
}

func (m *Migration) migrateCRD(ctx context.Context, name string, getMigrator func() (reconcile.Reconciler, error)) error {
	for _, namespace := range m.upstreamNamespaces {
		switch held, err := m.leases.FindHeldUpstreamLease(ctx, namespace); {
		case held != nil:
			return errUpstreamHoldsLease
		case apierrors.IsForbidden(err) && m.leases.IsUpstreamLeaseDenied(ctx, namespace):
		case err != nil:
			return err
		}
	}
	reconciler, err := getMigrator()
	if err == nil {
		_, err = reconciler.Reconcile(ctx, reconcile.Request{Name: name})
	}
	return err
}

// newMigrator returns Cluster API's migrator with an uncached client. Its setup requires a manager,
// which is never started because it would watch every CRD.
func (m *Migration) newMigrator(ctx context.Context) (reconcile.Reconciler, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(apiextensionsv1.AddToScheme(scheme), bootstrapv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	uncachedClient, clientErr := client.New(m.config, client.Options{Scheme: scheme})
	unstartedManager, managerErr := manager.New(m.config, manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}})
	if err := errors.Join(clientErr, managerErr); err != nil {
		return nil, err
	}
	crdMigrator := &crdmigrator.CRDMigrator{
		Client: uncachedClient, APIReader: uncachedClient, SkipCRDMigrationPhases: m.skippedPhases,
		Config: map[client.Object]crdmigrator.ByObjectConfig{
			// Status writes bypass the admission webhooks, so no webhook can reject an old config.
			&bootstrapv1.KubeadmConfig{}:         {UseStatusForStorageVersionMigration: true},
			&bootstrapv1.KubeadmConfigTemplate{}: {},
		},
	}
	return crdMigrator, crdMigrator.SetupWithManager(ctx, unstartedManager, controller.Options{SkipNameValidation: new(true)})
}
