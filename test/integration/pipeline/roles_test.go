package pipeline_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestAClusterComesUpInAllThreeRoles(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{ControlPlaneVersion: "v1.34.3"})
	first := cluster.ControlPlane()
	harness.MustContain(t, getData(first.WaitReady()), "kubeadm init", "/etc/kubernetes/pki/ca.key", "clusterName: "+cluster.Name,
		"controlPlaneEndpoint: api.cluster.test:6443", "podSubnet: 192.168.0.0/16", "bootstrap-success.complete")

	second, worker, pool := cluster.ControlPlane(), cluster.Worker(), cluster.Pool()
	waitBlocked(t, second, conditions.WaitingForInitLock, first.Machine.Name)
	waitBlocked(t, worker, conditions.WaitingForControlPlane, cluster.Name)
	waitBlocked(t, pool, conditions.WaitingForControlPlane, cluster.Name)

	cluster.Initialize()
	hashes, err := cluster.Certificates.GetByPurpose(secret.ClusterCA).Hashes()
	harness.Must(t, err)
	for _, n := range []*harness.Node{second, worker, pool} {
		published := n.WaitReady()
		harness.MustContain(t, getData(published), "kubeadm join", "apiServerEndpoint: api.cluster.test:6443", hashes[0])
		mustAuthenticate(t, s, getToken(published))
		if hasKeys, tainted := strings.Contains(getData(published), "PRIVATE KEY"), strings.Contains(getData(published), clusterv1.NodeUninitializedTaint.Key); hasKeys != (n == second) || tainted == (n == second) {
			t.Errorf("%s: has private keys = %t, has the uninitialized taint = %t", n.Config.Name, hasKeys, tainted)
		}
		if n.Config.Generation != 1 {
			t.Errorf("the spec of %s was written to", n.Config.Name)
		}
	}
	waitUntil(t, "the lock to be released", func() bool { return cluster.InitLock() == nil })
}

func TestTheDataSecretAndTheStatusFollowTheContract(t *testing.T) {
	cluster := startSandbox(t).Cluster(initialized)
	worker := cluster.Worker()
	published := worker.WaitReady()

	controller := metav1.GetControllerOf(published)
	if published.Type != clusterv1.ClusterSecretType || published.Labels[clusterv1.ClusterNameLabel] != cluster.Name ||
		controller == nil || controller.UID != worker.Config.UID || published.Annotations[annotation.IdempotencyKey] == "" ||
		string(published.Data["format"]) != "cloud-config" || !slices.Equal(slices.Sorted(maps.Keys(published.Data)), []string{"format", "value"}) {
		t.Errorf("the Secret is of type %s, with %+v", published.Type, published.ObjectMeta)
	}

	var entries []string
	for _, c := range worker.Config.Status.Conditions {
		entries = append(entries, c.Type+"="+string(c.Status)+" "+c.Reason)
	}
	for _, c := range worker.Config.GetV1Beta1Conditions() {
		entries = append(entries, "v1beta1 "+string(c.Type)+"="+string(c.Status))
	}
	if diff := cmp.Diff([]string{
		"Ready=True Ready", "DataSecretAvailable=True Available", "CertificatesAvailable=True Available", "Paused=False NotPaused",
		"DataPublished=True WorkerJoin", "v1beta1 Ready=True", "v1beta1 CertificatesAvailable=True", "v1beta1 DataSecretAvailable=True",
	}, entries); diff != "" {
		t.Error(diff)
	}
	if status := worker.Config.Status; status.DataSecretName != worker.Config.Name || status.ObservedGeneration != 1 {
		t.Errorf("the status is %+v", status)
	}
}

func TestCertificatesAreGeneratedOnlyWithoutAControlPlaneProvider(t *testing.T) {
	s := startSandbox(t)
	quickKeys := withSpec(bootstrapv1.KubeadmConfigSpec{
		ClusterConfiguration: bootstrapv1.ClusterConfiguration{EncryptionAlgorithm: bootstrapv1.EncryptionAlgorithmECDSAP256},
	})

	standalone := s.Cluster(harness.ClusterOptions{NoCertificates: true})
	payload := harness.CloudInit(t, standalone.ControlPlane(quickKeys).WaitReady().Data["value"])[0]
	for purpose, path := range map[string]string{"ca": "ca.key", "etcd": "etcd/ca.key", "proxy": "front-proxy-ca.key", "sa": "sa.key"} {
		var generated corev1.Secret
		if !s.Get(standalone.Name+"-"+purpose, &generated) || string(payload.File("/etc/kubernetes/pki/"+path).Content) != string(generated.Data["tls.key"]) {
			t.Errorf("the payload's %s is not the one in the cluster's Secret", path)
		}
		if !slices.ContainsFunc(generated.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == standalone.UID }) {
			t.Errorf("Secret %s would be deleted with the first Machine", generated.Name)
		}
	}

	provided := s.Cluster(harness.ClusterOptions{NoCertificates: true, ControlPlaneVersion: "v1.34.3"})
	first := provided.ControlPlane(quickKeys)
	waitBlocked(t, first, conditions.MissingCertificate, provided.Name+"-")
	if provided.InitLock() != nil {
		t.Error("the lock was taken for a payload that cannot be rendered")
	}
	provided.CreateCertificates()
	first.WaitReady()
}

func TestExternalEtcdCertificatesAreTheUsersToSupply(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{NoCertificates: true})
	first := cluster.ControlPlane(withSpec(bootstrapv1.KubeadmConfigSpec{ClusterConfiguration: bootstrapv1.ClusterConfiguration{
		EncryptionAlgorithm: bootstrapv1.EncryptionAlgorithmECDSAP256,
		Etcd: bootstrapv1.Etcd{External: bootstrapv1.ExternalEtcd{
			Endpoints: []string{"https://etcd.test:2379"}, CAFile: "/etc/etcd/ca.crt", CertFile: "/etc/etcd/client.crt", KeyFile: "/etc/etcd/client.key",
		}},
	}}))
	waitBlocked(t, first, conditions.MissingCertificate)

	s.Create(newSecret(cluster.Name+"-etcd", "tls.crt", "etcd-ca"), newSecret(cluster.Name+"-apiserver-etcd-client", "tls.crt", "etcd-crt", "tls.key", "etcd-key"))
	harness.MustContain(t, getData(first.WaitReady()), "/etc/etcd/client.key", "etcd-key", "etcd-ca", "/etc/kubernetes/pki/ca.key")
}

func TestAUsersOwnDiscoveryNeedsNoWorkloadCluster(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(harness.ClusterOptions{Initialized: true, NoKubeconfig: true})
	discovering := func(discovery bootstrapv1.Discovery) *harness.Node {
		return cluster.Worker(withSpec(bootstrapv1.KubeadmConfigSpec{JoinConfiguration: bootstrapv1.JoinConfiguration{Discovery: discovery}}))
	}
	byToken := discovering(bootstrapv1.Discovery{BootstrapToken: bootstrapv1.BootstrapTokenDiscovery{Token: "abcdef.0123456789abcdef"}})
	byFile := discovering(bootstrapv1.Discovery{File: bootstrapv1.FileDiscovery{
		KubeConfigPath: "/etc/discovery.conf",
		KubeConfig:     bootstrapv1.FileDiscoveryKubeConfig{User: bootstrapv1.KubeConfigUser{Exec: bootstrapv1.KubeConfigAuthExec{Command: "get-token"}}},
	}})
	harness.MustContain(t, getData(byToken.WaitReady()), "abcdef.0123456789abcdef")
	harness.MustContain(t, getData(byFile.WaitReady()), "/etc/discovery.conf", "https://api.cluster.test:6443", "get-token")
}

func TestTheKubeadmAPIFollowsTheOwnersVersion(t *testing.T) {
	cluster := startSandbox(t).Cluster(initialized)
	harness.MustContain(t, getData(cluster.Worker(harness.NodeOptions{Version: "v1.30.3"}).WaitReady()), "kubeadm.k8s.io/v1beta3")
	harness.MustContain(t, getData(cluster.Pool(harness.NodeOptions{Version: "v1.31.0"}).WaitReady()), "kubeadm.k8s.io/v1beta4")
}

func TestOnlyAMachineCanBeAControlPlane(t *testing.T) {
	cluster := startSandbox(t).Cluster(harness.ClusterOptions{})
	pool := cluster.Pool(harness.NodeOptions{Labels: map[string]string{clusterv1.MachineControlPlaneLabel: ""}})
	waitBlocked(t, pool, conditions.WaitingForControlPlane)
	cluster.Initialize()
	if strings.Contains(getData(pool.WaitReady()), "PRIVATE KEY") {
		t.Error("a pool was given the cluster's keys")
	}
}
