package validation

import (
	"fmt"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	upstream "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"
)

// ChangedFields names the fields under path in which two specs differ semantically. It ignores
// upstream's former defaults, nil versus empty, and values that a v1beta1 client cannot preserve.
func ChangedFields(before, after *bootstrapv1.KubeadmConfigSpec, path *field.Path) ([]string, error) {
	if reflect.DeepEqual(before, after) {
		return nil, nil
	}
	a, err := canonicalizeSpec(before)
	if err != nil {
		return nil, err
	}
	b, err := canonicalizeSpec(after)
	if err != nil {
		return nil, err
	}
	return diffTrees(a, b, path), nil
}

// canonicalizeSpec returns a JSON tree that is equal for all semantically equal specs.
func canonicalizeSpec(spec *bootstrapv1.KubeadmConfigSpec) (map[string]any, error) {
	spec, err := roundTripV1Beta1(spec.DeepCopy())
	if err != nil {
		return nil, fmt.Errorf("converting through v1beta1: %w", err)
	}
	upstream.ApplyPreviousKubeadmConfigDefaults(spec)
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return nil, fmt.Errorf("encoding the spec: %w", err)
	}
	pruneEmpty(tree)
	return tree, nil
}

// pruneEmpty removes empty lists and objects, and reports whether node is itself empty.
func pruneEmpty(node any) bool {
	switch node := node.(type) {
	case map[string]any:
		maps.DeleteFunc(node, func(key string, child any) bool {
			// To kubeadm, `taints: []` means none, and absence means its default taint.
			return pruneEmpty(child) && key != "taints"
		})
		return len(node) == 0
	case []any:
		for _, item := range node {
			pruneEmpty(item)
		}
		return len(node) == 0
	}
	return node == nil
}

// diffTrees names the deepest fields in which two JSON trees differ. A list
// that changed its length is named as a whole.
func diffTrees(a, b any, path *field.Path) []string {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	var fields []string
	objectA, _ := a.(map[string]any)
	objectB, _ := b.(map[string]any)
	for _, key := range sets.List(sets.KeySet(objectA).Union(sets.KeySet(objectB))) {
		fields = append(fields, diffTrees(objectA[key], objectB[key], path.Child(key))...)
	}
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	if len(listA) == len(listB) {
		for i := range listA {
			fields = append(fields, diffTrees(listA[i], listB[i], path.Index(i))...)
		}
	}
	if len(fields) == 0 {
		return []string{path.String()}
	}
	return fields
}
