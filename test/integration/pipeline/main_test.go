// Package pipeline_test shows what bootstream does on real API servers, one
// file for each behaviour.
package pipeline_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// quietPeriod is long enough to detect an unexpected reconcile.
const quietPeriod = 1500 * time.Millisecond

var initialized = harness.ClusterOptions{Initialized: true}

// newSandbox returns a namespace of the shared servers for a parallel test.
func newSandbox(t *testing.T) *harness.Sandbox {
	t.Helper()
	t.Parallel()
	harness.DeleteExpiredTokens(t)
	return harness.Shared(t).Sandbox(t)
}

// startSandbox is newSandbox, with `bootstream run` serving it.
func startSandbox(t *testing.T, args ...string) *harness.Sandbox {
	t.Helper()
	s := newSandbox(t)
	s.StartBootstream(args...)
	return s
}

func getData(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	return string(secret.Data["value"])
}

func getToken(secret *corev1.Secret) string { return harness.TokenIn([]byte(getData(secret))) }

func getRecord(t *testing.T, n *harness.Node) *record.Record {
	t.Helper()
	rec := record.Parse(n.Secret().Annotations)
	if rec == nil {
		t.Fatalf("Secret %s has no record", n.Config.Name)
	}
	return rec
}

func mustAuthenticate(t *testing.T, s *harness.Sandbox, token string) {
	t.Helper()
	if !s.Workload.Authenticates(t, token) {
		t.Errorf("token %s does not authenticate at the workload cluster", token)
	}
}

// waitBlocked waits until the config is not Ready, for a reason and with a message that has each of parts.
func waitBlocked(t *testing.T, n *harness.Node, reason conditions.Reason, parts ...string) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprintf("%s to be blocked by %s", n.Config.Name, reason), func() error {
		status := &n.Refresh().Status
		ready := meta.FindStatusCondition(status.Conditions, bootstrapv1.KubeadmConfigReadyCondition)
		if conditions.GetBlocker(status).Reason != reason || ready.Status != metav1.ConditionFalse {
			return fmt.Errorf("its conditions are %+v", status.Conditions)
		}
		for _, part := range parts {
			if !strings.Contains(ready.Message, part) {
				return fmt.Errorf("%q is missing from %q", part, ready.Message)
			}
		}
		return nil
	})
}

// waitData waits until the config's data has each of parts, and returns its Secret.
func waitData(t *testing.T, n *harness.Node, parts ...string) (secret *corev1.Secret) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprintf("the data of %s to have %q", n.Config.Name, parts), func() error {
		secret = n.Secret()
		for _, part := range parts {
			if !strings.Contains(getData(secret), part) {
				return fmt.Errorf("%q is missing; the conditions are %+v", part, n.Refresh().Status.Conditions)
			}
		}
		return nil
	})
	return secret
}

// waitNewToken waits until the config's data has another token than old, and returns it.
func waitNewToken(t *testing.T, n *harness.Node, old string) (token string) {
	t.Helper()
	waitUntil(t, "a new token", func() bool {
		token = getToken(n.Secret())
		return token != "" && token != old
	})
	return token
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	harness.WaitUntil(t, what, func() error { return errorUnless(done()) })
}

func assertConsistently(t *testing.T, period time.Duration, what string, assertConsistently func() bool) {
	t.Helper()
	harness.AssertConsistently(t, period, what, func() error { return errorUnless(assertConsistently()) })
}

func errorUnless(ok bool) error {
	if !ok {
		return errNotSo
	}
	return nil
}

var errNotSo = errors.New("it is not so")

func newSecret(name string, keysAndValues ...string) *corev1.Secret {
	secret := &corev1.Secret{Name: name, Data: map[string][]byte{}}
	for i := 0; i < len(keysAndValues); i += 2 {
		secret.Data[keysAndValues[i]] = []byte(keysAndValues[i+1])
	}
	return secret
}

func withSpec(spec bootstrapv1.KubeadmConfigSpec) harness.NodeOptions {
	return harness.NodeOptions{Spec: spec}
}

func withCommand(command string) harness.NodeOptions {
	return withSpec(bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{command}})
}

func withFileFrom(secret, key string) harness.NodeOptions {
	return withSpec(bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{
		Path: "/etc/example", ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: secret, Key: key}},
	}}})
}

func withTemplate(template string) harness.NodeOptions {
	return withSpec(bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{
		Path: "/etc/example", Content: template, ContentFormat: bootstrapv1.FileContentFormatTemplate,
	}}})
}

// listTokens lists the tokens in the workload cluster that were made for a config.
func listTokens(t *testing.T, s *harness.Sandbox, n *harness.Node) []corev1.Secret {
	t.Helper()
	var list corev1.SecretList
	harness.Must(t, s.Workload.Client.List(t.Context(), &list, client.InNamespace(metav1.NamespaceSystem)))
	return slices.DeleteFunc(list.Items, func(token corev1.Secret) bool {
		return !strings.HasSuffix(string(token.Data["description"]), " "+s.Namespace+"/"+n.Config.Name)
	})
}

// revoke deletes a token, as an operator would.
func revoke(t *testing.T, s *harness.Sandbox, token string) {
	t.Helper()
	harness.Must(t, s.Workload.Client.Delete(t.Context(), s.Workload.TokenSecret(t, token)))
}
