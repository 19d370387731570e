// Package migration_test takes over from upstream's provider, which really
// runs, and hands back to it.
package migration_test

import (
	"bytes"
	"errors"
	"flag"
	"os/exec"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for tokens to age, so more can run than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

const (
	shortTTL = "--bootstrap-token-ttl=4s"
	// quietPeriod is long enough to detect an unexpected reconcile.
	quietPeriod = 1500 * time.Millisecond
)

var (
	initialized   = harness.ClusterOptions{Initialized: true}
	movedEndpoint = clusterv1.APIEndpoint{Host: "moved.cluster.test", Port: 6443}
)

func newSandbox(t *testing.T) *harness.Sandbox {
	t.Helper()
	t.Parallel()
	return harness.Shared(t).Sandbox(t)
}

func startUpstream(s *harness.Sandbox, args ...string) *harness.Process {
	return s.StartUpstream(append([]string{
		"--feature-gates=KubeadmBootstrapFormatIgnition=true", "--kube-api-qps=1000", "--clustercache-client-qps=1000",
	}, args...)...)
}

// bootstream runs one of the user's commands in a namespace.
func bootstream(t *testing.T, user *harness.User, namespace string, args ...string) harness.Outcome {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Binary(t), append(args, "--kubeconfig", user.KubeconfigFile(t), "-n", namespace)...)
	command.Env = []string{"GORACE=atexit_sleep_ms=0"}
	return harness.Execute(t, command)
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	harness.WaitUntil(t, what, func() error { return errorUnless(done()) })
}

func assertConsistently(t *testing.T, what string, condition func() bool) {
	t.Helper()
	harness.AssertConsistently(t, quietPeriod, what, func() error { return errorUnless(condition()) })
}

func errorUnless(ok bool) error {
	if !ok {
		return errors.New("it is not so")
	}
	return nil
}

func getData(n *harness.Node) []byte {
	if secret := n.Secret(); secret != nil {
		return secret.Data["value"]
	}
	return nil
}

func dataContains(n *harness.Node, text string) bool { return bytes.Contains(getData(n), []byte(text)) }

func getRecord(n *harness.Node) *record.Record { return record.Parse(n.Secret().Annotations) }

func getToken(n *harness.Node) string { return harness.TokenIn(getData(n)) }

func getDiscovery(n *harness.Node) bootstrapv1.BootstrapTokenDiscovery {
	return n.Refresh().Spec.JoinConfiguration.Discovery.BootstrapToken
}

// waitForPublication waits until a provider has done all for each config, and does core's part.
func waitForPublication(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		n.WaitReady()
		n.SetDataSecretName(n.Config.Name)
		waitUntil(t, "the status of "+n.Config.Name+" to be current", func() bool {
			config := n.Refresh()
			return config.Status.ObservedGeneration == config.Generation
		})
	}
}

func getExpiry(t *testing.T, s *harness.Sandbox, token string) time.Time {
	t.Helper()
	secret := s.Workload.TokenSecret(t, token)
	if secret == nil {
		return time.Time{}
	}
	expiry, err := time.Parse(time.RFC3339, string(secret.Data["expiration"]))
	harness.Must(t, err)
	return expiry
}

// waitForRenewal waits until whoever runs now has extended the token in each node's data.
func waitForRenewal(t *testing.T, s *harness.Sandbox, nodes ...*harness.Node) {
	t.Helper()
	before := make([]time.Time, len(nodes))
	for i, n := range nodes {
		before[i] = getExpiry(t, s, getToken(n))
	}
	for i, n := range nodes {
		token := getToken(n)
		waitUntil(t, "the token of "+n.Config.Name+" to be extended", func() bool {
			return getExpiry(t, s, token).After(before[i]) && s.Workload.Authenticates(t, token)
		})
	}
}

// waitRotated waits until whoever runs now has given each pool a new token that works.
func waitRotated(t *testing.T, s *harness.Sandbox, pools ...*harness.Node) {
	t.Helper()
	before := make([]string, len(pools))
	for i, pool := range pools {
		before[i] = getToken(pool)
	}
	for i, pool := range pools {
		waitUntil(t, "a new token for "+pool.Config.Name, func() bool {
			token := getToken(pool)
			return token != before[i] && token != "" && s.Workload.Authenticates(t, token)
		})
	}
}

func newSecret(name, value string) *corev1.Secret {
	return &corev1.Secret{Name: name, StringData: map[string]string{"value": value}}
}

func fileFrom(secret string) harness.NodeOptions {
	return harness.NodeOptions{Spec: bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{
		Path: "/etc/example", Permissions: "0600", ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: secret, Key: "value"}},
	}}}}
}

func named(name string, options harness.NodeOptions) harness.NodeOptions {
	options.Name = name
	return options
}

func asIgnition(options harness.NodeOptions) harness.NodeOptions {
	options.Spec.Format = bootstrapv1.Ignition
	return options
}

func byToken(discovery bootstrapv1.BootstrapTokenDiscovery) (options harness.NodeOptions) {
	options.Spec.JoinConfiguration.Discovery.BootstrapToken = discovery
	return options
}

func byFile() (options harness.NodeOptions) {
	file := &options.Spec.JoinConfiguration.Discovery.File
	file.KubeConfigPath, file.KubeConfig.User.Exec.Command = "/etc/kubernetes/discovery.conf", "/usr/bin/credentials"
	return options
}
