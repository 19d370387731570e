package migration_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// network simulates kube-proxy. The API server dials Services through it,
// so the webhook configurations stay as they are shipped.
type network struct {
	configFile string
	// routes maps a Service's address to a process's, on loopback.
	routes sync.Map
}

func newNetwork(t *testing.T) *network {
	t.Helper()
	dir := t.TempDir()
	n, socket := &network{configFile: filepath.Join(dir, "egress.yaml")}, filepath.Join(dir, "s")
	writeFile(t, n.configFile, fmt.Sprintf(`apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}}]
`, socket))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	harness.Must(t, err)
	server := &http.Server{Handler: n, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	t.Cleanup(func() { _ = server.Close() })
	return n
}

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var backend net.Conn
	err := errors.New("the Service has no endpoint")
	if address, routed := n.routes.Load(r.URL.Host); routed {
		backend, err = new(net.Dialer).DialContext(r.Context(), "tcp", address.(string))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer backend.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go io.Copy(backend, caller) //nolint:errcheck // Either side may hang up.
	_, _ = io.Copy(caller, backend)
}

// pod is the process that simulates a Deployment's pods.
type pod struct {
	*harness.Process
	// ca verifies its webhooks.
	ca []byte
}

const (
	upstreamNamespace, upstreamManager = "capi-kubeadm-bootstrap-system", "capi-kubeadm-bootstrap-controller-manager"
	ourNamespace, ourWatcher           = "bootstream-system", "bootstream-watcher"
	ourWebhook                         = "bootstream-webhook"
)

var deployments = []client.ObjectKey{
	{Namespace: upstreamNamespace, Name: upstreamManager}, {Namespace: ourNamespace, Name: ourWebhook}, {Namespace: ourNamespace, Name: ourWatcher},
}

// stopPods ends the process of each Deployment that is gone.
func (s *testEnv) stopPods() {
	for _, key := range deployments {
		if p := s.pods[key.Name]; p != nil && s.deployment(key) == nil {
			p.Stop()
			delete(s.pods, key.Name)
		}
	}
}

// reconcilePods does what the kubelet and cert-manager would: it starts the pods, and injects their CAs.
func (s *testEnv) reconcilePods() {
	for _, key := range deployments {
		deployment := s.deployment(key)
		if deployment == nil {
			continue
		}
		if s.pods[key.Name] == nil {
			s.pods[key.Name] = s.startPod(deployment)
		}
		before, replicas := client.MergeFrom(deployment.DeepCopy()), *deployment.Spec.Replicas
		deployment.Status = appsv1.DeploymentStatus{
			ObservedGeneration: deployment.Generation, Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		}
		harness.Must(s.t, s.Client.Status().Patch(s.t.Context(), deployment, before))
	}
	s.injectCAs()
}

func (s *testEnv) deployment(key client.ObjectKey) *appsv1.Deployment {
	deployment := &appsv1.Deployment{}
	if err := s.Client.Get(s.t.Context(), key, deployment); err != nil {
		harness.Must(s.t, client.IgnoreNotFound(err))
		return nil
	}
	return deployment
}

// startPod gives the two that serve webhooks their manifests' arguments. The
// watcher stands for the whole pipeline.
func (s *testEnv) startPod(deployment *appsv1.Deployment) *pod {
	args := deployment.Spec.Template.Spec.Containers[0].Args
	switch deployment.Name {
	case upstreamManager:
		return s.serveWebhooks(upstreamNamespace, "capi-kubeadm-bootstrap-webhook-service", func(flags []string) *harness.Process {
			return s.startUpstreamPod(slices.Concat(args, flags))
		})
	case ourWebhook:
		return s.serveWebhooks(ourNamespace, ourWebhook, func(flags []string) *harness.Process {
			// All that passes when immutability is enforced passes when it only warns.
			return s.Launch(args[0], slices.Concat(args[1:], flags, []string{"--immutability=enforce"})...).WaitReady()
		})
	default:
		return &pod{Process: s.StartBootstream("--namespace=", "--system-namespace="+ourNamespace, "--leader-elect", "--webhook-port=-1", shortTTL)}
	}
}

func (s *testEnv) serveWebhooks(namespace, name string, start func(flags []string) *harness.Process) *pod {
	chain, key, err := cert.GenerateSelfSignedCertKey(name+"."+namespace+".svc", nil, nil)
	harness.Must(s.t, err)
	dir, port := s.t.TempDir(), harness.FreePort(s.t)
	writeFile(s.t, filepath.Join(dir, "tls.crt"), string(chain))
	writeFile(s.t, filepath.Join(dir, "tls.key"), string(key))
	p := &pod{ca: chain, Process: start([]string{fmt.Sprint("--webhook-port=", port), "--webhook-cert-dir=" + dir, "--diagnostics-address=0", shortTTL})}

	var service corev1.Service
	harness.Must(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &service))
	s.network.routes.Store(net.JoinHostPort(service.Spec.ClusterIP, "443"), fmt.Sprint("127.0.0.1:", port))
	return p
}

func (s *testEnv) injectCAs() {
	var (
		validating admissionv1.ValidatingWebhookConfigurationList
		mutating   admissionv1.MutatingWebhookConfigurationList
		crds       apiextensionsv1.CustomResourceDefinitionList
	)
	ctx := s.t.Context()
	harness.Must(s.t, errors.Join(s.Client.List(ctx, &validating), s.Client.List(ctx, &mutating), s.Client.List(ctx, &crds, client.HasLabels{"cluster.x-k8s.io/provider"})))
	for _, crd := range crds.Items {
		s.inject(&crd, func(ca []byte) { crd.Spec.Conversion.Webhook.ClientConfig.CABundle = ca })
	}
	for _, c := range mutating.Items {
		s.inject(&c, func(ca []byte) { c.Webhooks[0].ClientConfig.CABundle = ca })
	}
	for _, c := range validating.Items {
		s.inject(&c, func(ca []byte) { c.Webhooks[0].ClientConfig.CABundle, c.Webhooks[1].ClientConfig.CABundle = ca, ca })
	}
}

// inject sets the CA of the provider that the object's annotation names.
func (s *testEnv) inject(object client.Object, set func(ca []byte)) {
	namespace, _, _ := strings.Cut(object.GetAnnotations()["cert-manager.io/inject-ca-from"], "/")
	server := s.pods[map[string]string{upstreamNamespace: upstreamManager, ourNamespace: ourWebhook}[namespace]]
	if server == nil {
		s.t.Fatalf("%s needs a CA from %q, where nothing runs", object.GetName(), namespace)
	}
	before := client.MergeFrom(object.DeepCopyObject().(client.Object))
	set(server.ca)
	harness.Must(s.t, s.Client.Patch(s.t.Context(), object, before))
}

// startUpstreamPod gives the process a mount namespace with the file from which
// a pod learns its namespace. Without that, upstream cannot elect a leader.
func (s *testEnv) startUpstreamPod(args []string) *harness.Process {
	const asPod = `dir=/var/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs none /var/run && mkdir -p $dir && printf %s "$0" >$dir/namespace && exec "$@"`
	unshare := []string{"--map-root-user", "--mount", "sh", "-c", asPod, upstreamNamespace}
	if out, err := exec.CommandContext(s.t.Context(), "unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		harness.Skip(s.t, "needs a mount namespace: %v: %s", err, out)
	}
	health := harness.FreeAddress(s.t)
	p := harness.StartProcess(s.t, "upstream", "unshare", slices.Concat(unshare, []string{harness.Tool(s.t, "kubeadm-bootstrap-manager")}, args, []string{
		"--kubeconfig=" + s.ManagementUser.KubeconfigFile(s.t), "--namespace=" + s.Namespace, "--health-addr=" + health,
	})...)
	p.HealthAddr = health
	return p.WaitReady()
}
