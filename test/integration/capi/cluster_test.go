package capi

import (
	"fmt"
	"strings"
	"testing"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const clusterName = "test"

// kubelet is the part of a nodeRegistration that the tests change.
type kubelet struct{ Labels, Ciphers string }

var (
	original = kubelet{"stage=original", "TLS_AES_128_GCM_SHA256"}
	hardened = kubelet{"stage=hardened,zone=a", "TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256"}
	labelled = kubelet{"stage=labelled", original.Ciphers}
)

// clusterSize is what a user wants of a cluster. It fills in a manifest of testdata.
type clusterSize struct {
	Manifest                          string
	Version, WorkerVersion            string
	ControlPlanes, Workers, Instances int
	Init, Join, Worker, Pool          kubelet
	WorkerTemplate, AuditDays, Etcd   string
	// Annotation is a line of YAML for the metadata that reaches Machines' configs.
	Annotation string
	// V1Beta1 has the workers' template and the pool's config written in that version.
	V1Beta1 bool
}

// cluster is one Cluster, with a namespace, a workload server and an infrastructure provider.
type cluster struct {
	clusterSize
	// t is the current step's.
	t                       *testing.T
	sandbox                 *harness.Sandbox
	management              *management
	simulatedInfrastructure *simulatedInfrastructure
}

func (m *management) newCluster(t *testing.T, env *harness.Env) *cluster {
	t.Helper()
	c := &cluster{t: t, sandbox: env.Sandbox(t), management: m, simulatedInfrastructure: newSimulatedInfrastructure(t, env.Workload),
		Manifest: "cluster.yaml", Version: harness.KubernetesVersion, WorkerVersion: harness.KubernetesVersion,
		ControlPlanes: 1, Workers: 1, Instances: 1, Init: original, Join: original, Worker: original, Pool: original,
		WorkerTemplate: "workers-1", AuditDays: "7", Etcd: env.Workload.Environment.ControlPlane.Etcd.URL.String()}
	etcd := harness.NewCertificates(t).GetByPurpose(secret.EtcdCA).KeyPair
	c.createOpaqueSecret(secret.EtcdCA, map[string][]byte{secret.TLSCrtDataName: etcd.Cert})
	c.createOpaqueSecret(secret.APIServerEtcdClient, map[string][]byte{secret.TLSCrtDataName: etcd.Cert, secret.TLSKeyDataName: etcd.Key})
	// The workload server does not trust the CA that the control plane provider is yet to make.
	c.createOpaqueSecret(secret.Kubeconfig, map[string][]byte{secret.KubeconfigDataName: c.sandbox.WorkloadUser.Kubeconfig(t)})
	startProvider(t, c.sandbox, c.simulatedInfrastructure)
	return c
}

// createOpaqueSecret creates an opaque Secret, which the control plane provider leaves as it is.
func (c *cluster) createOpaqueSecret(purpose secret.Purpose, data map[string][]byte) {
	c.sandbox.Create(&corev1.Secret{Data: data,
		Name: secret.Name(clusterName, purpose), Labels: map[string]string{clusterv1.ClusterNameLabel: clusterName}})
}

// step runs a subtest, and ends the cluster's life if that fails.
func (c *cluster) step(name string, f func(t *testing.T)) {
	life := c.t
	passed := life.Run(name, func(t *testing.T) {
		c.t = t
		f(t)
	})
	if c.t = life; !passed {
		life.FailNow()
	}
}

// manifest builds the whole cluster from scratch.
func (c *cluster) manifest() string {
	c.t.Helper()
	manifests, err := template.ParseGlob("testdata/*.yaml")
	harness.Must(c.t, err)
	var manifest strings.Builder
	harness.Must(c.t, manifests.ExecuteTemplate(&manifest, c.Manifest, c.clusterSize))
	return manifest.String()
}

func (c *cluster) objects() (objects []*unstructured.Unstructured) {
	c.t.Helper()
	for _, document := range separator.Split(c.manifest(), -1) {
		object := &unstructured.Unstructured{}
		harness.Must(c.t, yaml.Unmarshal([]byte(document), object))
		object.SetNamespace(c.sandbox.Namespace)
		objects = append(objects, object)
	}
	return objects
}

func (c *cluster) tryApply() error {
	for _, object := range c.objects() {
		err := c.sandbox.Client.Apply(c.t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("user"), client.ForceOwnership)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) apply() {
	c.t.Helper()
	harness.Must(c.t, c.tryApply())
}

// get returns the error of reading an object of the cluster's namespace.
func (c *cluster) get(name string, into client.Object) error {
	return c.sandbox.Client.Get(c.t.Context(), client.ObjectKey{Namespace: c.sandbox.Namespace, Name: name}, into)
}

func (c *cluster) list(into client.ObjectList) {
	c.t.Helper()
	harness.Must(c.t, c.sandbox.Client.List(c.t.Context(), into, client.InNamespace(c.sandbox.Namespace)))
}

func (c *cluster) annotate(name string, object client.Object, key, value string) {
	c.t.Helper()
	harness.Must(c.t, c.get(name, object))
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, key, value)
	harness.Must(c.t, c.sandbox.Client.Patch(c.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

// writes returns all of bootstream's writes to the cluster's namespace so far.
func (c *cluster) writes() harness.Requests { return c.management.listWrites(c.t, c.sandbox.Namespace) }
