package pipeline_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func createNodeOwner(t *testing.T, s *harness.Sandbox, cluster *harness.Cluster, kind schema.GroupVersionKind) {
	t.Helper()
	createObject(t, s, kind, "{metadata: {name: owner}, spec: {clusterName: "+cluster.Name+", version: v1.34.3}}")
}

func TestInvalidKindDoesNotBlockRealKind(t *testing.T) {
	s := startSandbox(t)
	kind := schema.GroupVersionKind{Group: s.Namespace + ".example.com", Version: "v1", Kind: "NodeGroup"}
	installKind(t, s, kind)
	cluster := s.Cluster(initialized)
	createNodeOwner(t, s, cluster, kind)

	for invalid, expected := range map[schema.GroupVersionKind]string{
		{Version: "v1", Kind: "NodeGroup." + kind.Group}:                        "kind is not valid",
		{Group: "example.com", Version: "v1", Kind: "NodeGroup." + s.Namespace}: "kind is not valid",
		{Version: "v1", Kind: "Machine.cluster.x-k8s.io"}:                       "kind is not valid",
		{Group: kind.Group, Version: "v1", Kind: "a *>"}:                        "kind is not valid",
		{Group: kind.Group, Version: "v1", Kind: strings.Repeat("A", 40_000)}:   "kind is not valid",
		{Group: "..", Version: "v1", Kind: "NodeGroup"}:                         "group",
		{Version: "v1", Kind: "InitLock"}:                                       "custom resource",
		{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease"}:            "custom resource",
	} {
		waitBlocked(t, createConfigControlledBy(cluster, invalid, "owner"), conditions.KindUnreadable, expected)
	}
	createConfigControlledBy(cluster, kind, "owner").WaitReady()
}

func TestInvalidControlPlaneKindIsReported(t *testing.T) {
	s := startSandbox(t, "--feature-gates=MachinePool=false")
	for kind, expected := range map[schema.GroupKind]string{
		{Group: "apps", Kind: "Deployment"}:                        "custom resource",
		{Group: clusterv1.GroupVersion.Group, Kind: "MachinePool"}: "MachinePool=true",
	} {
		cluster := s.Cluster(harness.ClusterOptions{Initialized: true, Edit: func(c *clusterv1.Cluster) {
			c.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: kind.Group, Kind: kind.Kind, Name: "any"}
		}})
		waitBlocked(t, cluster.Worker(withTemplate("{{ .controlPlane.version }}")), conditions.KindUnreadable, expected)
	}
}

func TestReferenceDoesNotChooseTheWatchedVersion(t *testing.T) {
	s := startSandbox(t)
	kind := schema.GroupVersionKind{Group: s.Namespace + ".example.com", Version: "v1", Kind: "Blade"}
	newVersion := func(name string, hasFields bool) apiextensionsv1.CustomResourceDefinitionVersion {
		properties := &apiextensionsv1.JSONSchemaProps{Type: "object"}
		if hasFields {
			properties.XPreserveUnknownFields = new(true)
		}
		return apiextensionsv1.CustomResourceDefinitionVersion{
			Name: name, Served: true, Storage: hasFields, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: properties},
		}
	}
	installCRD(t, s, &apiextensionsv1.CustomResourceDefinition{
		Name: "blades." + kind.Group,
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: "blades"},
			// v1alpha1 prunes the contract's fields.
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{newVersion("v1alpha1", false), newVersion("v1", true)},
		},
	})
	cluster := s.Cluster(initialized)
	createNodeOwner(t, s, cluster, kind)
	for _, version := range []string{"v1alpha1", "v9"} {
		waitBlocked(t, createConfigControlledBy(cluster, kind.GroupKind().WithVersion(version), "absent"), conditions.WaitingForOwner)
	}
	createConfigControlledBy(cluster, kind, "owner").WaitReady()
}

func TestMissingKindsShareOneDiscovery(t *testing.T) {
	// It is not parallel, as each CRD that another test installs causes a discovery.
	s := harness.Shared(t).Sandbox(t)
	proxy := s.ManagementUser.Proxy(t)
	s.ManagementUser = proxy.User
	var discoveryCount atomic.Int32
	proxy.Inject(func(r harness.Request) harness.Fault {
		if r.Resource == "" {
			discoveryCount.Add(1)
		}
		return harness.Fault{}
	})
	cluster := s.Cluster(initialized)
	var (
		kind    schema.GroupVersionKind
		configs []*harness.Node
	)
	for index := range 40 {
		kind = schema.GroupVersionKind{Group: fmt.Sprint(s.Namespace, "-", index, ".example.com"), Version: "v1", Kind: "Blade"}
		configs = append(configs, createConfigControlledBy(cluster, kind, "owner"))
	}
	s.StartBootstream()
	for _, config := range configs {
		waitBlocked(t, config, conditions.KindUnreadable, "CustomResourceDefinition")
	}
	time.Sleep(8 * time.Second)
	if count := discoveryCount.Load(); count > 20 {
		t.Errorf("%d missing kinds caused %d discovery requests, expected at most 20", len(configs), count)
	}
	t.Logf("discovery requests: %d", discoveryCount.Load())

	installKind(t, s, kind)
	createNodeOwner(t, s, cluster, kind)
	configs[len(configs)-1].WaitReady()
}
