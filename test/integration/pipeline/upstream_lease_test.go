package pipeline_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func holdUpstreamLease(s *harness.Sandbox, durationSeconds int32) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{Name: kube.UpstreamLease, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("upstream"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: &durationSeconds,
	}}
	s.Create(lease)
	return lease
}

func assertNoData(t *testing.T, n *harness.Node, period time.Duration) {
	t.Helper()
	assertConsistently(t, period, "no data while upstream holds its Lease", func() bool { return n.Secret() == nil })
}

func TestUpstreamLeaseInTenantNamespaceIsIgnored(t *testing.T) {
	s := newSandbox(t)
	tenant := s.Sandbox(t)
	defer tenant.Delete(holdUpstreamLease(tenant, 3600))
	s.StartBootstream()
	s.Cluster(initialized).Worker().WaitReady()
}

func TestUpstreamLeaseIsObeyedInUpstreamNamespace(t *testing.T) {
	s := newSandbox(t)
	upstream := s.Sandbox(t)
	lease := holdUpstreamLease(upstream, 3600)
	s.StartBootstream("--upstream-namespace=absent," + upstream.Namespace)
	worker := s.Cluster(initialized).Worker()
	assertNoData(t, worker, quietPeriod)
	upstream.Delete(lease)
	worker.WaitReady()
}

func TestUpstreamLeaseIsObeyedWithNamespacedRBAC(t *testing.T) {
	s := newSandbox(t)
	s.ManagementUser = s.Management.ServiceAccount(t, s.Namespace, "bootstream")
	s.ManagementUser.Grant(t, s.Namespace, rbacv1.PolicyRule{
		APIGroups: []string{"", clusterv1.GroupVersion.Group, bootstrapv1.GroupVersion.Group, coordinationv1.GroupName}, Resources: []string{"*"}, Verbs: []string{"*"},
	})
	lease := holdUpstreamLease(s, 3600)
	s.StartBootstream()
	worker := s.Cluster(initialized).Worker()
	assertNoData(t, worker, quietPeriod)
	s.Delete(lease)
	worker.WaitReady()
}

func TestUpstreamLeaseIsObeyedAfterTransientFailure(t *testing.T) {
	for name, fault := range map[string]harness.Fault{
		"403": {Status: http.StatusForbidden},
		"500": {Status: http.StatusInternalServerError},
		"200": harness.NewResponseFault(http.StatusOK, "application/json", `{"message":"maintenance"}`),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			proxy := s.ManagementUser.Proxy(t)
			s.ManagementUser = proxy.User
			var failureCount atomic.Int32
			proxy.Inject(func(r harness.Request) harness.Fault {
				if r.Resource != "leases" {
					return harness.Fault{}
				}
				failureCount.Add(1)
				return fault
			})
			lease, worker := holdUpstreamLease(s, 3600), s.Cluster(initialized).Worker()
			bootstream := s.Launch("run")
			waitUntil(t, "a failed Lease request", func() bool { return failureCount.Load() > 0 })
			assertNoData(t, worker, 2*quietPeriod)
			proxy.ClearFaults()
			bootstream.WaitReady()
			assertNoData(t, worker, quietPeriod)
			s.Delete(lease)
			worker.WaitReady()
		})
	}
}

func TestUpstreamLeaseDoesNotExpireWhileUnreadable(t *testing.T) {
	s := newSandbox(t)
	proxy := s.ManagementUser.Proxy(t)
	s.ManagementUser = proxy.User
	lease := holdUpstreamLease(s, 3600)
	s.StartBootstream()
	worker := s.Cluster(initialized).Worker()
	// The open watch delivers the shorter duration. Every new request fails.
	proxy.InjectFor("list leases", harness.Fault{Status: http.StatusForbidden})
	s.Update(lease, func() { lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds = new(metav1.NowMicro()), new(int32(5)) })
	assertNoData(t, worker, 5*time.Second+quietPeriod)
	proxy.ClearFaults()
	worker.WaitReady()
}

func TestLeaseRenewalIsNotRateLimited(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	var workers []*harness.Node
	for range 30 {
		workers = append(workers, cluster.Worker())
	}
	// The backlog's first 8 requests alone wait in the limiter for longer than the deadline.
	bootstream := s.StartBootstream("--kube-api-qps=1.5", "--kube-api-burst=10",
		"--leader-elect", "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=1s")
	waitUntil(t, "the backlog to start", func() bool { return strings.Contains(bootstream.Log(), "Watching") })
	assertConsistently(t, 10*time.Second, "the leader to keep its Lease", func() bool { return !strings.Contains(bootstream.Log(), "Failed to renew lease") })
	if !slices.ContainsFunc(workers, func(n *harness.Node) bool { return n.Secret() == nil }) {
		t.Error("the backlog was not rate limited")
	}
}
