package offline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/payload"
)

// buildObject returns a Cluster API manifest. In its body, @ represents bootstream's annotation prefix.
func buildObject(kind, version, metadata, body string) string {
	apiVersion := "cluster.x-k8s.io/" + version
	switch {
	case strings.HasPrefix(kind, "KubeadmConfig"):
		apiVersion = "bootstrap." + apiVersion
	case strings.HasPrefix(kind, "KubeadmControlPlane"):
		apiVersion = "controlplane." + apiVersion
	case version == "v1":
		apiVersion = version
	}
	return strings.ReplaceAll(fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n", apiVersion, kind, metadata, body), "@", annotation.Prefix)
}

func readInventory(t *testing.T, input string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Read("input", strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func buildNodes(t *testing.T, input string, defaults offline.Defaults) []offline.Node {
	t.Helper()
	objects := readInventory(t, input)
	inventory := offline.NewInventory(objects)
	var all []offline.Node
	for _, object := range objects {
		if offline.HoldsConfig(object) {
			config, fieldErr := offline.Decode(object)
			if fieldErr != nil {
				t.Fatal(fieldErr)
			}
			all = append(all, inventory.Nodes(config, defaults)...)
		}
	}
	return all
}

func buildDeployment(name, version, annotations string) string {
	return buildObject("MachineDeployment", "v1beta2", "name: "+name, "spec: {clusterName: c, template: {metadata: {annotations: {"+annotations+"}}, "+
		"spec: {version: "+version+", bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: t}}}}}")
}

func TestNodesResolveOwnerRoleAndAnnotations(t *testing.T) {
	const (
		configRef    = "bootstrap: {configRef: {kind: KubeadmConfig, name: k}}"
		templateRef  = "{kind: KubeadmConfigTemplate, name: t}"
		planeRef     = "{kind: KubeadmControlPlaneTemplate, name: p}"
		controlPlane = "name: m, labels: {cluster.x-k8s.io/control-plane: ''}"
	)
	config := buildObject("KubeadmConfig", "v1beta2", "name: k", "")
	joining := buildObject("KubeadmConfig", "v1beta1", "name: k", "spec: {joinConfiguration: {caCertPath: /a}}")
	template := buildObject("KubeadmConfigTemplate", "v1beta2", "name: t", "spec: {template: {metadata: {annotations: {@a: template, @b: template}}}}")
	plane := buildObject("KubeadmControlPlane", "v1beta1", "name: p", "spec: {version: v1.31.0, machineTemplate: {metadata: {annotations: {@a: plane}}}}")
	classTemplates := buildObject("KubeadmControlPlaneTemplate", "v1beta2", "name: p", "") + template
	topology := "version: v1.32.0, controlPlane: {metadata: {annotations: {@a: topology}}}, " +
		"workers: {machineDeployments: [{class: w, name: d}], machinePools: [{class: w, name: e, metadata: {annotations: {@a: pool}}}]}"
	fromTopology := []string{"Init v1.32.0 c map[a:topology]", "WorkerJoin v1.32.0 c map[a:class b:template]", "WorkerJoin v1.32.0 c map[a:template b:template]"}

	for name, test := range map[string]struct {
		input    string
		defaults offline.Defaults
		expected []string
	}{
		"a config alone is a worker's, among placeholders": {input: config, expected: []string{"WorkerJoin v1.34.0 placeholder map[]"}},
		"flags fill in what is open": {
			input: config, defaults: offline.Defaults{Role: payload.Init, KubernetesVersion: "v1.30.1", ClusterName: "flag"},
			expected: []string{"Init v1.30.1 flag map[]"},
		},
		"a config that can only init does": {
			input:    buildObject("KubeadmConfig", "v1beta2", "name: k", "spec: {initConfiguration: {skipPhases: [a]}}"),
			expected: []string{"Init v1.34.0 placeholder map[]"},
		},
		"a Machine outranks the flags": {
			input:    config + buildObject("Machine", "v1beta2", "name: m", "spec: {clusterName: c, version: v1.33.0, "+configRef+"}"),
			defaults: offline.Defaults{Role: payload.Init, KubernetesVersion: "v1.30.1", ClusterName: "flag"},
			expected: []string{"WorkerJoin v1.33.0 c map[]"},
		},
		"a control plane Machine with only a join configuration joins": {
			input:    joining + buildObject("Machine", "v1beta1", controlPlane, "spec: {clusterName: c, version: v1.33.0, "+configRef+"}"),
			expected: []string{"ControlPlaneJoin v1.33.0 c map[]"},
		},
		"a pool is never a control plane, and keeps its annotations": {
			input: config + buildObject("MachinePool", "v1beta2", controlPlane,
				"spec: {clusterName: c, template: {metadata: {annotations: {@a: pool}}, spec: {version: v1.33.0, "+configRef+"}}}"),
			expected: []string{"WorkerJoin v1.33.0 c map[]"},
		},
		"an owner in another namespace is not this config's": {
			input: buildObject("KubeadmConfig", "v1beta2", "name: k, namespace: a", "") +
				buildObject("Machine", "v1beta2", "name: m, namespace: b", "spec: {clusterName: c, version: v1.33.0, "+configRef+"}"),
			expected: []string{"WorkerJoin v1.34.0 placeholder map[]"},
		},
		"a template gives one payload for each different use": {
			input:    template + buildDeployment("a", "v1.30.0", "@a: deployment") + buildDeployment("b", "v1.31.0", "") + buildDeployment("c", "v1.31.0", "other: x"),
			expected: []string{"WorkerJoin v1.30.0 c map[a:deployment b:template]", "WorkerJoin v1.31.0 c map[a:template b:template]"},
		},
		"an unfilled version is no version": {
			input: template + buildDeployment("a", "'${VERSION}'", ""), defaults: offline.Defaults{KubernetesVersion: "v1.30.1"},
			expected: []string{"WorkerJoin v1.30.1 c map[a:template b:template]"},
		},
		"a control plane inits": {input: plane, expected: []string{"Init v1.31.0 placeholder map[a:plane]"}},
		"a control plane can be asked to join": {
			input:    plane + buildObject("Cluster", "v1beta2", "name: c", "spec: {controlPlaneRef: {kind: KubeadmControlPlane, name: p}}"),
			defaults: offline.Defaults{Role: payload.ControlPlaneJoin},
			expected: []string{"ControlPlaneJoin v1.31.0 c map[a:plane]"},
		},
		"a v1beta2 topology": {
			input: classTemplates + buildObject("Cluster", "v1beta2", "name: c", "spec: {topology: {classRef: {name: x}, "+topology+"}}") +
				buildObject("ClusterClass", "v1beta2", "name: x", "spec: {controlPlane: {templateRef: "+planeRef+"}, workers: {"+
					"machineDeployments: [&w {class: w, metadata: {annotations: {@a: class}}, bootstrap: {templateRef: "+templateRef+"}}], machinePools: [*w]}}"),
			expected: fromTopology,
		},
		"a v1beta1 topology": {
			input: classTemplates + buildObject("Cluster", "v1beta1", "name: c", "spec: {topology: {class: x, "+topology+"}}") +
				buildObject("ClusterClass", "v1beta1", "name: x", "spec: {controlPlane: {ref: "+planeRef+"}, workers: {"+
					"machineDeployments: [&w {class: w, template: {metadata: {annotations: {@a: class}}, bootstrap: {ref: "+templateRef+"}}}], machinePools: [*w]}}"),
			expected: fromTopology,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var actual []string
			for _, node := range buildNodes(t, test.input, test.defaults) {
				summary := fmt.Sprintf("%s %s %s %v", node.Role, node.KubernetesVersion, node.Cluster.Name, node.Annotations)
				actual = append(actual, strings.ReplaceAll(summary, annotation.Prefix, ""))
			}
			if diff := cmp.Diff(test.expected, actual); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestClusterIsResolvedFromReferencedObjects(t *testing.T) {
	input := buildObject("KubeadmConfigTemplate", "v1beta2", "name: t", "") + buildDeployment("d", "v1.30.0", "") +
		buildObject("HostedControlPlane", "v1beta2", "name: p", "spec: {version: v1.31.0}") +
		buildObject("MetalCluster", "v1beta2", "name: i", "spec: {controlPlaneEndpoint: {host: '2001:db8::1', port: 443}}") +
		buildObject("Cluster", "v1beta2", "name: c", `spec:
  controlPlaneRef: {kind: HostedControlPlane, name: p}
  infrastructureRef: {kind: MetalCluster, name: i}
  clusterNetwork: {serviceDomain: a.test, pods: {cidrBlocks: [10.0.0.0/8, 'fd00::/48']}, services: {cidrBlocks: [172.16.0.0/16]}}`) +
		"---\n{apiVersion: databases.example.com/v1, kind: Cluster, metadata: {name: c}}"
	expected := payload.Cluster{
		Name: "c", Endpoint: "[2001:db8::1]:443", ControlPlaneVersion: "v1.31.0",
		ServiceDomain: "a.test", PodSubnet: "10.0.0.0/8,fd00::/48", ServiceSubnet: "172.16.0.0/16",
	}
	if diff := cmp.Diff(expected, buildNodes(t, input, offline.Defaults{})[0].Cluster); diff != "" {
		t.Error(diff)
	}
}

func TestAnObjectServedAtV1Beta1KeepsItsNewerFields(t *testing.T) {
	stored := `annotations: {cluster.x-k8s.io/conversion-data: '{"spec":{"joinConfiguration":{"timeouts":{"discoverySeconds":7}}}}'}`
	spec := buildNodes(t, buildObject("KubeadmConfig", "v1beta1", stored, "spec: {joinConfiguration: {}}"), offline.Defaults{})[0].Config.Spec
	if seconds := spec.JoinConfiguration.Timeouts.DiscoverySeconds; seconds == nil || *seconds != 7 {
		t.Errorf("got %+v", spec.JoinConfiguration.Timeouts)
	}
}
