package migration_test

import (
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/diff"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func holdLease(t *testing.T, s *harness.Sandbox, name string) {
	t.Helper()
	lease := &coordinationv1.Lease{Name: name, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("holder"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600)),
	}}
	s.Create(lease)
	t.Cleanup(func() { s.Delete(lease) })
}

// It is not parallel, as diff and handback see the Leases of all namespaces.
func TestUpstreamLeaseInAnotherNamespace(t *testing.T) {
	s := harness.Shared(t).Sandbox(t)
	other := s.Sandbox(t)
	holdLease(t, other, kube.UpstreamLease)
	flag := "--upstream-namespace=" + other.Namespace

	runDiff(t, s).Expect(t, 0, "warning: Lease "+other.Namespace+"/"+kube.UpstreamLease, flag)
	runDiff(t, s, flag).Expect(t, 0, "warnings: 0")
	runDiff(t, s, "--system-namespace="+other.Namespace).Expect(t, 0, "warnings: 0")
	runDiff(t, s, "--upstream-namespace=a/b").Expect(t, 1, "not a valid namespace name")

	// The watcher ignores that Lease, so it has not stopped reconciling.
	holdLease(t, s, kube.WatcherLease)
	bootstream(t, s.Management.Admin, s.Namespace, "handback").Expect(t, 1, "bootstream still holds")
	bootstream(t, s.Management.Admin, s.Namespace, "handback", flag).Expect(t, 0)
}

func TestDiffWarnsOfAutoscaledAzurePool(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	createPool := func(name, infrastructureKind, managedBy string) *harness.Node {
		return cluster.Pool(harness.NodeOptions{Name: name, EditPool: func(pool *clusterv1.MachinePool) {
			pool.Spec.Template.Spec.InfrastructureRef.Kind = infrastructureKind
			pool.Annotations = map[string]string{clusterv1.ReplicasManagedByAnnotation: managedBy}
		}})
	}
	pools := []*harness.Node{
		createPool("autoscaled", "AzureMachinePool", "autoscaler"), createPool("fixed", "AzureMachinePool", "false"), createPool("aws", "AWSMachinePool", "autoscaler"),
	}
	startUpstream(s)
	waitForPublication(t, pools...)

	outcome := runDiff(t, s, "-o", "json").Expect(t, 0).AssertNotPrinted(t, getToken(pools[0])[7:])
	findings := harness.Decode[diff.Report](t, outcome).Findings
	if len(findings) != 1 || findings[0].Object.Name != "autoscaled" || !strings.Contains(findings[0].Message, "scale set") {
		t.Errorf("got the findings %q, expected one about the autoscaled pool", findings)
	}
}

func TestDiffListsNoBuiltInOwnerKind(t *testing.T) {
	s := newSandbox(t)
	s.Cluster(initialized).Worker(harness.NodeOptions{EditConfig: func(c *bootstrapv1.KubeadmConfig) {
		c.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: "any", UID: "1", Controller: new(true)}}
	}})
	bootstream(t, s.ManagementUser, s.Namespace, "diff").Expect(t, 0, string(diff.Unused))
	if count := s.ManagementUser.Requests(t).Counts()["list secrets"]; count > 0 {
		t.Errorf("an owner reference made diff list Secrets %d times", count)
	}
}
