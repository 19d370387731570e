package capi

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

var infrastructure = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2"}

func infrastructureCRDs() (crds []*apiextensionsv1.CustomResourceDefinition) {
	for _, kind := range []string{
		"TestCluster", "TestClusterTemplate", "TestMachine", "TestMachineTemplate", "TestMachinePool", "TestMachinePoolTemplate",
	} {
		plural := strings.ToLower(kind) + "s"
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			Name: plural + "." + infrastructure.Group, Labels: map[string]string{clusterv1.GroupVersion.String(): infrastructure.Version},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: infrastructure.Group, Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: infrastructure.Version, Served: true, Storage: true,
					Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
					Schema: &apiextensionsv1.CustomResourceValidation{
						OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
					},
				}},
			},
		})
	}
	return crds
}

// provider is the infrastructure provider of one namespace. Like real ones, it
// does not watch data Secrets.
type provider struct {
	client                  client.Client
	simulatedInfrastructure *simulatedInfrastructure
}

func startProvider(t *testing.T, s *harness.Sandbox, simulatedInfrastructure *simulatedInfrastructure) {
	t.Helper()
	mgr, err := manager.New(s.Management.Admin.Config, manager.Options{
		Scheme:     harness.Scheme,
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{s.Namespace: {}}},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	harness.Must(t, err)
	p := provider{client: s.Client, simulatedInfrastructure: simulatedInfrastructure}
	harness.Must(t, control(mgr, simulatedInfrastructure, &clusterv1.Cluster{}, p.provisionCluster))
	harness.Must(t, control(mgr, simulatedInfrastructure, &clusterv1.Machine{}, p.provisionMachine))
	harness.Must(t, control(mgr, simulatedInfrastructure, &clusterv1.MachinePool{}, p.provisionPool))

	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { harness.Must(t, <-stopped) })
}

// control calls provision on each change to an object of a kind, until it succeeds.
func control[T client.Object](mgr manager.Manager, simulatedInfrastructure *simulatedInfrastructure, kind T, provision func(context.Context, T) error) error {
	return builder.ControllerManagedBy(mgr).For(kind).Complete(reconcile.AsReconciler(mgr.GetClient(), retrying[T]{simulatedInfrastructure, provision}))
}

type retrying[T client.Object] struct {
	simulatedInfrastructure *simulatedInfrastructure
	provision               func(context.Context, T) error
}

func (r retrying[T]) Reconcile(ctx context.Context, object T) (result reconcile.Result, _ error) {
	if !object.GetDeletionTimestamp().IsZero() {
		return result, nil
	}
	if err := r.provision(ctx, object); err != nil {
		r.simulatedInfrastructure.recordError(fmt.Errorf("%s: %w", object.GetName(), err))
		result.RequeueAfter = 250 * time.Millisecond
	}
	return result, nil
}

func (p provider) provisionCluster(ctx context.Context, cluster *clusterv1.Cluster) error {
	if !cluster.Spec.InfrastructureRef.IsDefined() || ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
		return nil
	}
	return p.report(ctx, cluster.Namespace, cluster.Spec.InfrastructureRef,
		fmt.Sprintf(`{"controlPlaneEndpoint": {"host": %q, "port": %d}}`, p.simulatedInfrastructure.endpoint.Host, p.simulatedInfrastructure.endpoint.Port),
		`{"initialization": {"provisioned": true}}`)
}

func (p provider) provisionMachine(ctx context.Context, machine *clusterv1.Machine) error {
	p.simulatedInfrastructure.recordMachine(machine.Name)
	if machine.Spec.Bootstrap.DataSecretName == nil || ptr.Deref(machine.Status.Initialization.InfrastructureProvisioned, false) {
		return nil
	}
	data, err := p.data(ctx, machine.Namespace, &machine.Spec)
	if err != nil {
		return err
	}
	if err := p.simulatedInfrastructure.boot(ctx, machine.Name, machine.Spec.Version, data.Data["value"]); err != nil {
		return err
	}
	return p.report(ctx, machine.Namespace, machine.Spec.InfrastructureRef,
		fmt.Sprintf(`{"providerID": %q}`, providerID(machine.Name)), `{"initialization": {"provisioned": true}}`)
}

// provisionPool replaces a pool's instances whenever its data's checksum changes.
func (p provider) provisionPool(ctx context.Context, pool *clusterv1.MachinePool) error {
	spec := &pool.Spec.Template.Spec
	if spec.Bootstrap.DataSecretName == nil {
		return nil
	}
	data, err := p.data(ctx, pool.Namespace, spec)
	if err != nil {
		return err
	}
	var ids []string
	for i := range int(*pool.Spec.Replicas) {
		name := instanceName(data, i)
		if err := p.simulatedInfrastructure.boot(ctx, name, spec.Version, data.Data["value"]); err != nil {
			return err
		}
		ids = append(ids, fmt.Sprintf("%q", providerID(name)))
	}
	return p.report(ctx, pool.Namespace, spec.InfrastructureRef,
		fmt.Sprintf(`{"providerIDList": [%s]}`, strings.Join(ids, ",")), fmt.Sprintf(`{"ready": true, "replicas": %d}`, len(ids)))
}

func instanceName(data *corev1.Secret, index int) string {
	return strings.ToLower(fmt.Sprintf("instance-%.8s-%d", data.Annotations[annotation.ConfigChecksum], index))
}

func (p provider) data(ctx context.Context, namespace string, spec *clusterv1.MachineSpec) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, p.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: *spec.Bootstrap.DataSecretName}, secret)
}

// report merges JSON into the spec and the status of an infrastructure object.
func (p provider) report(ctx context.Context, namespace string, ref clusterv1.ContractVersionedObjectReference, spec, status string) error {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(infrastructure.WithKind(ref.Kind))
	object.SetNamespace(namespace)
	object.SetName(ref.Name)
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": %s, "status": %s}`, spec, status))
	if err := p.client.Patch(ctx, object, patch); err != nil {
		return err
	}
	return p.client.Status().Patch(ctx, object, patch)
}
