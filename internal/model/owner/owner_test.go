package owner_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bootstream/bootstream/internal/model/owner"
)

func TestRead(t *testing.T) {
	const (
		machine = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Machine\n"
		pool    = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: MachinePool\n"
		other   = "apiVersion: example.com/v1\nkind: Machine\n"
		label   = "metadata: {labels: {cluster.x-k8s.io/control-plane: '', cluster.x-k8s.io/cluster-name: labelled}}\n"
	)
	for name, test := range map[string]struct {
		object   string
		expected owner.Owner
	}{
		"a Machine's fields are under spec": {
			machine + label + "spec: {clusterName: c, version: v1, providerID: id, bootstrap: {dataSecretName: s, configRef: {kind: K, name: k}}}\nstatus: {nodeRef: {name: node}}",
			owner.Owner{Kind: "Machine", ClusterName: "c", Version: "v1", ProviderID: "id", DataSecretName: "s", ConfigRef: owner.ConfigRef{Kind: "K", Name: "k"}, ControlPlane: true, Joined: true},
		},
		"another group's Machine is no control plane": {other + label, owner.Owner{Kind: "Machine", ClusterName: "labelled"}},
		"a pool is no control plane, and never joined": {
			pool + label + "spec: {replicas: 0, template: {spec: {version: v1}}}\nstatus: {nodeRef: {name: node}}",
			owner.Owner{Kind: "MachinePool", Pool: true, ClusterName: "labelled", Version: "v1"},
		},
		"a MachinePool that lists no node has pending replicas": {pool, owner.Owner{Kind: "MachinePool", Pool: true, HasPendingReplicas: true}},
		"a pool that is scaling down has no pending replicas":   {pool + "spec: {replicas: 1}\nstatus: {nodeRefs: [{}, {}]}", owner.Owner{Kind: "MachinePool", Pool: true}},
		"another kind of pool need not list its nodes":          {other + "spec: {replicas: 3, template: {spec: {version: v1}}}", owner.Owner{Kind: "Machine", Pool: true, Version: "v1"}},
		"a template of something else does not make a pool":     {other + "spec: {version: v1, template: {spec: {disks: 2}}}", owner.Owner{Kind: "Machine", Version: "v1"}},
		"a pool that lacks its version is a pool still":         {other + "spec: {template: {}}", owner.Owner{Kind: "Machine", Pool: true}},
		"fields of the wrong type read as empty":                {other + "spec: {version: 1, bootstrap: [], clusterName: {}}\nstatus: {nodeRef: node}", owner.Owner{Kind: "Machine"}},
	} {
		t.Run(name, func(t *testing.T) {
			var object unstructured.Unstructured
			if err := yaml.Unmarshal([]byte(test.object), &object.Object); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.expected, owner.Read(&object)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFindReference(t *testing.T) {
	var (
		set     = metav1.OwnerReference{APIVersion: "cluster.x-k8s.io/v1beta2", Kind: "MachineSet", Name: "set"}
		machine = metav1.OwnerReference{APIVersion: "cluster.x-k8s.io/v1beta1", Kind: "Machine", Name: "m"}
		rack    = metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Rack", Name: "r", Controller: new(true)}
	)
	for name, test := range map[string]struct {
		references []metav1.OwnerReference
		expected   owner.Reference
	}{
		"a plain reference of another kind is no owner":    {[]metav1.OwnerReference{set}, owner.Reference{}},
		"a controller of any kind is":                      {[]metav1.OwnerReference{set, rack}, owner.Reference{Kind: schema.FromAPIVersionAndKind("example.com/v1", "Rack"), Name: "r"}},
		"a Machine goes first, and in the current version": {[]metav1.OwnerReference{rack, machine}, owner.Reference{Kind: owner.Machine, Name: "m"}},
	} {
		if actual, found := owner.FindReference(test.references); actual != test.expected || found != (test.expected.Name != "") {
			t.Errorf("%s: got %v, %t", name, actual, found)
		}
	}
}
