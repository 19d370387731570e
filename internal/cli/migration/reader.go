package migration

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

const pageSize = 500

// List returns the objects of a kind that are in scope. They stay unstructured, so that no field is
// dropped and one invalid object cannot fail the whole list.
func List(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, scope Scope) ([]unstructured.Unstructured, error) {
	var objects []unstructured.Unstructured
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind)
		if err := c.List(ctx, page, &client.ListOptions{Namespace: scope.Namespace, LabelSelector: scope.Selector, Limit: pageSize, Continue: next}); err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.GroupKind(), err)
		}
		if objects, next = append(objects, page.Items...), page.GetContinue(); next == "" {
			return objects, nil
		}
	}
}

// memo computes each key's value once, even with concurrent callers.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (V, error))()
}

type objectsByKey = map[client.ObjectKey]*unstructured.Unstructured

type sourceKey struct {
	namespace string
	payload.Source
}

// source is a Secret or ConfigMap. Its Object is nil if it does not exist.
type source struct {
	client.Object
	data map[string][]byte
}

// reader caches the objects that many configs share, so that each is read once.
type reader struct {
	client    client.Client
	namespace string
	kinds     memo[schema.GroupVersionKind, objectsByKey]
	sources   memo[sourceKey, source]
}

// getReferencedObject reads an owner or a control plane as the watcher does: at
// its kind's preferred version, and never of a kind that owner.ValidateKind rejects.
func (r *reader) getReferencedObject(ctx context.Context, kind schema.GroupKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	switch {
	case owner.ValidateKind(kind) != nil:
		return nil, nil //nolint:nilerr // No such object can exist.
	case kind == owner.Machine.GroupKind() || kind == owner.MachinePool.GroupKind():
		return r.getObject(ctx, kind.WithVersion(owner.Machine.Version), key)
	default:
		return r.getObject(ctx, kind.WithVersion(""), key)
	}
}

// getObject returns nil if the object or its kind does not exist. An empty version selects the preferred version.
func (r *reader) getObject(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	objects, err := r.kinds.get(kind, func() (objectsByKey, error) {
		mapping, err := r.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, err
		}
		list, err := List(ctx, r.client, mapping.GroupVersionKind, Scope{Namespace: r.namespace})
		objects := make(objectsByKey, len(list))
		for i := range list {
			objects[client.ObjectKeyFromObject(&list[i])] = &list[i]
		}
		return objects, err
	})
	if meta.IsNoMatchError(err) {
		err = nil
	}
	return objects[key], err
}

func (r *reader) getSource(ctx context.Context, namespace string, name payload.Source) (source, error) {
	return r.sources.get(sourceKey{namespace, name}, func() (source, error) {
		key := client.ObjectKey{Namespace: namespace, Name: name.Name}
		if name.Kind == payload.Secret {
			secret := &corev1.Secret{}
			if err := r.client.Get(ctx, key, secret); err != nil {
				return source{}, client.IgnoreNotFound(err)
			}
			return source{secret, secret.Data}, nil
		}
		configMap := &corev1.ConfigMap{}
		if err := r.client.Get(ctx, key, configMap); err != nil {
			return source{}, client.IgnoreNotFound(err)
		}
		return source{configMap, kube.GetContent(configMap)}, nil
	})
}
