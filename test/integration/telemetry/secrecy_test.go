package telemetry_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestNoSecretShowsAtTopVerbosity(t *testing.T) {
	t.Parallel()
	t.Run("in text logs, with the embedded broker", func(t *testing.T) {
		t.Parallel()
		p := newSecretFixture(t)
		outputs := p.runAndCollect("--logging-format=text")
		p.search(append(outputs, output{"the broker's files", listFiles(t, p.stateDir), "bootstream.log.observed"}))
	})
	t.Run("in JSON logs, with a broker that others listen to", func(t *testing.T) {
		t.Parallel()
		p, broker := newSecretFixture(t), harness.StartNATS(t, 1)
		traffic := listen(t, broker)
		url := strings.Replace(broker.URL, "//", "//bootstream:"+p.addMarker("the broker's password")+"@", 1)
		outputs := p.runAndCollect("--logging-format=json", "--nats-url="+url)
		broker.Stop()
		p.search(append(outputs,
			output{"the broker's traffic", traffic(), "bootstream.work.rendered"},
			output{"the broker's files", listFiles(t, broker.StoreDir(0)), "bootstream.log.observed"}))
	})
}

// output is something that bootstream made. Its expectedSubstring shows that it was captured.
type output struct{ name, text, expectedSubstring string }

func (p *secretFixture) search(outputs []output) {
	for _, o := range outputs {
		if !strings.Contains(o.text, o.expectedSubstring) {
			p.t.Errorf("%q is missing from %s:\n%.2000s", o.expectedSubstring, o.name, o.text)
		}
		for what, place := range p.findMarkers(o.text) {
			p.t.Errorf("found %s in %s: %q", what, o.name, place)
		}
	}
}

func (p *secretFixture) runAndCollect(args ...string) []output {
	t := p.t
	receiver, diagnostics, tokens := startReceiver(t), harness.FreeAddress(t), p.followTokens()
	state := "--state-dir=" + p.stateDir
	p.Environ = receiver.overHTTP
	process := p.StartBootstream(append(args, "-v=10", state, "--diagnostics-address="+diagnostics, "--insecure-diagnostics",
		"--disjoint-from-upstream", "--feature-gates=KubeadmBootstrapFormatIgnition=true")...)

	p.goodConfigs()
	p.badFiles()
	p.badKubeconfigs()
	p.refusedRequests()
	outputs := []output{
		p.command("denied the request", "status"),
		p.command("denied the request", "status", "-o", "yaml"),
		p.command("/etc/inline", "diff", "-o", "yaml"),
		p.command("MachinePool pool-owner", "rotate", "pool", "--revoke"),
		p.command("pool", "history", state, "--selector=cluster.x-k8s.io/cluster-name", "-o", "yaml"),
		p.command("/etc/inline", "replay", state, "pool", "--at="+p.beforeEdit.Format(time.RFC3339Nano), "--diff=latest"),
	}
	for _, name := range []string{"init", "own-token", "ignition", "control-plane"} {
		outputs = append(outputs, p.command("/etc/inline", "replay", state, name))
	}
	p.badToken()
	outputs = append(outputs, p.command("bad-token", "status", "-o", "wide"), p.command("bootstrapTokens", "history", state, "bad-token", "-o", "wide"))
	_, metrics := get(t, "http://"+diagnostics+"/metrics", "")
	process.Stop()
	outputs = append(outputs, p.command("bad-token", "diff", "-o", "wide"),
		p.command("worker", "handback", "--dry-run", "-o", "yaml"), p.command("worker", "handback", "-o", "wide"))

	p.recordGeneratedSecrets(tokens())
	return append(outputs,
		output{"the log", process.Log(), "Pass finished"},
		output{"the metrics", metrics, "InvalidKubeconfig"},
		output{"the spans", fmt.Sprint(receiver.spans(func(span) bool { return true })), "denied the request"},
		output{"the Events", p.asJSON(&corev1.EventList{}), "denied the request"},
		output{"the conditions", p.statuses(), "denied the request"},
	)
}

// command ignores the exit status, since some commands report the injected faults by it.
func (p *secretFixture) command(expectedSubstring string, args ...string) output {
	flags := []string{"--kubeconfig=" + p.Management.Admin.KubeconfigFile(p.t), "--namespace=" + p.Namespace}
	text, _ := exec.CommandContext(p.t.Context(), harness.Binary(p.t), append(args, flags...)...).CombinedOutput()
	return output{"the output of " + strings.Join(args, " "), string(text), expectedSubstring}
}

// followTokens returns a function that gives the secret of every token made since, rolled-back ones too.
func (p *secretFixture) followTokens() func() []string {
	watch, err := p.Workload.Client.Watch(p.t.Context(), &corev1.SecretList{}, client.InNamespace(metav1.NamespaceSystem))
	harness.Must(p.t, err)
	var secrets []string
	var following sync.WaitGroup
	following.Go(func() {
		for event := range watch.ResultChan() {
			if token, ok := event.Object.(*corev1.Secret); ok && strings.Contains(string(token.Data["description"]), p.Namespace) {
				secrets = append(secrets, string(token.Data["token-secret"]))
			}
		}
	})
	return func() []string {
		watch.Stop()
		following.Wait()
		return secrets
	}
}

// recordGeneratedSecrets adds the tokens and keys to the markers, and shows that a search can find them.
func (p *secretFixture) recordGeneratedSecrets(tokens []string) {
	for _, token := range tokens {
		p.keep("a token of ours", token)
	}
	p.keep("the key of the management kubeconfig", string(p.ManagementUser.Config.KeyData))
	p.keep("the key of a workload kubeconfig", string(p.WorkloadUser.Config.KeyData))
	var secrets corev1.SecretList
	stored := p.asJSON(&secrets)
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			if key == corev1.TLSPrivateKeyKey {
				p.keep("a cluster's private key", string(value))
			} else if secret.Name == keyring.SecretName {
				p.keep("the installation key", string(value))
			}
		}
	}
	found := p.findMarkers(stored)
	for _, what := range []string{"a token of ours", "a cluster's private key", "the installation key", "an inline file", "a user's token for init"} {
		if found[what] == "" {
			p.t.Errorf("the search does not find %s even in the Secrets", what)
		}
	}
}

func (p *secretFixture) asJSON(list client.ObjectList) string {
	harness.Must(p.t, p.Client.List(p.t.Context(), list, client.InNamespace(p.Namespace)))
	text, err := json.Marshal(list)
	harness.Must(p.t, err)
	return string(text)
}

func (p *secretFixture) statuses() string {
	configs := &unstructured.UnstructuredList{}
	configs.SetGroupVersionKind(bootstrapv1.GroupVersion.WithKind("KubeadmConfigList"))
	harness.Must(p.t, p.Client.List(p.t.Context(), configs, client.InNamespace(p.Namespace)))
	var text strings.Builder
	for _, config := range configs.Items {
		fmt.Fprintln(&text, config.Object["status"])
	}
	return text.String()
}

// listen returns a function that gives every event that has passed through the broker.
func listen(t *testing.T, broker *harness.NATS) func() string {
	t.Helper()
	conn, err := nats.Connect(broker.URL)
	harness.Must(t, err)
	t.Cleanup(conn.Close)
	var mu sync.Mutex
	var traffic strings.Builder
	_, err = conn.Subscribe("bootstream.>", func(msg *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(&traffic, msg.Subject, msg.Header, string(msg.Data))
	})
	harness.Must(t, err)
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return traffic.String()
	}
}

func listFiles(t *testing.T, dir string) string {
	t.Helper()
	var all []byte
	harness.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		all = append(all, content...)
		return err
	}))
	return string(all)
}
