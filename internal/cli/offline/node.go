package offline

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/payload"
)

// Defaults supply the values that the manifests do not specify. Each may be empty.
type Defaults struct {
	// Role also chooses between init and join for a control plane.
	Role              payload.Role
	KubernetesVersion string
	ClusterName       string
	// Endpoint is host:port.
	Endpoint string
}

// Node is a config with its owner, role and Cluster for one usage.
type Node struct {
	Config *Config
	// Owner names the object that makes nodes from Config. It is empty where the manifests have none.
	Owner             string
	Role              payload.Role
	KubernetesVersion string
	Cluster           payload.Cluster
	// Annotations are bootstream's annotations that propagate to the node's KubeadmConfig.
	Annotations map[string]string
	// Unpatched is set where a ClusterClass has patches, which are not applied here.
	Unpatched bool

	namespace string
	// lookupErr is an ambiguous reference, which makes Render fail.
	lookupErr error
}

// Nodes returns one Node for each usage of config that gives a different payload, and at least one.
func (i *Inventory) Nodes(config *Config, defaults Defaults) []Node {
	return i.ListDistinctNodes(config, defaults, func(Node) string { return "" })
}

// ListDistinctNodes is Nodes, but also keeps usages apart for which getKey returns different values.
func (i *Inventory) ListDistinctNodes(config *Config, defaults Defaults, getKey func(Node) string) []Node {
	uses := i.usages[config.Object]
	if len(uses) == 0 {
		uses = []usage{i.inferUsage(config)}
	}
	var nodes []Node
	// The keys are hashed, since annotations can be large.
	seen := sets.New[[sha256.Size]byte]()
	for _, u := range uses {
		node := i.buildNode(config, u, defaults)
		inputs := fmt.Appendf(nil, "%q", []any{node.Role, node.KubernetesVersion, node.Cluster, node.Annotations, node.namespace, node.lookupErr, getKey(node)})
		if key := sha256.Sum256(inputs); !seen.Has(key) {
			seen.Insert(key)
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// inferUsage returns the usage of a config that no object refers to.
func (i *Inventory) inferUsage(config *Config) usage {
	u := usage{clusterName: getClusterName(config.Object), namespace: config.Namespace, version: config.Text("spec.version")}
	if config.IsControlPlane() || hasControlPlaneLabel(config.Object) {
		u.tier = controlPlaneTier
	}
	if u.clusterName == "" && len(i.clusters) == 1 {
		// With one Cluster the lookup cannot be ambiguous.
		if cluster, _ := i.find(clusterKind, config.Namespace, i.clusters[0].Name); cluster != nil {
			u.clusterName = cluster.Name
		}
	}
	return u
}

func (i *Inventory) buildNode(config *Config, u usage, defaults Defaults) Node {
	namespace := cmp.Or(u.namespace, config.Namespace)
	clusterObject, clusterErr := i.find(clusterKind, namespace, u.clusterName)
	cluster, partsErr := i.describeCluster(clusterObject)
	cluster.Name = cmp.Or(omitUnsubstituted(u.clusterName), defaults.ClusterName, placeholderClusterName)
	cluster.Endpoint = cmp.Or(cluster.Endpoint, defaults.Endpoint, placeholderEndpoint)
	version := cmp.Or(omitUnsubstituted(u.version), defaults.KubernetesVersion, cluster.ControlPlaneVersion, placeholderVersion)
	cluster.ControlPlaneVersion = cmp.Or(cluster.ControlPlaneVersion, version)

	return Node{
		Config:            config,
		Owner:             u.owner,
		Role:              selectRole(config, u.tier, defaults.Role),
		KubernetesVersion: version,
		Cluster:           cluster,
		Annotations:       mergeAnnotations(config.Metadata.Annotations, u.annotations),
		Unpatched:         u.patched,
		namespace:         namespace,
		lookupErr:         cmp.Or(u.lookupErr, clusterErr, partsErr),
	}
}

func (i *Inventory) describeCluster(cluster *manifest.Object) (payload.Cluster, error) {
	if cluster == nil {
		return payload.Cluster{}, nil
	}
	described := payload.Cluster{
		ServiceDomain:       cluster.Text("spec.clusterNetwork.serviceDomain"),
		ServiceSubnet:       strings.Join(cluster.TextList("spec.clusterNetwork.services.cidrBlocks"), ","),
		PodSubnet:           strings.Join(cluster.TextList("spec.clusterNetwork.pods.cidrBlocks"), ","),
		ControlPlaneVersion: omitUnsubstituted(cluster.Text("spec.topology.version")),
		Endpoint:            getEndpoint(cluster),
	}
	controlPlane, controlPlaneErr := i.resolveReference(cluster, cluster.Child("spec.controlPlaneRef"))
	if controlPlane != nil {
		described.ControlPlaneVersion = cmp.Or(omitUnsubstituted(controlPlane.Text("spec.version")), described.ControlPlaneVersion)
	}
	// Cluster API copies the endpoint from the infrastructure cluster.
	infrastructure, infrastructureErr := i.resolveReference(cluster, cluster.Child("spec.infrastructureRef"))
	if infrastructure != nil {
		described.Endpoint = cmp.Or(described.Endpoint, getEndpoint(infrastructure))
	}
	return described, cmp.Or(controlPlaneErr, infrastructureErr)
}

func getEndpoint(object *manifest.Object) string {
	host, port := omitUnsubstituted(object.Text("spec.controlPlaneEndpoint.host")), omitUnsubstituted(object.Text("spec.controlPlaneEndpoint.port"))
	if host == "" || port == "" || port == "0" {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// omitUnsubstituted returns value, or "" if it contains an unsubstituted clusterctl variable.
func omitUnsubstituted(value string) string {
	if strings.Contains(value, "${") {
		return ""
	}
	return value
}

// selectRole returns the requested role if the manifests allow it, and otherwise infers the role from the spec.
func selectRole(config *Config, known tier, requested payload.Role) payload.Role {
	spec := config.Spec
	onlyJoins := spec.JoinConfiguration.IsDefined() && !spec.InitConfiguration.IsDefined()
	switch {
	case known == workerTier:
		return payload.WorkerJoin
	case requested != "" && (known == unknownTier || requested != payload.WorkerJoin):
		return requested
	case config.IsControlPlane():
		return payload.Init
	case onlyJoins && (known == controlPlaneTier || spec.JoinConfiguration.ControlPlane != nil):
		return payload.ControlPlaneJoin
	case known == controlPlaneTier:
		return payload.Init
	case config.Kind == KindConfig && !onlyJoins && (spec.InitConfiguration.IsDefined() || spec.ClusterConfiguration.IsDefined()):
		return payload.Init
	default:
		return payload.WorkerJoin
	}
}
