package telemetry_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// secretFixture is a namespace whose objects are full of markers.
type secretFixture struct {
	*harness.Sandbox
	markers
	t        *testing.T
	stateDir string
	cluster  *harness.Cluster
	// beforeEdit is when the pool had its first data.
	beforeEdit time.Time
	// spec has a marker in each field that can hold a secret.
	spec bootstrapv1.KubeadmConfigSpec
}

func newSecretFixture(t *testing.T) *secretFixture {
	t.Helper()
	p := &secretFixture{Sandbox: harness.Shared(t).Sandbox(t), markers: markers{}, t: t}
	var err error
	p.stateDir, err = os.MkdirTemp("", "state") //nolint:usetesting // The history's socket needs a shorter path than t.TempDir's.
	harness.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(p.stateDir) })
	p.cluster = p.Cluster(initialized)
	p.Create(newSecret("file", "text", p.addMarker("a file from a Secret")), newSecret("password", "text", p.addMarker("a password from a Secret")))
	p.spec.Files = []bootstrapv1.File{
		fileFrom("file"),
		{Path: "/etc/inline", Content: p.addMarker("an inline file")},
		{Path: "/etc/encoded", Content: base64.StdEncoding.EncodeToString([]byte(p.addMarker("an encoded file"))), Encoding: bootstrapv1.Base64},
	}
	p.spec.Users = []bootstrapv1.User{
		{Name: "inline", Passwd: p.addMarker("an inline password")},
		{Name: "sourced", PasswdFrom: bootstrapv1.PasswdSource{Secret: bootstrapv1.SecretPasswdSource{Name: "password", Key: "text"}}},
	}
	return p
}

func (p *secretFixture) node(name string) harness.NodeOptions {
	return harness.NodeOptions{Name: name, Spec: *p.spec.DeepCopy()}
}

// goodConfigs covers each role and format, with certificates that bootstream makes and a pool that changes.
func (p *secretFixture) goodConfigs() {
	first := p.node("init")
	first.Spec.InitConfiguration.BootstrapTokens = []bootstrapv1.BootstrapToken{{
		Token: bootstrapv1.BootstrapTokenString{ID: "abcdef", Secret: p.addMarker("a user's token for init")},
	}}
	ownToken, ignition := p.node("own-token"), p.node("ignition")
	ownToken.Spec.JoinConfiguration.Discovery.BootstrapToken.Token = "ghijkl." + p.addMarker("a user's token for a join")
	ignition.Spec.Format = bootstrapv1.Ignition
	pool, worker := p.cluster.Pool(p.node("pool")), p.cluster.Worker(p.node("worker"))
	for _, n := range []*harness.Node{
		p.Cluster(harness.ClusterOptions{NoCertificates: true}).ControlPlane(first), p.cluster.ControlPlane(p.node("control-plane")),
		worker, p.cluster.Worker(ownToken), p.cluster.Worker(ignition), pool,
	} {
		n.WaitReady()
	}

	edit := p.addMarker("an edited file")
	p.beforeEdit = time.Now()
	// The worker keeps its data, which gives `diff` a difference to report.
	for _, config := range []*bootstrapv1.KubeadmConfig{pool.Config, worker.Config} {
		p.Update(config, func() { config.Spec.Files[1].Content = edit })
	}
	harness.WaitUntil(p.t, "the edit", func() error {
		return errorUnless(bytes.Contains(pool.Secret().Data["value"], []byte(edit)), "the pool has its old data")
	})
}

func (p *secretFixture) badFiles() {
	template := func(content string) bootstrapv1.File {
		return bootstrapv1.File{Path: "/etc/bad", Content: content, ContentFormat: bootstrapv1.FileContentFormatTemplate}
	}
	p.Create(newSecret("template", "text", `{{ index "`+p.addMarker("a bad template in a Secret")+`" 99 }}`))
	sourced := fileFrom("template")
	sourced.ContentFormat = bootstrapv1.FileContentFormatTemplate
	ignition := p.node("bad-ignition")
	ignition.Spec.Format = bootstrapv1.Ignition
	ignition.Spec.Ignition.ContainerLinuxConfig.AdditionalConfig = "storage: {files: " + p.addMarker("a bad Ignition config") + "}"
	p.Create(newSecret("cloud-config", "text", "runcmd: *"+p.addMarker("a bad cloud-config in a Secret")))
	merged := p.node("bad-cloud-config")
	merged.Annotations = map[string]string{annotation.CloudConfigFrom: "secret/cloud-config/text"}

	for _, options := range []harness.NodeOptions{
		withFile("bad-template", template("{{ "+p.addMarker("a template that does not parse")+" }}")),
		withFile("bad-sourced-template", sourced),
		withFile("bad-encoding", bootstrapv1.File{Path: "/etc/bad", Content: "!" + p.addMarker("a file that is not base64"), Encoding: bootstrapv1.Base64}),
		ignition, merged,
	} {
		worker := p.cluster.Worker(options)
		harness.WaitUntil(p.t, options.Name+" to fail on its content", func() error {
			cause := conditions.GetBlocker(&worker.Refresh().Status)
			return errorUnless(cause.Reason == conditions.InvalidSpec || cause.Reason == "InvalidTemplate", "it is blocked by %+v", cause)
		})
	}
}

// badToken makes a spec that the API's own types refuse to decode, with an error that quotes it.
func (p *secretFixture) badToken() {
	p.cluster.Worker(harness.NodeOptions{Name: "bad-token", Annotations: map[string]string{clusterv1.PausedAnnotation: ""}})
	config := &unstructured.Unstructured{}
	config.SetGroupVersionKind(bootstrapv1.GroupVersion.WithKind("KubeadmConfig"))
	p.Get("bad-token", config)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":null},"spec":{"initConfiguration":{"bootstrapTokens":[{"token":%q}]}}}`, p.addMarker("a malformed token"))
	harness.Must(p.t, p.Client.Patch(p.t.Context(), config, client.RawPatch(types.MergePatchType, patch)))
	harness.WaitUntil(p.t, "the malformed token to be reported", func() error {
		p.Get("bad-token", config)
		return errorUnless(strings.Contains(fmt.Sprint(config.Object["status"]), "bootstrapTokens"), "the status is %v", config.Object["status"])
	})
}

func (p *secretFixture) badKubeconfigs() {
	// Some gateways repeat the request on their error pages.
	gateway := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, false)
		http.Error(w, string(request), http.StatusBadGateway)
	}))
	p.t.Cleanup(gateway.Close)
	kubeconfig := func(server, user string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
			clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: c, user: {%s}}]}`, server, user)
	}
	workload := p.WorkloadUser.Config.Host
	key := base64.StdEncoding.EncodeToString([]byte(p.addMarker("a malformed key in a kubeconfig")))
	for text, reason := range map[string]conditions.Reason{
		"users: *" + p.addMarker("a kubeconfig that does not parse"):                                                      conditions.InvalidKubeconfig,
		kubeconfig(workload, "exec: {command: login, args: ["+p.addMarker("a kubeconfig's command")+"]}"):                 conditions.InvalidKubeconfig,
		kubeconfig(workload, "client-certificate-data: "+key+", client-key-data: "+key):                                   conditions.InvalidKubeconfig,
		kubeconfig(workload, "token: "+p.addMarker("a kubeconfig's rejected token")):                                      conditions.WorkloadUnreachable,
		kubeconfig(gateway.URL, "token: "+p.addMarker("a token that a gateway repeats")):                                  conditions.WorkloadUnreachable,
		kubeconfig(strings.Replace(gateway.URL, "//", "//admin:"+p.addMarker("a password in a server's URL")+"@", 1), ""): conditions.WorkloadUnreachable,
	} {
		cluster := p.Cluster(harness.ClusterOptions{Initialized: true, NoKubeconfig: true, Certificates: p.cluster.Certificates})
		p.Create(newSecret(cluster.Name+"-kubeconfig", "value", text))
		waitBlocked(cluster.Worker(), reason)
	}
}

// refusedRequests has the API server refuse a write, and policies refuse or warn of others while they quote them.
func (p *secretFixture) refusedRequests() {
	frozen := p.cluster.Pool(p.node("frozen"))
	secret := frozen.WaitReady()
	p.Update(secret, func() { secret.Immutable = new(true) })
	p.Update(frozen.Config, func() { frozen.Config.Spec.PreKubeadmCommands = []string{"true"} })
	waitBlocked(frozen, conditions.RequestFailed)

	quote := p.addMarker("what a policy quotes")
	p.WorkloadUser = p.Workload.NewUser(p.t, p.Namespace+"-denied", "system:masters")
	p.quoteRequests(p.Management, p.ManagementUser, admissionv1.Warn, "warned", quote)
	p.quoteRequests(p.Management, p.ManagementUser, admissionv1.Deny, "denied", quote)
	p.quoteRequests(p.Workload, p.WorkloadUser, admissionv1.Deny, "bootstrap-token-", quote)
	p.cluster.Worker(p.node("warned")).WaitReady()
	waitBlocked(p.cluster.Worker(p.node("denied")), conditions.RequestFailed)
	waitBlocked(p.Cluster(initialized).Worker(), conditions.InvalidKubeconfig)
}

// quoteRequests installs a policy on the user's new Secrets whose names have a prefix, and waits until it acts.
func (p *secretFixture) quoteRequests(server *harness.APIServer, user *harness.User, action admissionv1.ValidationAction, prefix, quote string) {
	name := metav1.ObjectMeta{Name: p.Namespace + "-" + strings.ToLower(string(action))}
	harness.Must(p.t, server.Client.Create(p.t.Context(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			APIGroups:  []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}}}},
		Validations: []admissionv1.Validation{{
			Expression:        fmt.Sprintf("request.userInfo.username != %q || !object.metadata.name.startsWith(%q)", user.Name, prefix),
			MessageExpression: fmt.Sprintf("%q + object.data.map(key, object.data[key]).join(' ')", quote),
			Message:           quote,
		}},
	}}))
	harness.Must(p.t, server.Client.Create(p.t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{action},
	}}))

	var warnings strings.Builder
	config := rest.CopyConfig(user.Config)
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
	secrets := corev1client.NewForConfigOrDie(config).Secrets(corev1.NamespaceDefault)
	harness.WaitUntil(p.t, "the policy to quote a request", func() error {
		_, err := secrets.Create(p.t.Context(), newSecret(prefix+"0", "value", "foo"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		answer := fmt.Sprint(err, warnings.String())
		return errorUnless(strings.Contains(answer, quote+"Zm9v"), "the answer is %s", answer)
	})
}
