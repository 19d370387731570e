package offline

import (
	"cmp"

	"github.com/bootstream/bootstream/internal/cli/manifest"
)

// Infrastructure is the infrastructure resource that a node is made from.
type Infrastructure struct {
	Kind string
	// Object is nil if the manifests only refer to it, or if several objects match.
	Object *manifest.Object
}

// infrastructureRefPaths are where owners, control planes, Clusters and ClusterClasses refer to their infrastructure.
var infrastructureRefPaths = []string{
	"spec.infrastructureRef", "spec.template.spec.infrastructureRef",
	"spec.machineTemplate.spec.infrastructureRef", "spec.machineTemplate.infrastructureRef",
	"spec.infrastructure.templateRef", "spec.infrastructure.ref",
}

// GetInfrastructureRef returns the infrastructure that object refers to. Its Kind is empty if there is none.
func (i *Inventory) GetInfrastructureRef(object *manifest.Object) Infrastructure {
	if object == nil {
		return Infrastructure{}
	}
	ref := object.Child(infrastructureRefPaths...)
	return Infrastructure{Kind: ref.Text("kind"), Object: dropIfAmbiguous(i.resolveReference(object, ref))}
}

// FindInfrastructure returns the infrastructure of node's control plane or owner, or else that
// of its Cluster or ClusterClass. owner may be nil. The Kind is empty if the manifests name none.
func (i *Inventory) FindInfrastructure(node Node, owner *manifest.Object) Infrastructure {
	candidates := []*manifest.Object{node.Config.Object, owner}
	if cluster := dropIfAmbiguous(i.find(clusterKind, node.namespace, node.Cluster.Name)); cluster != nil {
		candidates = append(candidates, cluster, dropIfAmbiguous(i.findClusterClass(cluster)))
	}
	for _, candidate := range candidates {
		if found := i.GetInfrastructureRef(candidate); found.Kind != "" {
			return found
		}
	}
	return Infrastructure{}
}

func (i *Inventory) findClusterClass(cluster *manifest.Object) (*manifest.Object, error) {
	topology := cluster.Child("spec.topology")
	namespace := cmp.Or(topology.Text("classRef.namespace", "classNamespace"), cluster.Namespace)
	return i.find(clusterClassKind, namespace, topology.Text("classRef.name", "class"))
}

// dropIfAmbiguous returns the result of a lookup, or nil if that would depend on the input's order.
func dropIfAmbiguous(object *manifest.Object, err error) *manifest.Object {
	if err != nil {
		return nil
	}
	return object
}
