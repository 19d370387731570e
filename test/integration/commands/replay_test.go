package commands_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestReplayShowsWhatAPoolWasGivenAndWhatChangedButNoSecret(t *testing.T) {
	s, terminal := newSandbox(t)
	runLocally(t, s, terminal)
	source := &corev1.Secret{Name: "cloud", Data: map[string][]byte{"conf": []byte("MARKER-secret")}}
	s.Create(source)
	cluster := s.Cluster(initialized)
	pool := cluster.Pool(harness.NodeOptions{Name: "pool", Spec: bootstrapv1.KubeadmConfigSpec{
		Files:              []bootstrapv1.File{{Path: "/etc/inline", Content: "MARKER-inline"}, fileFrom("/etc/cloud", "cloud", "conf")},
		Users:              []bootstrapv1.User{{Name: "ops", Passwd: "MARKER-password"}},
		PreKubeadmCommands: []string{"echo tuesday"},
	}})
	given := string(pool.WaitReady().Data["value"])
	token := harness.TokenIn([]byte(given))
	waitFor(t, terminal, "history pool", "Applied")

	s.Update(pool.Config, func() {
		pool.Config.Spec.PreKubeadmCommands[0], pool.Config.Spec.Files[0].Content = "echo friday", "MARKER-edited"
	})
	waitFor(t, terminal, "history pool", "Applied", "Applied", `changed spec.files\[0\].content\n`, `changed spec.preKubeadmCommands\[0\]\n`)
	s.Update(source, func() { source.Data["conf"] = []byte("MARKER-replaced") })
	waitFor(t, terminal, "history pool", "Applied", "Applied", "Applied", `changed Secret cloud: version \d+ -> version `+source.ResourceVersion)
	s.Update(pool.Config, func() { pool.Config.Spec.Files[1].ContentFrom.Secret.Key = "absent" })
	waitFor(t, terminal, "history pool", `Failed .*has no key "absent"`)

	tuesday := listEvents(t, terminal, "pool", history.Applied)[0]
	at := fmt.Sprint("--at=", tuesday.ID)
	var replay history.Replay
	harness.Must(t, json.Unmarshal([]byte(terminal.Output("replay", "pool-owner", at, "-o", "json")), &replay))
	mustDifferOnlyInSecrets(t, given, replay.At.Payload)

	assertContains(t, terminal.Output("replay", "pool", "--at", tuesday.Time.Format(time.RFC3339Nano)), "echo tuesday")
	diff := terminal.Output("replay", "pool", at, "--diff=latest")
	assertContains(t, diff, `# Changed spec.files\[0\].content`, `# Changed Secret cloud`,
		`\n- +REDACTED-\w{8}\n\+ +REDACTED-\w{8}\n`, `\n\+ +REDACTED \(conf of Secret cloud, version `+source.ResourceVersion, `\n-.*echo tuesday.*\n\+.*echo friday`)
	assertNotContains(t, diff, "absent")
	failed := fmt.Sprint("--at=", listEvents(t, terminal, "pool", history.Failed)[0].ID)
	assertContains(t, terminal.Output("replay", "pool", failed), "not known to have published", "absent of Secret cloud")
	mustFail(t, terminal, "replay pool --at=99999", "there is no event 99999")
	mustFail(t, terminal, "replay pool --at=tuesday", "is not an event's number")
	mustFail(t, terminal, "replay pool --at=2020-01-01T00:00:00Z", "holds no snapshot")

	for _, format := range []string{"wide", "json", "yaml"} {
		for _, line := range [][]string{{"status"}, {"history", "pool"}, {"replay", "pool", at}, {"replay", "pool", at, "--diff=latest"}} {
			assertNotContains(t, terminal.Output(line[0], append(line[1:], "-o", format)...), "MARKER", token[7:])
		}
	}

	// A pool that is pointed at a new config keeps one history.
	next := pool.Config.DeepCopy()
	next.ObjectMeta = metav1.ObjectMeta{Name: "pool-v2", Labels: next.Labels, OwnerReferences: next.OwnerReferences}
	next.Spec = bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{"echo sunday"}}
	s.Update(pool.Pool, func() { pool.Pool.Spec.Template.Spec.Bootstrap.ConfigRef.Name = next.Name })
	s.Create(next)
	waitFor(t, terminal, "history pool/pool-owner", "Applied +pool ", "Applied +pool-v2 ")
	assertContains(t, terminal.Output("replay", "pool-owner", at, "--diff=latest"), "config: pool -> pool-v2", `\n\+.*echo sunday`)
}

func mustDifferOnlyInSecrets(t *testing.T, given, replayed string) {
	t.Helper()
	expected, actual := strings.Split(given, "\n"), strings.Split(replayed, "\n")
	if len(expected) != len(actual) {
		t.Fatalf("the replay has %d lines for the payload's %d:\n%s", len(actual), len(expected), replayed)
	}
	secret := regexp.MustCompile(`MARKER|sha256:|token: `)
	for i := range expected {
		if (expected[i] != actual[i]) != secret.MatchString(expected[i]) {
			t.Errorf("line %d was %q and is replayed as %q", i+1, expected[i], actual[i])
		}
	}
}
