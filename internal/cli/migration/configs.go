// Package migration holds the code that `bootstream diff` and `bootstream handback` share. It builds
// each config's snapshot from the Kubernetes API alone, and defines the findings that both commands
// report.
package migration

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// concurrency bounds the requests in flight.
const concurrency = 16

// ConfigKind is the kind that ForEachConfig lists.
var ConfigKind = bootstrapv1.GroupVersion.WithKind("KubeadmConfig")

// Scope selects configs. The zero value selects all of them.
type Scope struct {
	Namespace string
	Selector  labels.Selector
	// UpstreamNamespaces is the services' --upstream-namespace.
	UpstreamNamespaces []string
}

// ConfigInfo is one config with its related objects. Its snapshot has the config, the owner, the
// Cluster and the data Secret; each object is nil if it does not exist.
type ConfigInfo struct {
	*snapshot.Snapshot
	ConfigObject, OwnerObject *unstructured.Unstructured
	ClusterObject             *clusterv1.Cluster
	Secret                    *corev1.Secret

	reader *reader
}

// ForEachConfig calls visit for each config in scope, several at a time, and returns
// the results by namespace and name. No data Secret is kept beyond its visit.
func ForEachConfig[T any](ctx context.Context, c client.Client, scope Scope, visit func(context.Context, *ConfigInfo) (T, error)) ([]T, error) {
	configs, err := List(ctx, c, ConfigKind, scope)
	if err != nil {
		return nil, err
	}
	r, results := &reader{client: c, namespace: scope.Namespace}, make([]T, len(configs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := range configs {
		group.Go(func() error {
			m := &ConfigInfo{ConfigObject: &configs[i], reader: r}
			err := m.read(ctx)
			if err == nil {
				results[i], err = visit(ctx, m)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", m.Ref(), err)
			}
			return nil
		})
	}
	return results, group.Wait()
}

// Ref names the config.
func (m *ConfigInfo) Ref() Ref { return RefTo(ConfigKind.Kind, m.ConfigObject) }

// Data returns the bootstrap data in the Secret with the config's name.
func (m *ConfigInfo) Data() []byte {
	if m.Secret == nil {
		return nil
	}
	return m.Secret.Data[kube.DataKey]
}

// InUse reports whether the config has an owner that boots from it, and a Cluster.
func (m *ConfigInfo) InUse() bool {
	o := m.Owner
	return m.Cluster != nil && !m.Config.Deleting && !o.Deleting && o.Uses(m.Config.Name) &&
		(o.Pool || o.DataSecretName == "" || o.DataSecretName == m.Config.Name)
}

// MayYetJoin reports whether a node may still boot from the config's data.
func (m *ConfigInfo) MayYetJoin() bool { return m.InUse() && !m.Owner.Joined }

// SpecAt returns the spec that an object has at a path.
func SpecAt(object *unstructured.Unstructured, path ...string) snapshot.Spec {
	spec, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	encoded, _ := json.Marshal(spec) //nolint:errchkjson // It was decoded from JSON.
	return snapshot.Spec(encoded)
}

func (m *ConfigInfo) read(ctx context.Context) error {
	var config struct {
		Metadata metav1.ObjectMeta               `json:"metadata"`
		Status   bootstrapv1.KubeadmConfigStatus `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(m.ConfigObject.Object, &config); err != nil {
		return err
	}
	m.Snapshot = &snapshot.Snapshot{Time: time.Now(), Config: snapshot.NewConfig(&config.Metadata, SpecAt(m.ConfigObject, "spec"), config.Status)}
	ref, owned := owner.FindReference(config.Metadata.OwnerReferences)
	if !owned {
		return nil
	}
	var err error
	if m.OwnerObject, err = m.reader.getReferencedObject(ctx, ref.Kind.GroupKind(), m.key(ref.Name)); m.OwnerObject == nil {
		return err
	}
	m.Owner = new(owner.Read(m.OwnerObject))
	if err := m.readCluster(ctx); err != nil {
		return err
	}
	return m.readSecret(ctx)
}

func (m *ConfigInfo) readCluster(ctx context.Context) error {
	object, err := m.reader.getObject(ctx, clusterv1.GroupVersion.WithKind("Cluster"), m.key(m.Owner.ClusterName))
	if object == nil {
		return err
	}
	m.ClusterObject = &clusterv1.Cluster{}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, m.ClusterObject)
	m.Cluster = new(snapshot.NewCluster(m.ClusterObject))
	return err
}

func (m *ConfigInfo) readSecret(ctx context.Context) error {
	secret := &corev1.Secret{}
	if err := m.reader.client.Get(ctx, m.key(m.Config.Name), secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	m.Secret, m.DataSecret = secret, &snapshot.DataSecret{
		Version: snapshot.GetVersion(secret), ClusterName: secret.Labels[clusterv1.ClusterNameLabel],
		Controller: snapshot.GetController(secret), Record: record.Parse(secret.Annotations),
	}
	return nil
}

func (m *ConfigInfo) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: m.Config.Namespace, Name: name}
}
