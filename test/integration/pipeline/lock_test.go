package pipeline_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/pkg/events"
	secretwriter "github.com/bootstream/bootstream/services/secret-writer"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func createControlPlanes(cluster *harness.Cluster, count int) (nodes []*harness.Node) {
	for range count {
		nodes = append(nodes, cluster.Owner(harness.ControlPlane, withSpec(bootstrapv1.KubeadmConfigSpec{
			ClusterConfiguration: bootstrapv1.ClusterConfiguration{EncryptionAlgorithm: bootstrapv1.EncryptionAlgorithmECDSAP256},
		})))
	}
	return nodes
}

// waitForOneInit waits until one Machine has init data and the rest wait for it, and returns that one.
func waitForOneInit(t *testing.T, cluster *harness.Cluster, nodes []*harness.Node) *harness.Node {
	t.Helper()
	withData := func() []*harness.Node {
		return slices.DeleteFunc(slices.Clone(nodes), func(n *harness.Node) bool { return n.Secret() == nil })
	}
	waitUntil(t, "init data", func() bool { return len(withData()) > 0 })
	holder := withData()[0]
	harness.MustContain(t, getData(holder.WaitReady()), "kubeadm init")
	for _, n := range nodes {
		if n != holder {
			waitBlocked(t, n, conditions.WaitingForInitLock, holder.Machine.Name)
		}
	}
	assertConsistently(t, quietPeriod, "exactly one payload", func() bool { return len(withData()) == 1 })
	if actual, expected := cluster.InitLock().Data["lock-information"], fmt.Sprintf(`{"machineName":%q}`, holder.Machine.Name); actual != expected {
		t.Errorf("the lock says %s, expected %s", actual, expected)
	}
	return holder
}

func TestFiveMachinesAndThreeWritersMakeOneInitPayloadThoughEveryEventComesTwiceAndShuffled(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSandbox(t)
			cluster := s.Cluster(harness.ClusterOptions{NoCertificates: seed%2 == 0})
			nodes := createControlPlanes(cluster, 5)
			for _, n := range nodes {
				s.Create(n.Config)
			}
			startRelay(t, s, seed)
			holder := waitForOneInit(t, cluster, nodes)

			cluster.Initialize()
			for _, n := range nodes {
				if published := n.WaitReady(); strings.Contains(getData(published), "kubeadm init") != (n == holder) {
					t.Errorf("%s has the wrong role", n.Config.Name)
				} else if n != holder {
					mustAuthenticate(t, s, getToken(published))
				}
				if tokens := len(listTokens(t, s, n)); tokens > 1 {
					t.Errorf("%s has %d tokens", n.Config.Name, tokens)
				}
			}
		})
	}
}

func TestALateInitEventAfterTheLocksReleaseWritesNothing(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{})
	late := cluster.Owner(harness.ControlPlane)
	relay := startRelay(t, s, 1)
	relay.setDropFilter(func(rendered *events.Rendered) bool { return rendered.Reconcile.Ref.Name == late.Config.Name })
	s.Create(late.Config)
	waitUntil(t, "the init order", func() bool { return len(relay.listPlans(late)) > 0 })
	initOrder := relay.listPlans(late)[:1]
	harness.MustContain(t, string(initOrder[0].Config.Data), "kubeadm init")

	// With the first Machine gone, only the Cluster's status tells that it is too late.
	first := cluster.ControlPlane()
	first.WaitReady()
	cluster.Initialize()
	waitUntil(t, "the lock to be released", func() bool { return cluster.InitLock() == nil })
	s.Delete(first.Machine, first.Config)
	waitUntilIdle(t, s)

	relay.replay(t, initOrder)
	if writes := s.ManagementUser.Requests(t).Writes(); len(writes) > 0 || late.Secret() != nil {
		t.Errorf("the late event wrote: %v", writes)
	}
	relay.setDropFilter(nil)
	harness.MustContain(t, getData(late.WaitReady()), "kubeadm join")
}

func TestDeletingTheHolderTransfersTheLock(t *testing.T) {
	s := newSandbox(t)
	nats := harness.StartNATS(t, 1)
	s.StartServices(nats)
	for range 2 {
		s.Launch("secret-writer", "--nats-url="+nats.URL).WaitReady()
	}
	cluster := s.Cluster(harness.ClusterOptions{})
	nodes := createControlPlanes(cluster, 5)
	for _, n := range nodes {
		s.Create(n.Config)
	}
	holder := waitForOneInit(t, cluster, nodes)
	others := slices.DeleteFunc(nodes, func(n *harness.Node) bool { return n == holder })

	s.Update(holder.Machine, func() { holder.Machine.Finalizers = []string{"example.com/hold"} })
	s.Delete(holder.Machine)
	assertConsistently(t, quietPeriod, "a Machine that is merely deleting to keep the lock", func() bool {
		return !slices.ContainsFunc(others, func(n *harness.Node) bool { return n.Secret() != nil })
	})
	// Nothing polls, so it is the deletion itself that transfers the lock.
	waitUntilIdle(t, s)
	s.Update(holder.Machine, func() { holder.Machine.Finalizers = nil })
	waitForOneInit(t, cluster, others)
}

func TestAConfigMapThatIsNoLockIsNamedAndKept(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{})
	theirs := &corev1.ConfigMap{Name: cluster.Name + "-lock", Data: map[string]string{"door": "shut"}}
	s.Create(theirs)
	first := cluster.ControlPlane()
	waitBlocked(t, first, conditions.ForeignLock, theirs.Name)
	s.Delete(theirs)
	first.WaitReady()
}

func TestALostLockDoesNotLetASecondMachineInit(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{})
	first := cluster.ControlPlane()
	first.WaitReady()
	s.Delete(cluster.InitLock())
	second := cluster.ControlPlane()
	waitBlocked(t, second, conditions.WaitingForInitLock, first.Machine.Name)
}

func TestAnInitConsidersAMachineWithoutItsClustersLabelAndReadsNoneOfAnotherCluster(t *testing.T) {
	s := newSandbox(t)
	cluster, neighbour := s.Cluster(harness.ClusterOptions{}), s.Cluster(harness.ClusterOptions{}).Owner(harness.ControlPlane)
	restored, late := cluster.Owner(harness.ControlPlane), cluster.Owner(harness.ControlPlane)
	relay := startRelay(t, s, 1)
	relay.setDropFilter(func(*events.Rendered) bool { return true })
	s.Create(late.Config)
	waitUntil(t, "the init order", func() bool { return len(relay.listPlans(late)) > 0 })
	s.Update(restored.Machine, func() {
		delete(restored.Machine.Labels, clusterv1.ClusterNameLabel)
		restored.Machine.Spec.Bootstrap.DataSecretName = new("restored")
	})

	var answers bytes.Buffer
	config := rest.CopyConfig(s.ManagementUser.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tee{next, &answers} })
	writer, err := secretwriter.New(config, secretwriter.Options{})
	harness.Must(t, err)
	outcome := writer.Handle(t.Context(), harness.CopyPlan(t, relay.listPlans(late)[0]), false)

	harness.MustContain(t, outcome.Report.Blocker.Message, restored.Machine.Name)
	if late.Secret() != nil {
		t.Error("a second Machine has init data")
	}
	if read := answers.String(); strings.Contains(read, string(neighbour.Machine.UID)) || !strings.Contains(read, string(restored.Machine.UID)) {
		t.Errorf("the writer must read %s and not %s:\n%s", restored.Machine.Name, neighbour.Machine.Name, read)
	}
}

// tee copies each response to a buffer.
type tee struct {
	next http.RoundTripper
	to   *bytes.Buffer
}

func (t tee) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	dump, err := httputil.DumpResponse(response, true)
	t.to.Write(dump)
	return response, err
}

func TestALockWithNoLabelIsRemovedOnceTheClusterIsInitialized(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	s.Create(&corev1.ConfigMap{Name: cluster.Name + "-lock", Data: map[string]string{"lock-information": `{"machineName":"any"}`}})
	waitUntil(t, "the lock to be removed", func() bool { return cluster.InitLock() == nil })
}
