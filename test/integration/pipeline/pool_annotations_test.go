package pipeline_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// waitRevision waits until the pool is annotated with the Secret's present data, and returns its annotations.
func waitRevision(t *testing.T, s *harness.Sandbox, pool *clusterv1.MachinePool, secretName string) map[string]string {
	t.Helper()
	waitUntil(t, "the data-revision of "+pool.Name, func() bool {
		var secret, key corev1.Secret
		if !s.Get(secretName, &secret) || !s.Get(pool.Name, pool) || !s.Get(keyring.SecretName, &key) {
			return false
		}
		keys := keyring.NewKeyring(nil)
		harness.Must(t, keys.Set(&key))
		digest := keyring.Digest{Purpose: keyring.DataRevision, Namespace: s.Namespace, Name: secretName, Hex: record.Digest(secret.Data["value"])}
		expected, err := keys.GetFingerprint(digest, pool.Annotations[annotation.DataRevision])
		harness.Must(t, err)
		return pool.Annotations[annotation.DataRevision] == expected
	})
	return pool.Annotations
}

func waitForPoolAnnotations(t *testing.T, s *harness.Sandbox, n *harness.Node) map[string]string {
	t.Helper()
	return waitRevision(t, s, n.Pool, n.Config.Name)
}

func addClusterLabel(secret *corev1.Secret, cluster *harness.Cluster) *corev1.Secret {
	secret.Labels = map[string]string{clusterv1.ClusterNameLabel: cluster.Name}
	return secret
}

func newPoolWithBootstrap(cluster *harness.Cluster, bootstrap clusterv1.Bootstrap) *clusterv1.MachinePool {
	return cluster.Owner(harness.Pool, harness.NodeOptions{EditPool: func(p *clusterv1.MachinePool) { p.Spec.Template.Spec.Bootstrap = bootstrap }}).Pool
}

func TestOurPoolsRevisionFollowsItsDataAndItsChecksumIgnoresTheToken(t *testing.T) {
	s := startWithShortTTL(t)
	pool := s.Cluster(initialized).Pool(withCommand("echo A"))
	pool.Join()
	token := getToken(pool.WaitReady())
	first := waitForPoolAnnotations(t, s, pool)

	waitNewToken(t, pool, token)
	rotated := waitForPoolAnnotations(t, s, pool)
	if rotated[annotation.DataRevision] == first[annotation.DataRevision] || rotated[annotation.ConfigChecksum] != first[annotation.ConfigChecksum] {
		t.Errorf("a rotation changed %v to %v", first, rotated)
	}
	if pool.Refresh().Annotations[annotation.DataRevision] == "" {
		t.Error("the config was not touched")
	}

	s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo B").Spec })
	checksum := waitData(t, pool, "echo B").Annotations[annotation.ConfigChecksum]
	if edited := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum]; edited != checksum || edited == first[annotation.ConfigChecksum] {
		t.Errorf("after an edit the pool's checksum is %q and the Secret's %q", edited, checksum)
	}
}

func TestAnyProvidersOrUsersPoolIsAnnotatedWhenItsDataChanges(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	// No such kind is installed, so its config cannot have been read.
	foreign, supplied := addClusterLabel(newSecret("k3s-data", "value", "one"), cluster), addClusterLabel(newSecret("mine", "value", "one"), cluster)
	foreign.OwnerReferences = []metav1.OwnerReference{{APIVersion: "bootstrap.example.com/v1", Kind: "OtherConfig", Name: "other", UID: "1", Controller: new(true)}}
	s.Create(foreign, supplied)

	for secret, pool := range map[*corev1.Secret]*clusterv1.MachinePool{
		foreign: newPoolWithBootstrap(cluster, clusterv1.Bootstrap{
			ConfigRef: clusterv1.ContractVersionedObjectReference{APIGroup: "bootstrap.example.com", Kind: "OtherConfig", Name: "other"},
		}),
		supplied: newPoolWithBootstrap(cluster, clusterv1.Bootstrap{DataSecretName: new("mine")}),
	} {
		before := waitRevision(t, s, pool, secret.Name)[annotation.DataRevision]
		s.Update(secret, func() { secret.Data["value"] = []byte("two") })
		after := waitRevision(t, s, pool, secret.Name)
		if after[annotation.DataRevision] == before || after[annotation.ConfigChecksum] != "" {
			t.Errorf("the annotations of %s are %v", pool.Name, after)
		}

		s.Update(secret, func() { secret.Labels["unrelated"] = "change" })
		waitUntilIdle(t, s)
		if poolVersion, secretVersion := pool.ResourceVersion, secret.ResourceVersion; !s.Get(pool.Name, pool) || !s.Get(secret.Name, secret) ||
			pool.ResourceVersion != poolVersion || secret.ResourceVersion != secretVersion {
			t.Errorf("a new label on Secret %s caused a write", secret.Name)
		}
	}
}

func TestAFlagLimitsAnnotationsToOurOwnPools(t *testing.T) {
	s := startSandbox(t, "--wake-pools=own")
	cluster := s.Cluster(initialized)
	s.Create(addClusterLabel(newSecret("mine", "value", "one"), cluster))
	other, ours := newPoolWithBootstrap(cluster, clusterv1.Bootstrap{DataSecretName: new("mine")}), cluster.Pool()
	waitForPoolAnnotations(t, s, ours)
	assertConsistently(t, quietPeriod, "the other pool to be left alone", func() bool { return s.Get(other.Name, other) && len(other.Annotations) == 0 })
}

func TestASuppliedSecretThatBreaksTheContractGetsItsOwnerAWarning(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	unlabelled, valueless := newSecret("unlabelled", "value", "x"), addClusterLabel(newSecret("valueless", "userData", "x"), cluster)
	s.Create(unlabelled, valueless)
	pool := newPoolWithBootstrap(cluster, clusterv1.Bootstrap{DataSecretName: &unlabelled.Name})
	machine := cluster.Owner(harness.Worker, harness.NodeOptions{EditMachine: func(m *clusterv1.Machine) {
		m.Spec.Bootstrap = clusterv1.Bootstrap{DataSecretName: &valueless.Name}
	}}).Machine

	for owner, breach := range map[client.Object]string{pool: clusterv1.ClusterNameLabel, machine: `"value"`} {
		var events corev1.EventList
		waitUntil(t, "an Event on "+owner.GetName(), func() bool {
			harness.Must(t, s.Client.List(t.Context(), &events, client.InNamespace(s.Namespace)))
			events.Items = slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.InvolvedObject.UID != owner.GetUID() })
			return len(events.Items) > 0
		})
		harness.MustContain(t, events.Items[0].Type+events.Items[0].Message, corev1.EventTypeWarning, breach)
	}
	for _, secret := range []*corev1.Secret{unlabelled, valueless} {
		if version := secret.ResourceVersion; !s.Get(secret.Name, secret) || secret.ResourceVersion != version {
			t.Errorf("Secret %s was modified", secret.Name)
		}
	}
}
