package payload_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestFailFastStopsAtTheFirstFailureAndSaysWhere(t *testing.T) {
	t.Parallel()
	cases := []struct {
		sentence         string
		pre, post        []string
		printed, failure string
	}{
		{"commands share a shell", []string{"A=1", "echo $A # note"}, []string{"echo 2"}, "1 join 2", ""},
		{"a failed list stops kubeadm", []string{"true", "(exit 3) && true", "echo no"}, nil, "", "step=preKubeadmCommands[1]\nexit_code=3\n"},
		{"exit is a failure too", []string{"exit 4"}, nil, "", "step=preKubeadmCommands[0]\nexit_code=4\n"},
		{"kubeadm can fail", []string{"CODE=5"}, []string{"echo no"}, "join", "step=kubeadm\nexit_code=5\n"},
		{"a post command can fail", nil, []string{"false", "echo no"}, "join", "step=postKubeadmCommands[0]\nexit_code=1\n"},
		{"a post command may end the script well", nil, []string{"exit 0"}, "join", ""},
		{"a failure under set +e is none", []string{"set +e\nfalse\nset -e"}, nil, "join", ""},
		{"set +e hides no failure of kubeadm", []string{"set +e; CODE=5"}, nil, "join", "step=kubeadm\nexit_code=5\n"},
		{"a Jinja block may span commands", []string{"{% if true %}", "echo 1{% endif %}", "echo {{ 2 -}}"}, nil, "1 2 join", ""},
		{"a pre command may mention kubeadm", []string{"true # before kubeadm join", "CODE=5"}, nil, "join", "step=kubeadm\nexit_code=5\n"},
		{"a user's trap hides no failure", []string{"trap true EXIT", "false"}, nil, "", "step=preKubeadmCommands[1]\nexit_code=1\n"},
	}
	options := annotation.Options{FailFast: true}
	var payloads [][]byte
	for _, c := range cases {
		spec := bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: c.pre, PostKubeadmCommands: c.post}
		payloads = append(payloads, render(t, worker(t, spec, nil), options))
	}
	for i, config := range harness.CloudInit(t, payloads...) {
		c := cases[i]
		var runcmd strings.Builder
		for _, command := range config.Modules["runcmd"].([]any) {
			runcmd.WriteString(command.(string) + "\n")
		}
		spec := bootstrapv1.KubeadmConfigSpec{Format: bootstrapv1.Ignition, PreKubeadmCommands: c.pre, PostKubeadmCommands: c.post}
		script := runIgnition(t, render(t, worker(t, spec, nil), options))["/etc/kubeadm.sh"].(string)
		docker, err := interpretLikeDocker(payloads[i])
		harness.Must(t, err)
		// Each value is a shell, followed by the scripts to run in it.
		runs := map[string][]string{"cloud-init": {"sh", runcmd.String()}}
		if !strings.Contains(c.sentence, "Jinja") {
			runs["Ignition"], runs["Docker"] = []string{"bash", script}, append([]string{"sh"}, docker.commands...)
			if !strings.Contains(strings.Join(docker.commands, "\n"), dockerFlag+" --config") {
				t.Errorf("%s: the Docker provider's flag does not reach kubeadm in %q", c.sentence, docker.commands)
			}
		}
		for name, run := range runs {
			printed, failure, succeeded := runScripts(t, run[0], run[1:])
			assertEqual(t, c.sentence+" with "+name, []any{printed, failure, succeeded}, []any{c.printed, c.failure, c.failure == ""})
		}
	}
}

// runScripts runs each script in a shell process of its own until one fails, with stubs for
// kubeadm and mv, and with a temporary status directory.
func runScripts(t *testing.T, shell string, scripts []string) (printed, failure string, succeeded bool) {
	t.Helper()
	const standIns = "kubeadm() { echo $1; return ${CODE:-0}; }\nmv() { :; }\n"
	dir := t.TempDir()
	var (
		output strings.Builder
		runErr error
	)
	for _, script := range scripts {
		cmd := exec.CommandContext(t.Context(), shell, "-c", standIns+strings.ReplaceAll(script, "/run/cluster-api", dir))
		cmd.Stdout = &output
		if runErr = cmd.Run(); runErr != nil {
			break
		}
	}
	report, _ := os.ReadFile(filepath.Join(dir, "bootstrap-failure"))
	_, err := os.Stat(filepath.Join(dir, "bootstrap-success.complete"))
	if (runErr == nil) != (err == nil) {
		t.Errorf("the script ended with %v, and its sentinel: %v", runErr, err)
	}
	return strings.Join(strings.Fields(output.String()), " "), string(report), err == nil
}
