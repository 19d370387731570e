package migration_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/diff"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func runDiff(t *testing.T, s *harness.Sandbox, args ...string) harness.Outcome {
	t.Helper()
	return bootstream(t, s.Management.Admin, s.Namespace, append([]string{"diff"}, args...)...)
}

func listConfigs(t *testing.T, o harness.Outcome) map[string]diff.Config {
	t.Helper()
	configs := map[string]diff.Config{}
	for _, config := range harness.Decode[diff.Report](t, o).Configs {
		configs[config.Name] = config
	}
	return configs
}

// diffSamples has upstream publish each sample in the role that its name gives.
func diffSamples(t *testing.T, s *harness.Sandbox, samples []harness.Sample) map[string]diff.Config {
	t.Helper()
	s.CreatePlaceholderSecrets(samples...)
	cluster := s.Cluster(initialized)
	var nodes []*harness.Node
	for _, sample := range samples {
		nodes = append(nodes, cluster.Node(sample.Role, sample.Options()))
	}
	startUpstream(s)
	for _, n := range nodes {
		n.WaitCondition(bootstrapv1.KubeadmConfigDataSecretAvailableCondition, metav1.ConditionTrue, "")
	}
	configs := listConfigs(t, runDiff(t, s, "-o", "json").Expect(t, 0))
	if len(configs) != len(samples) {
		t.Fatalf("diff shows %d of %d configs", len(configs), len(samples))
	}
	return configs
}

// Real cloud-init and Ignition say the same of all of it in the parity tests.
func TestDiffFindsASampleOfTheCorpusTheSame(t *testing.T) {
	var samples []harness.Sample
	for i, sample := range harness.Corpus(t) {
		if i%5 == 0 || sample.Config.Spec.Format == bootstrapv1.Ignition {
			samples = append(samples, sample)
		}
	}
	for _, config := range diffSamples(t, newSandbox(t), samples) {
		if config.Verdict != diff.Same {
			t.Errorf("%+v", config)
		}
	}
}

func TestDiffFindsWhereUpstreamsCloudConfigIsWrong(t *testing.T) {
	samples := harness.Samples(t, filepath.Join(harness.Root(t), "test", "integration", "payload", "testdata", "cloud-config", "*.yaml"))
	// Upstream's data gives the result on each file's first line in these alone.
	right := []string{"empty-taints-control-plane", "encodings-worker", "explicit-false-worker", "jinja-in-file-worker", "no-final-newline-worker", "quoted-commands-worker"}
	for name, config := range diffSamples(t, newSandbox(t), samples) {
		wrong := config.Verdict == diff.Different || config.Verdict == diff.Unreadable
		if isRight := slices.Contains(right, strings.TrimPrefix(name, "cloud-config-")); isRight && config.Verdict != diff.Same || !isRight && !wrong {
			t.Errorf("%+v", config)
		}
	}
}

func TestDiffNamesWhatDiffersWithoutShowingIt(t *testing.T) {
	const before, after = "first-secret-value", "second-secret-value"
	s := newSandbox(t)
	cluster, source := s.Cluster(initialized), newSecret("source", before)
	s.Create(source)
	user := func(user bootstrapv1.User) harness.NodeOptions {
		return harness.NodeOptions{Spec: bootstrapv1.KubeadmConfigSpec{
			Users: []bootstrapv1.User{user}, NTP: bootstrapv1.NTP{Enabled: new(true), Servers: []string{"time.test"}},
		}}
	}
	nodes := []*harness.Node{
		cluster.Worker(named("outdated", fileFrom("source"))),
		cluster.Pool(named("mangled", user(bootstrapv1.User{Name: "core", Passwd: "x\n    " + before + ": y"}))),
		cluster.Worker(named("ignition", asIgnition(user(bootstrapv1.User{Name: "core", LockPassword: new(false), Sudo: "ALL=(ALL) ALL"})))),
		cluster.Worker(named("by-file", byFile())),
		s.Cluster(harness.ClusterOptions{NoCertificates: true, NoKubeconfig: true}).ControlPlane(named("init", harness.NodeOptions{})),
	}
	s.Cluster(harness.ClusterOptions{}).Worker(named("waiting", harness.NodeOptions{}))
	cluster.Worker(named("incomplete", fileFrom("absent")))
	startUpstream(s)
	waitForPublication(t, nodes...)
	waitUntil(t, "the next second", func() bool { return time.Since(nodes[0].Secret().CreationTimestamp.Time) > 2*time.Second })
	s.Update(source, func() { source.Data["value"] = []byte(after) })

	secrets := []string{before, after, getToken(nodes[0])[7:]}
	reader := s.Management.NewUser(t, s.Namespace+"-reader", "system:masters")
	configs := listConfigs(t, bootstream(t, reader, s.Namespace, "diff", "-o", "json").Expect(t, 0).AssertNotPrinted(t, secrets...))
	for name, expected := range map[string]string{
		"outdated": "InputsChanged [write_files[/etc/example].content] written since the data was: Secret source",
		"mangled":  "Different [users[0].passwd users[0].*] ", "ignition": "Same [] ", "by-file": "Same [] ", "init": "Same [] ",
		"waiting": "NoData [] ", "incomplete": "Incomplete [] spec.files[0]: Secret absent does not exist",
	} {
		if c := configs[name]; fmt.Sprint(c.Verdict, " ", c.Differences, " ", c.Why) != expected {
			t.Errorf("%s: got %+v, expected %s", name, c, expected)
		}
	}
	if c := configs["init"]; c.PublishedBytes != len(getData(nodes[4])) || c.RenderedBytes < c.PublishedBytes*9/10 {
		t.Errorf("the sizes are wrong: %+v", c)
	}
	if writes := reader.Requests(t).Writes(); len(writes) > 0 {
		t.Errorf("diff made the writes %v", writes)
	}
	runDiff(t, s).AssertNotPrinted(t, secrets...).Expect(t, 0, "the pool gets bootstream's data at the switch", "Configs: 7, the same: 3. Blockers: 0")
	runDiff(t, s, "-A", "-l", "nothing=has-this").Expect(t, 0, "Configs: 0")
}

func TestDiffReportsBlockers(t *testing.T) {
	s := newSandbox(t)
	cluster := s.Cluster(initialized)
	// Upstream writes a carriage return as it is, and loses it. Kept, each takes an escape.
	growing := cluster.Worker(harness.NodeOptions{
		Name: "growing", Spec: bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{Path: "/etc/example", Content: strings.Repeat(`"`, 9000) + "\r\n"}}},
		EditMachine: func(m *clusterv1.Machine) { m.Spec.InfrastructureRef.Kind = "AWSMachine" },
	})
	own := cluster.Worker(named("own", createUserToken(t, s)))
	upstream := startUpstream(s)
	waitForPublication(t, growing, own)
	upstream.Kill()

	cluster.Worker(harness.NodeOptions{Name: "misspelt", Annotations: map[string]string{annotation.Prefix + "compressed": "gzip"}})
	cluster.Pool(harness.NodeOptions{Name: "ancient", Version: "v1.21.0"})
	cluster.Worker(named("taken", harness.NodeOptions{}))
	template := &bootstrapv1.KubeadmConfigTemplate{Name: "next"}
	template.Spec.Template.Spec = bootstrapv1.KubeadmConfigSpec{Format: bootstrapv1.Ignition, Files: []bootstrapv1.File{{Path: "relative", Content: "x"}}}
	s.Create(newSecret("taken", "someone else's"), template)
	kubeconfig := &corev1.Secret{Name: cluster.Name + "-kubeconfig"}
	s.Update(kubeconfig, func() {
		config, err := clientcmd.Load(kubeconfig.Data["value"])
		harness.Must(t, err)
		config.AuthInfos["test"].Exec = &clientcmdapi.ExecConfig{Command: "credential-helper"}
		kubeconfig.Data["value"], err = clientcmd.Write(*config)
		harness.Must(t, err)
	})

	findings := harness.Decode[diff.Report](t, runDiff(t, s, "-o", "json").Expect(t, 1)).Findings
	expected := [][]string{
		{"blocker: Cluster", cluster.Name, "would run a command"},
		{"blocker", "/ancient", "v1.21.0 is not supported"},
		{"blocker", "/growing", "past the 16384 that AWS takes"},
		{"blocker", "/misspelt", "compressed"},
		{"blocker", "/taken", "was not made for this KubeadmConfig"},
		{"blocker: KubeadmConfigTemplate", "/next", "spec.template.spec.files[0].path"},
		{"warning", "/own", "leaves a user's to the user"},
	}
	if len(findings) != len(expected) {
		t.Fatalf("got the findings %q", findings)
	}
	for i, parts := range expected {
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(findings[i].String(), part) }) {
			t.Errorf("got %q, expected it to have %q", findings[i], parts)
		}
	}
}
