// Package inventory reads KubeadmConfigs, with their owners and the records on their data Secrets, for
// the CLI commands. It needs only the Kubernetes API, and the number of list requests does not depend
// on the number of configs.
package inventory

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
)

// NewClient returns a client for the kinds that the commands work with.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), bootstrapv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// ConfigInfo is one config with its owner and its data Secret's record.
type ConfigInfo struct {
	Config *bootstrapv1.KubeadmConfig
	// Owner is nil if the config has none, or it does not exist.
	Owner *owner.Owner
	// Record is nil if the config has no data Secret, or has one that upstream created.
	Record *record.Record
}

// IsActivePool reports whether a pool boots from the config.
func (m ConfigInfo) IsActivePool() bool {
	return m.Owner != nil && m.Owner.Pool && m.Owner.Uses(m.Config.Name)
}

// HasName reports whether the config or its owner has the name.
func (m ConfigInfo) HasName(name string) bool {
	return m.Config.Name == name || m.Owner != nil && m.Owner.Name == name
}

// Load reads the configs of a namespace, or of all if it is empty.
func Load(ctx context.Context, c client.Reader, namespace string) ([]ConfigInfo, error) {
	var (
		configs bootstrapv1.KubeadmConfigList
		records map[client.ObjectKey]*record.Record
	)
	group, listing := errgroup.WithContext(ctx)
	group.Go(func() error { return c.List(listing, &configs, client.InNamespace(namespace)) })
	group.Go(func() (err error) {
		records, err = ListRecords(listing, c, namespace)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	infos := make([]ConfigInfo, len(configs.Items))
	owners := map[schema.GroupVersionKind]map[client.ObjectKey]*owner.Owner{}
	for i := range configs.Items {
		config := &configs.Items[i]
		infos[i] = ConfigInfo{Config: config, Record: records[client.ObjectKeyFromObject(config)]}
		ref, owned := owner.FindReference(config.OwnerReferences)
		if !owned || owner.ValidateKind(ref.Kind.GroupKind()) != nil {
			continue
		}
		if owners[ref.Kind] == nil {
			var err error
			if owners[ref.Kind], err = ListOwners(ctx, c, namespace, ref.Kind); err != nil {
				return nil, fmt.Errorf("listing the owners of kind %s: %w", ref.Kind.GroupKind(), err)
			}
		}
		infos[i].Owner = owners[ref.Kind][client.ObjectKey{Namespace: config.Namespace, Name: ref.Name}]
	}
	return infos, nil
}

// ListRecords returns the record of each data Secret that has one. It reads no Secret's content.
func ListRecords(ctx context.Context, c client.Reader, namespace string) (map[client.ObjectKey]*record.Record, error) {
	secrets := &metav1.PartialObjectMetadataList{}
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := c.List(ctx, secrets, client.InNamespace(namespace), client.HasLabels{clusterv1.ClusterNameLabel}); err != nil {
		return nil, err
	}
	records := map[client.ObjectKey]*record.Record{}
	for i := range secrets.Items {
		if rec := record.Parse(secrets.Items[i].Annotations); rec != nil {
			records[client.ObjectKeyFromObject(&secrets.Items[i])] = rec
		}
	}
	return records, nil
}

// ListOwners lists the objects of a kind that implements the owner contract. It returns none if the
// kind is not installed.
func ListOwners(ctx context.Context, c client.Reader, namespace string, kind schema.GroupVersionKind) (map[client.ObjectKey]*owner.Owner, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	err := c.List(ctx, list, client.InNamespace(namespace))
	if meta.IsNoMatchError(err) {
		err = nil
	}
	owners := make(map[client.ObjectKey]*owner.Owner, len(list.Items))
	for i := range list.Items {
		owners[client.ObjectKeyFromObject(&list.Items[i])] = new(owner.Read(&list.Items[i]))
	}
	return owners, err
}
