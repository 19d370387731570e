package commands_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	fleetSize   = 10_000
	clusterSize = 100
)

// BenchmarkStatus times the whole command, from its start to its exit.
func BenchmarkStatus(b *testing.B) {
	for name, joined := range map[string]func(machine int) bool{
		"one to join in each cluster": func(i int) bool { return i%clusterSize != 0 },
		"ten clusters to join":        func(i int) bool { return i >= 10*clusterSize },
		"all to join":                 func(int) bool { return false },
	} {
		b.Run(name, func(b *testing.B) {
			s := createLargeInventory(b, joined)
			admin := s.As(b, s.Management.Admin)
			admin.Output("status", "-A") // The API server's caches may still be catching up.
			for b.Loop() {
				if out := admin.Output("status", "-A"); strings.Count(out, "Cluster ") != fleetSize/clusterSize {
					b.Fatalf("not every cluster is shown:\n%s", out)
				}
			}
		})
	}
}

// createLargeInventory creates Ready configs with their Machines and Secrets.
func createLargeInventory(tb testing.TB, joined func(machine int) bool) *harness.Sandbox {
	s := harness.NewEnv(tb, harness.EnvOptions{NoAudit: true, Management: func(env *envtest.Environment) {
		// Without the subresource an object is created with its status, in one request.
		for _, crd := range env.CRDs {
			for i := range crd.Spec.Versions {
				crd.Spec.Versions[i].Subresources = nil
			}
		}
	}}).Sandbox(tb)
	var creating errgroup.Group
	creating.SetLimit(4)
	for i := range fleetSize {
		for _, object := range createReadyWorker(tb, s.Namespace, i, joined(i)) {
			creating.Go(func() error { return s.Client.Create(context.Background(), object) })
		}
	}
	harness.Must(tb, creating.Wait())
	return s
}

func createReadyWorker(tb testing.TB, namespace string, i int, joined bool) []client.Object {
	name, cluster, now := fmt.Sprintf("worker-%05d", i), fmt.Sprintf("cluster-%03d", i/clusterSize), time.Now()
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: cluster}}
	machine := &clusterv1.Machine{ObjectMeta: meta, Spec: clusterv1.MachineSpec{
		ClusterName: cluster, Version: harness.KubernetesVersion, ProviderID: "test://" + name,
		Bootstrap: clusterv1.Bootstrap{DataSecretName: &name, ConfigRef: clusterv1.ContractVersionedObjectReference{
			APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig", Name: name,
		}},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "TestMachine", Name: name},
	}}
	for _, kind := range []string{"Available", "Ready", "UpToDate", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy", "NodeReady", "Paused", "Deleting"} {
		machine.Status.Conditions = append(machine.Status.Conditions,
			metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: 1, LastTransitionTime: metav1.NewTime(now)})
	}
	rec := record.Record{Config: name, Role: payload.WorkerJoin, Digest: record.Digest([]byte(name))}
	rec.Token = record.Token{ID: fmt.Sprintf("t%05d", i), Expires: now.Add(time.Hour)}
	if joined {
		machine.Status.NodeRef.Name, rec.Token.Expires = name, now.Add(-time.Hour)
	}

	config := &bootstrapv1.KubeadmConfig{ObjectMeta: meta, Spec: bootstrapv1.KubeadmConfigSpec{
		JoinConfiguration: bootstrapv1.JoinConfiguration{NodeRegistration: bootstrapv1.NodeRegistrationOptions{
			Name: "{{ ds.meta_data.local_hostname }}", KubeletExtraArgs: []bootstrapv1.Arg{{Name: "cloud-provider", Value: new("external")}},
		}},
		Files:              []bootstrapv1.File{{Path: "/etc/example.conf", Content: strings.Repeat("setting = value\n", 32)}},
		PreKubeadmCommands: []string{"sysctl --system"},
	}}
	config.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.Machine.GroupVersion().String(), Kind: "Machine", Name: name, UID: "machine"}}
	ready := conditions.Report{DataSecretName: name, Published: conditions.Published{Role: rec.Role, Digest: rec.Digest}}
	config.Status, _ = ready.Apply(&config.Status, 1, now)

	secret := &corev1.Secret{ObjectMeta: meta, Type: clusterv1.ClusterSecretType, Data: map[string][]byte{"value": make([]byte, 2048)}}
	var err error
	secret.Annotations, err = rec.Annotations()
	harness.Must(tb, err)
	return []client.Object{machine, config, secret}
}
