package pipeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestTheFirstKubeconfigThatIsSetIsUsed(t *testing.T) {
	s := startSandbox(t)
	users, kubeconfigs := map[string]*harness.User{}, map[string]string{}
	for _, name := range []string{"default", "kamaji", "key", "named", "rotated"} {
		users[name] = s.Workload.NewUser(t, s.Namespace+"-"+name, "system:masters")
		kubeconfigs[name] = string(users[name].Kubeconfig(t))
	}
	kamaji := schema.GroupVersionKind{Group: "controlplane.cluster.x-k8s.io", Version: "v1alpha1", Kind: "KamajiControlPlane"}
	installKind(t, s, kamaji)
	controlPlane := createObject(t, s, kamaji, "{metadata: {name: hosted}}")
	cluster := s.Cluster(harness.ClusterOptions{Initialized: true, NoKubeconfig: true, Edit: func(c *clusterv1.Cluster) {
		c.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: kamaji.Group, Kind: kamaji.Kind, Name: "hosted"}
	}})
	named := newSecret("named", "value", kubeconfigs["named"])
	s.Create(named, newSecret(cluster.Name+"-kubeconfig", "value", kubeconfigs["default"], "other", kubeconfigs["key"]))

	expectUser := func(name string) {
		t.Helper()
		waitUntilIdle(t, s)
		cluster.Worker().WaitReady()
		for other, user := range users {
			if used := len(user.Requests(t)) > 0; used != (other == name) {
				t.Errorf("expecting the %s kubeconfig: %s was used = %t", name, other, used)
			}
		}
	}
	annotate := func(annotations map[string]string) {
		s.Update(cluster.Cluster, func() { cluster.Annotations = annotations })
	}

	setField(t, s, controlPlane, "super-admin.svc", "metadata", "annotations", "kamaji.clastix.io/kubeconfig-secret-key")
	expectUser("default")
	s.Create(newSecret("hosted-admin-kubeconfig", "admin.conf", "unused", "super-admin.svc", kubeconfigs["kamaji"]))
	expectUser("kamaji")
	annotate(map[string]string{annotation.KubeconfigSecretKey: "other"})
	expectUser("key")
	annotate(map[string]string{annotation.KubeconfigSecretName: "named"})
	expectUser("named")
	s.Update(named, func() { named.Data["value"] = []byte(kubeconfigs["rotated"]) })
	expectUser("rotated")

	annotate(map[string]string{annotation.KubeconfigSecretKey: "absent"})
	waitUntilIdle(t, s)
	worker := cluster.Worker()
	waitBlocked(t, worker, conditions.InvalidKubeconfig, `"absent"`, "[other, value]")
	annotate(map[string]string{annotation.Prefix + "kubeconfig-secret": "named"})
	waitBlocked(t, worker, conditions.InvalidAnnotation, "kubeconfig-secret;")
	annotate(map[string]string{annotation.TokenPolicy: "extend"})
	worker.WaitReady()
	harness.MustContain(t, worker.WaitCondition(conditions.DegradedCondition, "True", "").Message, annotation.TokenPolicy)
}

func TestAKubeconfigThatWouldRunACommandOrReadAFileIsRefused(t *testing.T) {
	s := startSandbox(t)
	marker, file := filepath.Join(t.TempDir(), "ran"), s.WorkloadUser.KubeconfigFile(t)
	for field, edit := range map[string]func(*clientcmdapi.AuthInfo, *clientcmdapi.Cluster){
		"exec": func(user *clientcmdapi.AuthInfo, _ *clientcmdapi.Cluster) {
			*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", Command: "touch", Args: []string{marker}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			}}
		},
		"auth-provider": func(user *clientcmdapi.AuthInfo, _ *clientcmdapi.Cluster) {
			user.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc"}
		},
		"tokenFile":             func(user *clientcmdapi.AuthInfo, _ *clientcmdapi.Cluster) { user.TokenFile = file },
		"client-key":            func(user *clientcmdapi.AuthInfo, _ *clientcmdapi.Cluster) { user.ClientKey = file },
		"certificate-authority": func(_ *clientcmdapi.AuthInfo, cluster *clientcmdapi.Cluster) { cluster.CertificateAuthority = file },
	} {
		kubeconfig, err := clientcmd.LoadFromFile(file)
		harness.Must(t, err)
		current := kubeconfig.Contexts[kubeconfig.CurrentContext]
		edit(kubeconfig.AuthInfos[current.AuthInfo], kubeconfig.Clusters[current.Cluster])
		text, err := clientcmd.Write(*kubeconfig)
		harness.Must(t, err)

		cluster := s.Cluster(harness.ClusterOptions{Initialized: true, NoKubeconfig: true})
		s.Create(newSecret(cluster.Name+"-kubeconfig", "value", string(text)))
		waitBlocked(t, cluster.Worker(), conditions.InvalidKubeconfig, "refused", field)
	}
	if _, err := os.Stat(marker); err == nil || len(s.WorkloadUser.Requests(t)) > 0 {
		t.Error("a refused kubeconfig was used")
	}
}
