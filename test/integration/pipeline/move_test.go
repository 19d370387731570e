package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// backUp reads a sandbox's objects, owners before their dependents, without the installation key.
func backUp(t *testing.T, s *harness.Sandbox) (objects []client.Object) {
	t.Helper()
	for _, list := range []client.ObjectList{
		&clusterv1.ClusterList{}, &clusterv1.MachineList{}, &clusterv1.MachinePoolList{},
		&bootstrapv1.KubeadmConfigList{}, &corev1.SecretList{}, &corev1.ConfigMapList{},
	} {
		harness.Must(t, s.Client.List(t.Context(), list, client.InNamespace(s.Namespace)))
		harness.Must(t, meta.EachListItem(list, func(item runtime.Object) error {
			if object, ok := item.(client.Object); ok && object.GetName() != keyring.SecretName {
				objects = append(objects, object)
			}
			return nil
		}))
	}
	return objects
}

// restore creates the objects again: no status, new UIDs. Owner references
// follow to the new UIDs where relink is set, as in a move, and are otherwise
// left stale on configs and dropped from the rest.
func restore(s *harness.Sandbox, objects []client.Object, relink bool, pause time.Duration) {
	uids := map[types.UID]types.UID{}
	for _, object := range objects {
		old, owners := object.GetUID(), object.GetOwnerReferences()
		if _, isConfig := object.(*bootstrapv1.KubeadmConfig); relink {
			for i := range owners {
				owners[i].UID = uids[owners[i].UID]
			}
		} else if !isConfig {
			object.SetOwnerReferences(nil)
		}
		object.SetUID("")
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
		s.Create(object)
		uids[old] = object.GetUID()
		time.Sleep(pause)
	}
}

func waitControlled(t *testing.T, n *harness.Node) {
	t.Helper()
	waitUntil(t, n.Config.Name+" to control its Secret", func() bool {
		secret := n.Secret()
		return metav1.IsControlledBy(secret, n.Refresh()) && len(secret.OwnerReferences) == 1
	})
}

func TestAfterAMoveDataStaysAndRenewalResumesUnderAnotherKey(t *testing.T) {
	s := newSandbox(t)
	source := s.StartBootstream(shortTTL)
	cluster := s.Cluster(harness.ClusterOptions{})
	first := cluster.ControlPlane()
	first.WaitReady()
	lock := cluster.InitLock()
	cluster.Initialize()
	worker, pool := cluster.Worker(), cluster.Pool(withCommand("echo before"))
	published := map[*harness.Node]string{}
	for _, n := range []*harness.Node{first, worker, pool} {
		published[n] = getData(n.WaitReady())
		n.SetDataSecretName(n.Config.Name)
	}
	waitUntil(t, "the lock to be released", func() bool { return cluster.InitLock() == nil })

	// The source sees its objects deleted, and must leave their tokens be.
	waitFreshToken(t, worker)
	cluster.SetPaused(true)
	worker.WaitCondition(clusterv1.PausedCondition, metav1.ConditionTrue, "")
	objects := backUp(t, s)
	s.WorkloadUser.Requests(t)
	for _, object := range slices.Backward(objects) {
		s.Delete(object)
	}
	time.Sleep(quietPeriod)
	source.Stop()
	if counts := s.WorkloadUser.Requests(t).Counts(); counts["delete secrets"] > 0 {
		t.Error("the source deleted a token")
	}

	s.Delete(newSecret(keyring.SecretName))
	s.StartBootstream(shortTTL)
	restore(s, append(objects, lock), true, 0)
	cluster.SetPaused(false)
	for n, before := range published {
		if getData(n.WaitReady()) != before {
			t.Errorf("the data of %s changed", n.Config.Name)
		}
		waitControlled(t, n)
	}
	waitFreshToken(t, worker)
	mustAuthenticate(t, s, getToken(worker.Secret()))

	s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo after").Spec })
	if token := getToken(waitData(t, pool, "echo after")); token != harness.TokenIn([]byte(published[pool])) {
		t.Error("the pool, which is short of nodes, lost the token that its instances hold")
	}
	pool.Join()
	mustAuthenticate(t, s, waitNewToken(t, pool, getToken(pool.Secret())))

	cluster.ProvisionInfrastructure()
	cluster.Initialize()
	waitUntil(t, "the left-over lock to be removed", func() bool { return cluster.InitLock() == nil })
}

func TestRestoringJoinedMachinesInAnyOrderCreatesNoTokenAndNoInitData(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSandbox(t)
			source := s.StartBootstream("--bootstrap-token-ttl=6s")
			cluster := s.Cluster(harness.ClusterOptions{})
			published := map[*harness.Node]string{}
			for i, role := range []harness.Role{harness.ControlPlane, harness.ControlPlane, harness.Worker, harness.Worker} {
				n := cluster.Node(role, withProviderID(fmt.Sprintf("test://%s/%d", s.Namespace, i)))
				published[n] = getData(n.WaitReady())
				n.SetDataSecretName(n.Config.Name)
				createNode(t, s, n.Machine.Spec.ProviderID)
				n.Join()
				cluster.Initialize()
			}
			for n := range published {
				waitUntil(t, "the tokens to expire", func() bool { return len(listTokens(t, s, n)) == 0 })
			}
			source.Stop()
			objects := backUp(t, s)
			s.Delete(append(slices.Clone(objects), newSecret(keyring.SecretName))...)

			s.StartBootstream()
			countRequests(t, s)
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
			restore(s, objects, false, 100*time.Millisecond)
			cluster.ProvisionInfrastructure()
			// A replacement that the control plane provider might add while the Cluster looks uninitialized.
			newcomer := cluster.ControlPlane()
			newcomer.WaitCondition(conditions.BlockedCondition, metav1.ConditionTrue, string(conditions.WaitingForInitLock))

			for n, before := range published {
				waitControlled(t, n)
				if getData(n.WaitReady()) != before {
					t.Errorf("the data of %s changed", n.Config.Name)
				}
			}
			time.Sleep(quietPeriod)
			if counts := countRequests(t, s); counts["workload: create secrets"]+counts["create secrets"]+counts["create configmaps"] > 0 {
				t.Errorf("something was created: %v", counts)
			}
		})
	}
}

func TestALeftOverLockIsAdoptedByItsMachineOrRemoved(t *testing.T) {
	s := startSandbox(t)
	for _, holder := range []string{"first-owner", "long-gone"} {
		cluster := s.Cluster(harness.ClusterOptions{})
		s.Create(&corev1.ConfigMap{
			Name: cluster.Name + "-lock",
			Data: map[string]string{"lock-information": fmt.Sprintf(`{"machineName":%q}`, holder)},
		})
		n := cluster.ControlPlane(harness.NodeOptions{Name: map[string]string{"first-owner": "first"}[holder]})
		harness.MustContain(t, getData(n.WaitReady()), "kubeadm init")
		lock := cluster.InitLock()
		harness.MustContain(t, lock.Data["lock-information"], n.Machine.Name)
		if len(lock.OwnerReferences) != 1 || lock.OwnerReferences[0].UID != cluster.UID {
			t.Errorf("the lock's owners are %v", lock.OwnerReferences)
		}
	}
}
