package harness

import (
	"path/filepath"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Scheme knows Kubernetes' types, CRDs and Cluster API's v1beta2 types.
var Scheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1.AddToScheme, bootstrapv1.AddToScheme, controlplanev1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}()

// Env is a pair of API servers, each on its own etcd. No controller runs on them.
type Env struct {
	// Management has Cluster API's CRDs. It has no webhooks, so use v1beta2 only.
	Management *APIServer
	// Workload stands for every workload cluster, and accepts bootstrap tokens.
	Workload *APIServer
}

// EnvOptions change an [Env]. The zero value suits most tests.
type EnvOptions struct {
	// NoAudit spares the servers the audit log that [User.Requests] reads.
	NoAudit bool
	// Management may change that server before it starts: its flags, CRDs or webhooks.
	Management func(*envtest.Environment)
}

var shared = sync.OnceValue(func() *Env { return NewEnv(process, EnvOptions{}) })

// Shared returns the Env that all tests of the package share, and starts it on
// first use. The package's TestMain must call [Main].
func Shared(t T) *Env {
	t.Helper()
	Tool(t, "kube-apiserver")
	Tool(t, "etcd")
	return shared()
}

// NewEnv starts an Env for a test that changes something cluster-wide.
func NewEnv(t T, options EnvOptions) *Env {
	t.Helper()
	env := &Env{Management: newAPIServer(t, !options.NoAudit), Workload: newAPIServer(t, !options.NoAudit)}
	env.Management.Environment.CRDs = loadClusterAPICRDs(t)
	if options.Management != nil {
		options.Management(env.Management.Environment)
	}
	env.Workload.Environment.ControlPlane.APIServer.Configure().Set("enable-bootstrap-token-auth", "true")

	workloadStarted := make(chan error)
	go func() { workloadStarted <- env.Workload.start() }()
	managementErr, workloadErr := env.Management.start(), <-workloadStarted
	Must(t, managementErr)
	Must(t, workloadErr)
	return env
}

// loadClusterAPICRDs returns the CRDs of core and the two kubeadm providers, with
// the contract labels that their kustomizations add.
func loadClusterAPICRDs(t T) []*apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	options := envtest.CRDInstallOptions{ErrorIfPathMissing: true}
	for _, provider := range []string{"core", "bootstrap/kubeadm", "controlplane/kubeadm"} {
		options.Paths = append(options.Paths, filepath.Join(ClusterAPIDir(t), provider, "config", "crd", "bases"))
	}
	Must(t, envtest.ReadCRDFiles(&options))
	for _, crd := range options.CRDs {
		if strings.HasPrefix(crd.Spec.Names.Kind, "Kubeadm") {
			crd.Labels = map[string]string{"cluster.x-k8s.io/v1beta1": "v1beta1", "cluster.x-k8s.io/v1beta2": "v1beta2"}
		}
	}
	return options.CRDs
}
