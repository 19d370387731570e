package pipeline_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// installSecretWebhook has mutate change each data Secret that is written in the sandbox, until uninstall is called.
func installSecretWebhook(t *testing.T, s *harness.Sandbox, mutate func(*corev1.Secret)) (uninstall func()) {
	t.Helper()
	var called, uninstalled atomic.Bool
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		called.Store(true)
		var secret corev1.Secret
		if err := json.Unmarshal(request.Object.Raw, &secret); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		if !uninstalled.Load() && strings.Contains(getData(&secret), "kubeadm join") {
			mutate(&secret)
		}
		mutated, _ := json.Marshal(&secret)
		return admission.PatchResponseFromRaw(request.Object.Raw, mutated)
	})})
	t.Cleanup(server.Close)
	harness.Must(t, s.Client.Create(t.Context(), &admissionregistrationv1.MutatingWebhookConfiguration{
		Name: s.Namespace,
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name: "secrets.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionregistrationv1.SideEffectClassNone),
			ClientConfig: admissionregistrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create, admissionregistrationv1.Update},
				APIGroups:  []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"},
			}},
		}},
	}))
	waitUntil(t, "the webhook to be called", func() bool {
		probe := &corev1.Secret{Namespace: s.Namespace, Name: "probe"}
		harness.Must(t, s.Client.Create(t.Context(), probe, client.DryRunAll))
		return called.Load()
	})
	return func() { uninstalled.Store(true) }
}

// waitForTwoRenewals checks that each node's published token is renewed or replaced twice from now on.
func waitForTwoRenewals(t *testing.T, s *harness.Sandbox, nodes ...*harness.Node) {
	t.Helper()
	expiries := map[*harness.Node]sets.Set[time.Time]{}
	harness.WaitUntil(t, "two renewals", func() (err error) {
		for _, n := range nodes {
			if expiries[n] == nil {
				expiries[n] = sets.New[time.Time]()
			}
			if token := s.Workload.TokenSecret(t, getToken(n.Secret())); token != nil {
				expiries[n].Insert(getExpiry(t, token))
			}
			if len(expiries[n]) < 3 {
				err = fmt.Errorf("%s has had the expiries %v; its conditions are %+v", n.Config.Name, expiries[n], n.Refresh().Status.Conditions)
			}
		}
		return err
	})
	for _, n := range nodes {
		mustAuthenticate(t, s, getToken(n.Secret()))
	}
}

func TestTokensAreRenewedWhileAWebhookRemovesTheSecretsMetadata(t *testing.T) {
	t.Parallel()
	for removed, mutate := range map[string]func(*corev1.Secret){
		"annotations":     func(secret *corev1.Secret) { secret.Annotations = nil },
		"owner reference": func(secret *corev1.Secret) { secret.OwnerReferences = nil },
	} {
		t.Run(removed, func(t *testing.T) {
			runInBothDeployments(t, func(t *testing.T, start startFunc) {
				s := newSandbox(t)
				watcher := start(s, shortTTL)
				uninstall := installSecretWebhook(t, s, mutate)
				cluster := s.Cluster(initialized)
				worker, pool := cluster.Worker(), cluster.Pool()
				pool.Join()
				for _, n := range []*harness.Node{worker, pool} {
					n.WaitReady()
					n.SetDataSecretName(n.Config.Name)
					harness.MustContain(t, n.WaitCondition(conditions.DegradedCondition, metav1.ConditionTrue, "SecretMetadataRemoved").Message, removed)
				}
				checksum := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum]
				watcher.Restart()
				waitForTwoRenewals(t, s, worker, pool)

				uninstall()
				for _, n := range []*harness.Node{worker, pool} {
					waitUntil(t, "the condition to clear", func() bool {
						return meta.FindStatusCondition(n.Refresh().Status.Conditions, conditions.DegradedCondition) == nil
					})
					waitControlled(t, n)
					getRecord(t, n)
				}
				if current := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum]; current != checksum || checksum == "" {
					t.Errorf("config-checksum changed from %q to %q", checksum, current)
				}
			})
		})
	}
}

func TestTheTokenOfAnImmutablePoolSecretIsRenewed(t *testing.T) {
	runInBothDeployments(t, func(t *testing.T, start startFunc) {
		s := newSandbox(t)
		start(s, shortTTL, "--token-overlap=1")
		installSecretWebhook(t, s, func(secret *corev1.Secret) { secret.Immutable = new(true) })
		cluster := s.Cluster(initialized)
		rotating, edited := cluster.Pool(), cluster.Pool()
		rotating.Join()
		rotating.WaitReady()
		edited.WaitReady()
		s.Update(edited.Config, func() { edited.Config.Spec = withCommand("echo edited").Spec })

		for _, pool := range []*harness.Node{rotating, edited} {
			waitBlocked(t, pool, conditions.RequestFailed, "immutable")
		}
		for _, pool := range []*harness.Node{rotating, edited} {
			// The recorded expiry shows a renewal. A failed rotation also extends the token, but only for a while.
			waitFreshToken(t, pool)
		}
		for _, pool := range []*harness.Node{rotating, edited} {
			waitFreshToken(t, pool)
			mustAuthenticate(t, s, getToken(pool.Secret()))
			waitBlocked(t, pool, conditions.RequestFailed, "immutable")
		}
	})
}

func TestAPoolsTokenIsRenewedWhileItsSourceCannotBeRead(t *testing.T) {
	s := newSandbox(t)
	proxy := s.ManagementUser.Proxy(t)
	s.ManagementUser = proxy.User
	s.StartBootstream(shortTTL)
	source := newSecret("source", "text", "one")
	s.Create(source)
	pool := s.Cluster(initialized).Pool(withFileFrom("source", "text"))
	pool.Join()
	pool.WaitReady()

	proxy.Inject(func(r harness.Request) harness.Fault {
		if r.Name == source.Name {
			return harness.Fault{Status: http.StatusForbidden}
		}
		return harness.Fault{}
	})
	s.Update(source, func() { source.Data["text"] = []byte("second") })
	waitBlocked(t, pool, conditions.RequestFailed, "source")
	waitForTwoRenewals(t, s, pool)

	token := getToken(pool.Secret())
	proxy.ClearFaults()
	waitData(t, pool, "second")
	waitNewToken(t, pool, token)
}

func TestAdoptionUnderOwnerReferencesPermissionEnforcement(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true, Management: func(e *envtest.Environment) {
		e.ControlPlane.APIServer.Configure().Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	}})
	s := env.Sandbox(t)
	nats := "--nats-url=" + harness.StartNATS(t, 1).URL
	s.Launch("renderer", nats)
	s.Launch("watcher", nats, shortTTL)

	shipped := readWriterRules(t)
	var withoutDelete []rbacv1.PolicyRule
	for _, rule := range shipped {
		rule.Verbs = slices.DeleteFunc(slices.Clone(rule.Verbs), func(verb string) bool { return verb == "delete" })
		withoutDelete = append(withoutDelete, rule)
	}
	s.ManagementUser = env.Management.NewUser(t, "writer")
	s.ManagementUser.Grant(t, s.Namespace, withoutDelete...)
	s.Launch("secret-writer", nats)

	cluster := s.Cluster(initialized)
	nodes := []*harness.Node{cluster.Worker(), cluster.Pool()}
	for _, n := range nodes {
		secret := n.WaitReady()
		s.Update(secret, func() { secret.OwnerReferences = nil })
		waitBlocked(t, n, conditions.RequestFailed, "ownerRef")
	}
	waitForTwoRenewals(t, s, nodes...)

	s.ManagementUser.Grant(t, s.Namespace, shipped...)
	for _, n := range nodes {
		waitControlled(t, n)
		n.WaitReady()
	}
}

func readWriterRules(t *testing.T) []rbacv1.PolicyRule {
	t.Helper()
	manifest, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy/k8s/base/secret-writer/rbac.yaml"))
	harness.Must(t, err)
	var rules []rbacv1.PolicyRule
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		var role rbacv1.ClusterRole
		harness.Must(t, yaml.Unmarshal([]byte(document), &role))
		rules = append(rules, role.Rules...)
	}
	return rules
}
