package snapshot_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
)

const discoverySpec = `{"joinConfiguration":{"discovery":{"bootstrapToken":{"token":"abcdef.0123456789abcdef","apiServerEndpoint":"lb:6443","caCertHashes":["sha256:0"]}}}}`

func newSnapshot(spec snapshot.Spec) *snapshot.Snapshot {
	return &snapshot.Snapshot{
		Config:  snapshot.Config{Name: "config", Spec: spec},
		Owner:   &owner.Owner{Kind: "Machine", Name: "machine", Version: "v1.34.0"},
		Cluster: &snapshot.Cluster{Name: "cluster", Endpoint: "lb:6443"},
	}
}

func TestInputReportsWhyASnapshotCannotBeRendered(t *testing.T) {
	for name, test := range map[string]struct {
		edit     func(*snapshot.Snapshot)
		expected conditions.Reason
	}{
		"a valid snapshot":      {func(*snapshot.Snapshot) {}, ""},
		"a malformed spec":      {func(s *snapshot.Snapshot) { s.Config.Spec = `{"files":1}` }, conditions.InvalidSpec},
		"an invalid annotation": {func(s *snapshot.Snapshot) { s.Config.Annotations = map[string]string{annotation.Jinja: "maybe"} }, conditions.InvalidAnnotation},
		"a source that is the data Secret": {
			func(s *snapshot.Snapshot) { s.Sources = []snapshot.Source{{Kind: payload.Secret, Name: "config"}} }, conditions.InvalidSpec,
		},
		"an empty Kubernetes version": {func(s *snapshot.Snapshot) { s.Owner.Version = "" }, conditions.Reason(payload.UnsupportedVersion)},
		"an unreadable control plane": {func(s *snapshot.Snapshot) { s.ControlPlaneUnreadable.Reason = conditions.KindUnreadable }, conditions.KindUnreadable},
	} {
		s := newSnapshot("")
		test.edit(s)
		if _, cause := s.Input(); cause.Reason != test.expected {
			t.Errorf("%s: the cause is %+v, expected the reason %q", name, cause, test.expected)
		}
	}
}

func TestInputOmitsOnlyTheDiscoveryValuesThatUpstreamCouldHaveWritten(t *testing.T) {
	s := newSnapshot(discoverySpec)
	if !s.MayBeUsersToken("abcdef") || s.MayBeUsersToken("ghijkl") {
		t.Error("MayBeUsersToken must be true only for the ID of the spec's token")
	}
	s.DataSecret = &snapshot.DataSecret{Record: &record.Record{Inherited: s.FindUpstreamValues(nil)}}
	input, _ := s.Input()
	// The endpoint is the Cluster's. The hash is not that of the Cluster's CA, so it is the user's.
	expected := bootstrapv1.BootstrapTokenDiscovery{CACertHashes: []string{"sha256:0"}}
	if diff := cmp.Diff(expected, input.Spec.JoinConfiguration.Discovery.BootstrapToken); diff != "" {
		t.Errorf("discovery (-expected +actual):\n%s", diff)
	}
	if spec, _ := s.Config.Spec.Parse(); spec.JoinConfiguration.Discovery.BootstrapToken.Token == "" {
		t.Error("Input modified the shared spec")
	}
}

func TestNewConfigKeepsOnlyTheAnnotationsThatAreInputs(t *testing.T) {
	object := &metav1.ObjectMeta{
		Namespace: "default", Name: "config", UID: "uid", ResourceVersion: "7", Generation: 2,
		Annotations: map[string]string{annotation.Jinja: "false", annotation.DataRevision: "revision", clusterv1.PausedAnnotation: ""},
	}
	expected := snapshot.Config{
		Namespace: "default", Name: "config", Version: snapshot.Version{UID: "uid", ResourceVersion: "7"}, Generation: 2,
		Paused: true, Annotations: map[string]string{annotation.Jinja: "false"}, Spec: discoverySpec,
	}
	if diff := cmp.Diff(expected, snapshot.NewConfig(object, discoverySpec, bootstrapv1.KubeadmConfigStatus{})); diff != "" {
		t.Errorf("config (-expected +actual):\n%s", diff)
	}
}

func TestNewCluster(t *testing.T) {
	cluster := &clusterv1.Cluster{Name: "cluster", UID: "uid"}
	cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "lb", Port: 6443}
	cluster.Spec.ClusterNetwork.Pods.CIDRBlocks = []string{"10.0.0.0/16", "fd00::/56"}
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	expected := snapshot.Cluster{Name: "cluster", UID: "uid", Endpoint: "lb:6443", PodSubnet: "10.0.0.0/16,fd00::/56", InfrastructureProvisioned: true}
	if diff := cmp.Diff(expected, snapshot.NewCluster(cluster)); diff != "" {
		t.Errorf("cluster (-expected +actual):\n%s", diff)
	}
}

func TestResolveSelectsTheKubeconfig(t *testing.T) {
	type result struct {
		secretName, key  string
		problem, warning conditions.Reason
	}
	for name, test := range map[string]struct {
		annotations map[string]string
		kind        string
		expected    result
	}{
		"the default is upstream's":              {expected: result{secretName: "cluster-kubeconfig", key: "value"}},
		"a Kamaji control plane selects its key": {kind: "KamajiControlPlane", expected: result{secretName: "plane-admin-kubeconfig", key: "admin.svc"}},
		"the Cluster's annotations override Kamaji's": {
			map[string]string{annotation.KubeconfigSecretName: " custom ", annotation.KubeconfigSecretKey: "key"}, "KamajiControlPlane",
			result{secretName: "custom", key: "key"},
		},
		"a missing Secret is a problem": {
			map[string]string{annotation.KubeconfigSecretName: "missing"}, "", result{secretName: "missing", key: "value", problem: conditions.InvalidKubeconfig},
		},
		"a misspelled annotation selects nothing": {map[string]string{annotation.Prefix + "kubeconfig": "x"}, "", result{problem: conditions.InvalidAnnotation}},
		"another unknown annotation is only a warning": {
			map[string]string{annotation.Prefix + "other": "x"}, "", result{secretName: "cluster-kubeconfig", key: "value", warning: conditions.InvalidAnnotation},
		},
	} {
		cluster := &clusterv1.Cluster{Name: "cluster", Annotations: test.annotations}
		cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{Kind: test.kind, Name: "plane"}
		choice := snapshot.NewKubeconfigChoice(cluster)
		kubeconfig := choice.Resolve(
			func() (string, conditions.Cause) { return "admin.svc", conditions.Cause{} },
			func(secretName string) snapshot.Version {
				if secretName == "missing" {
					return snapshot.Version{}
				}
				return snapshot.Version{UID: "uid"}
			})
		if actual := (result{kubeconfig.SecretName, kubeconfig.Key, kubeconfig.Problem.Reason, choice.Warning().Reason}); actual != test.expected {
			t.Errorf("%s: got %+v, expected %+v", name, actual, test.expected)
		}
	}
}

func TestBuildAnnotations(t *testing.T) {
	for name, test := range map[string]struct {
		edit               func(*snapshot.OwnerData)
		revision, checksum string
	}{
		"the record's checksum is published":              {func(*snapshot.OwnerData) {}, "new", "new"},
		"an unconfirmed checksum is not published":        {func(d *snapshot.OwnerData) { d.ChecksumUnconfirmed = true }, "new", "old"},
		"a Secret without a record keeps the checksum":    {func(d *snapshot.OwnerData) { d.Secret.Record = nil }, "new", "old"},
		"another provider's Secret has no checksum":       {func(d *snapshot.OwnerData) { d.OurConfig = "" }, "new", ""},
		"an owner that is not annotated keeps its values": {func(d *snapshot.OwnerData) { d.Annotate = false }, "old", "old"},
	} {
		state := &snapshot.OwnerData{
			Annotate: true, OurConfig: "config", Secret: snapshot.DataSecret{Record: &record.Record{ConfigChecksum: "new"}},
			CurrentAnnotations: snapshot.PoolAnnotations{DataRevision: "old", ConfigChecksum: "old"},
		}
		test.edit(state)
		if actual := state.BuildAnnotations("new"); actual != (snapshot.PoolAnnotations{DataRevision: test.revision, ConfigChecksum: test.checksum}) {
			t.Errorf("%s: got %+v, expected the revision %q and the checksum %q", name, actual, test.revision, test.checksum)
		}
	}
}
