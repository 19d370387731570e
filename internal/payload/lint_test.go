package payload_test

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/payload"
)

func TestLintWarnsAboutLikelyMistakes(t *testing.T) {
	for spec, expected := range map[string]string{
		`preKubeadmCommands: ['${#a[@]} {{.b}} {{ json .c }} {%s} {{ v1.d }}', '{% for e in v1.f %}{{ e }}', '{% endfor %}']`: "",

		`files: [{path: /a, content: "a\n{{ hunter2 }"}]`:                     "spec.files[0].content: Invalid value: unbalanced or invalid Jinja on line 2",
		`bootCommands: ['echo ${{ hunter2.sha }}']`:                           "spec.bootCommands[0]: Invalid value: has a {{ … }} that is not cloud-init's",
		`files: [{path: /a, permissions: rw-------}]`:                         "spec.files[0].permissions",
		`postKubeadmCommands: [a, '{% if hunter2 %}']`:                        "spec.postKubeadmCommands[1]",
		`joinConfiguration: {nodeRegistration: {name: '{{ hunter2'}}`:         "spec.joinConfiguration.nodeRegistration.name",
		`{format: ignition, preKubeadmCommands: ['{{ v1.local_hostname }}']}`: "does not expand",
		`joinConfiguration: {nodeRegistration: {imagePullSerial: true}}`:      "imagePullSerial: Invalid value: has no effect before Kubernetes v1.31",
		`diskSetup: {partitions: [{device: /a}, {device: /a}]}`:               "partitions[0]",
		clc("unknown: hunter2"):                                               "unrecognized key",
	} {
		in := buildInput(t, payload.WorkerJoin, spec)
		in.KubernetesVersion = "v1.30.0"
		render(t, in)
		actual := ""
		if warnings := payload.Lint(in); len(warnings) > 0 {
			actual = warnings.ToAggregate().Error()
		}
		if !strings.Contains(actual, expected) || expected == "" && actual != "" || strings.Contains(actual, private) {
			t.Errorf("%s: got %q, expected %q", spec, actual, expected)
		}
	}
}

func TestLintWarnsOfACommandThatFailFastWouldSplit(t *testing.T) {
	for commands, expected := range map[string]int{
		`['cat > /a <<EOF', x, EOF]`: 1, `['install \', curl, 'a &&', b]`: 2, `["cat <<EOF\nx\nEOF", 'cat <<< word']`: 0,
	} {
		in := buildInput(t, payload.WorkerJoin, "preKubeadmCommands: "+commands)
		in.Options.FailFast = true
		if warnings := payload.Lint(in); len(warnings) != expected {
			t.Errorf("%s: got %v", commands, warnings)
		}
	}
}
