package node

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/kubeconfig"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const admin = "kubectl --kubeconfig /etc/kubernetes/admin.conf "

func TestAClusterBootsFromItsSecrets(t *testing.T) {
	t.Parallel()
	first, second, worker := startMachine(t, "first"), startMachine(t, "second"), startMachine(t, "worker")
	connect(first, second, worker)

	s := harness.Shared(t).Sandbox(t)
	s.StartBootstream()
	s.Create(&corev1.Secret{Name: "binary", Data: map[string][]byte{"key": {0, 0xff, '\r', '\n', 0x80}}})
	cluster := s.Cluster(harness.ClusterOptions{NoCertificates: true, NoKubeconfig: true, Edit: func(c *clusterv1.Cluster) {
		c.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: address(0), Port: 6443}
	}})
	controlPlane := harness.NodeOptions{Spec: readSpec(t, "control-plane")}

	first.boot(cluster.ControlPlane(controlPlane).WaitReady().Data["value"])
	first.expect("grep -c gitVersion /var/log/version.json", "1")
	ca := &corev1.Secret{}
	s.Get(cluster.Name+"-ca", ca)
	first.expect("cat /etc/kubernetes/pki/ca.crt", strings.TrimSpace(string(ca.Data["tls.crt"])))

	// From here on bootstream puts its tokens in the cluster that has just come up.
	s.Create(kubeconfig.GenerateSecret(cluster.Cluster, getAdminKubeconfig(first)))
	cluster.Initialize()

	workerData := cluster.Worker(harness.NodeOptions{
		Spec:        readSpec(t, "worker"),
		Annotations: map[string]string{annotation.Compression: "gzip"},
	}).WaitReady().Data["value"]
	worker.boot(workerData)
	expectJoinedWithOurToken(first, worker)
	expectWorkerSpec(worker)

	second.boot(cluster.ControlPlane(controlPlane).WaitReady().Data["value"])
	expectJoinedWithOurToken(first, second)
	second.expect(admin+"--server https://"+address(1)+":6443 get nodes -l node-role.kubernetes.io/control-plane -o name", "node/first\nnode/second")
}

// getAdminKubeconfig reaches the machine's API server from outside its network.
func getAdminKubeconfig(m *machine) []byte {
	m.t.Helper()
	config, err := clientcmd.Load([]byte(m.run("cat /etc/kubernetes/admin.conf")))
	harness.Must(m.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.TLSServerName = "https://"+m.forward("6443"), "api.example.test"
	}
	data, err := clientcmd.Write(*config)
	harness.Must(m.t, err)
	return data
}

func expectJoinedWithOurToken(controlPlane, m *machine) {
	m.t.Helper()
	joinConfig := m.run("cat /run/kubeadm/kubeadm-join-config.yaml")
	if !strings.Contains(joinConfig, "sha256:") || strings.Contains(joinConfig, "unsafeSkipCAVerification: true") {
		m.t.Errorf("%s did not pin the cluster's CA", m.name)
	}
	tokenID, _, _ := strings.Cut(harness.TokenIn([]byte(joinConfig)), ".")
	controlPlane.expect(admin+"get csr node-"+m.name+" -o jsonpath={.spec.username}", "system:bootstrap:"+tokenID)
	m.expect("kubectl --kubeconfig "+kubeletKubeconfig+" auth whoami -o jsonpath={.status.userInfo.username}", "system:node:"+m.name)
}

func expectWorkerSpec(m *machine) {
	m.t.Helper()
	m.expect("cat /var/log/steps", "boot\n3 disks on WORKER\npre: not joined\npost: joined")
	m.expect("od -An -tx1 /etc/example/key.bin", "00 ff 0d 0a 80")
	m.expect("stat -c '%U:%G %a' /etc/example/key.bin /etc/example/count.sh", "daemon:daemon 400\nroot:root 750")
	m.expect("getent passwd steward | cut -d: -f5", "Steward #1")
	m.expect("grep -h ^steward /etc/sudoers.d/*", "steward ALL=(ALL) NOPASSWD: ALL")
	for _, expected := range []string{"--node-labels=example.test/pool=blue", fmt.Sprint("--register-with-taints=", clusterv1.NodeUninitializedTaint.ToString())} {
		m.expect("grep -o -e "+expected+" /var/lib/kubelet/kubeadm-flags.env", expected)
	}
}
