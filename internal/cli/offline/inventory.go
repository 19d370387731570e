package offline

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/manifest"
)

// Inventory is an indexed set of manifests that replaces a cluster's API.
type Inventory struct {
	objects  map[reference][]*manifest.Object
	clusters []*manifest.Object
	usages   map[*manifest.Object][]usage
	// data holds each Secret and ConfigMap once it has been decoded.
	data map[*manifest.Object]map[string][]byte
}

type reference struct {
	kind, namespace, name string
}

// anyNamespace indexes each object a second time, for manifests that name no namespace.
const anyNamespace = "*"

// groupsByKind has the kinds that are looked up by name alone. Operators reuse these kind names in their own groups.
var groupsByKind = map[string]string{
	"Cluster": clusterv1.GroupVersion.Group, "ClusterClass": clusterv1.GroupVersion.Group, "Secret": "", "ConfigMap": "",
}

var (
	clusterKind      = schema.GroupKind{Kind: "Cluster"}
	clusterClassKind = schema.GroupKind{Kind: "ClusterClass"}
)

// NewInventory indexes objects. [manifest.ReadFiles] has already rejected conflicting definitions.
func NewInventory(objects []*manifest.Object) *Inventory {
	inventory := &Inventory{
		objects: map[reference][]*manifest.Object{},
		usages:  map[*manifest.Object][]usage{},
		data:    map[*manifest.Object]map[string][]byte{},
	}
	for _, object := range objects {
		if group, isKnown := groupsByKind[object.Kind]; isKnown && object.Group != group {
			continue
		}
		if object.Kind == "Cluster" {
			inventory.clusters = append(inventory.clusters, object)
		}
		if object.Name == "" {
			continue
		}
		for _, key := range []reference{{object.Kind, object.Namespace, object.Name}, {object.Kind, anyNamespace, object.Name}} {
			inventory.objects[key] = append(inventory.objects[key], object)
		}
	}
	for _, object := range objects {
		inventory.addOwner(object)
	}
	for _, cluster := range inventory.clusters {
		inventory.addControlPlane(cluster)
		inventory.addTopology(cluster)
	}
	return inventory
}

// find returns an object, or nil. An object without a namespace is applied to
// the current one, so it matches any. If several objects match, find returns the
// first together with an error, since the result would depend on the input's order.
// An empty kind.Group matches any group.
func (i *Inventory) find(kind schema.GroupKind, namespace, name string) (*manifest.Object, error) {
	fallback := ""
	if namespace == "" {
		fallback = anyNamespace
	}
	var found *manifest.Object
	for _, candidateNamespace := range []string{namespace, fallback} {
		for _, object := range i.objects[reference{kind.Kind, candidateNamespace, name}] {
			if kind.Group != "" && object.Group != kind.Group {
				continue
			}
			if found != nil {
				return found, fmt.Errorf("the reference to %s %s matches both %s at %s and %s at %s: set the namespace and API group of the referrer",
					kind.Kind, name, found, found.FormatPosition(), object, object.FormatPosition())
			}
			found = object
		}
		if found != nil {
			break
		}
	}
	return found, nil
}

// resolveReference calls find for a reference in the object from.
func (i *Inventory) resolveReference(from *manifest.Object, ref manifest.Fields) (*manifest.Object, error) {
	kind := schema.FromAPIVersionAndKind(ref.Text("apiVersion"), ref.Text("kind")).GroupKind()
	kind.Group = cmp.Or(ref.Text("apiGroup"), kind.Group)
	return i.find(kind, cmp.Or(ref.Text("namespace"), from.Namespace), ref.Text("name"))
}

// getClusterName returns the name of the Cluster that an object belongs to.
func getClusterName(object *manifest.Object) string {
	return cmp.Or(object.Text("spec.clusterName"), object.TextMap("metadata.labels")[clusterv1.ClusterNameLabel])
}
