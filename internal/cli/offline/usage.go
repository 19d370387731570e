package offline

import (
	"cmp"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
)

// tier is the part of a node's role that the manifests determine. They do not determine which control
// plane node runs kubeadm init.
type tier int

const (
	unknownTier tier = iota
	controlPlaneTier
	workerTier
)

// usage is one reference through which the manifests create nodes from a config.
type usage struct {
	owner       string
	tier        tier
	version     string
	clusterName string
	// namespace is the Cluster's, which a ClusterClass's template need not share.
	namespace string
	// annotations override those of a template.
	annotations map[string]string
	// patched is set where a ClusterClass may alter the template first.
	patched bool
	// lookupErr is set where a reference that leads to the config is ambiguous.
	lookupErr error
}

func (i *Inventory) addUsage(config *manifest.Object, u usage) {
	if config != nil && HoldsConfig(config) {
		i.usages[config] = append(i.usages[config], u)
	}
}

// addOwner records the config of a single node, a pool or a MachineDeployment. Like the renderer, it
// identifies owners by their fields, so it supports other providers' kinds.
func (i *Inventory) addOwner(owner *manifest.Object) {
	config, err := i.resolveReference(owner, owner.Child("spec.bootstrap.configRef", "spec.template.spec.bootstrap.configRef"))
	if config == nil {
		return
	}
	u := usage{
		owner:       owner.String(),
		tier:        workerTier,
		version:     owner.Text("spec.version", "spec.template.spec.version"),
		clusterName: getClusterName(owner),
		namespace:   owner.Namespace,
		lookupErr:   err,
	}
	if owner.Kind == "Machine" && hasControlPlaneLabel(owner) {
		u.tier = controlPlaneTier
	}
	if config.Kind == KindTemplate {
		u.annotations = owner.TextMap("spec.template.metadata.annotations")
	}
	i.addUsage(config, u)
}

func hasControlPlaneLabel(object *manifest.Object) bool {
	_, found := object.Child("metadata.labels")[clusterv1.MachineControlPlaneLabel]
	return found
}

func (i *Inventory) addControlPlane(cluster *manifest.Object) {
	if controlPlane, err := i.resolveReference(cluster, cluster.Child("spec.controlPlaneRef")); controlPlane != nil {
		i.addUsage(controlPlane, usage{
			owner:       cluster.String(),
			tier:        controlPlaneTier,
			version:     controlPlane.Text("spec.version"),
			clusterName: cluster.Name,
			namespace:   cluster.Namespace,
			lookupErr:   err,
		})
	}
}

// addTopology records the templates that a Cluster takes from its ClusterClass.
func (i *Inventory) addTopology(cluster *manifest.Object) {
	topology := cluster.Child("spec.topology")
	namespace := cmp.Or(topology.Text("classRef.namespace", "classNamespace"), cluster.Namespace)
	class, classErr := i.find(clusterClassKind, namespace, topology.Text("classRef.name", "class"))
	if topology == nil || class == nil {
		return
	}
	add := func(ref manifest.Fields, owner string, tier tier, annotations map[string]string) {
		template, err := i.resolveReference(class, ref)
		i.addUsage(template, usage{
			owner:       cluster.String() + owner,
			tier:        tier,
			version:     topology.Text("version"),
			clusterName: cluster.Name,
			namespace:   cluster.Namespace,
			annotations: annotations,
			patched:     mayPatch(class, ref.Text("kind")),
			lookupErr:   cmp.Or(classErr, err),
		})
	}
	controlPlane := class.Child("spec.controlPlane")
	add(controlPlane.Child("templateRef", "ref"), "", controlPlaneTier, getTopologyAnnotations(controlPlane, topology.Child("controlPlane")))

	for _, list := range []string{"machineDeployments", "machinePools"} {
		classes := map[string]manifest.Fields{}
		for _, workerClass := range class.Items("spec.workers." + list) {
			classes[workerClass.Text("class")] = workerClass
		}
		for _, workers := range topology.Items("workers." + list) {
			workerClass := classes[workers.Text("class")]
			var annotations map[string]string // A pool's annotations do not propagate to its config.
			if list == "machineDeployments" {
				annotations = getTopologyAnnotations(workerClass, workers)
			}
			add(workerClass.Child("bootstrap.templateRef", "template.bootstrap.ref"), " "+workers.Text("name"), workerTier, annotations)
		}
	}
}

func getTopologyAnnotations(class, topology manifest.Fields) map[string]string {
	return mergeAnnotations(class.TextMap("metadata.annotations", "template.metadata.annotations"), topology.TextMap("metadata.annotations"))
}

// mergeAnnotations merges the annotations with bootstream's prefix. Those in top take precedence.
func mergeAnnotations(base, top map[string]string) map[string]string {
	merged := map[string]string{}
	for _, annotations := range []map[string]string{base, top} {
		for key, value := range annotations {
			if strings.HasPrefix(key, annotation.Prefix) {
				merged[key] = value
			}
		}
	}
	return merged
}

func mayPatch(class *manifest.Object, kind string) bool {
	selectsKind := func(definition manifest.Fields) bool { return definition.Text("selector.kind") == kind }
	return slices.ContainsFunc(class.Items("spec.patches"), func(patch manifest.Fields) bool {
		return patch["external"] != nil || slices.ContainsFunc(patch.Items("definitions"), selectsKind)
	})
}
