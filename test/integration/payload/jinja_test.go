package payload_test

import (
	"fmt"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// validJinja are whole constructs, and text to stand between them.
var validJinja = []string{
	"a", " ", "   ", "\n", "\n\n", "\n  b\n", ": ", " # ", `"`, "'", `\`, "\t", "\x1b", "é", "😀", " \n",
	"{{ '😀\u2028\x1b' | length }}{{ '😀' }}", `{% raw %}{{ v1.local_hostname }} {{ds.meta_data["local_hostname"]}}{% endraw %}`,
	hostnameTag, "{{ v1.local_hostname }}", `{{ds.meta_data["local_hostname"]}}`, "{{ ds.meta_data['instance_id'] }}", "{{- v1.region -}}",
	`{{ v1.missing | default("it's \"x\"") }}`, `{{ 'a\\b' }}`, `{{ "a\nb: c\n  d" }}`, `{{ "}}" ~ '{#' }}`, "{{ ' lead' }}",
	`{{ v1.local_hostname.split("-")[0] | upper }}`, "{{ [1,\n 2]\n | join('\n') }}", `{{ {"a": {"b": 1}} | tojson }}`,
	"{{ 1 if v1.region is defined and not false else -2.5e3 }}", "{{ v1.region[:2] }}{{ 7 // 2 % 3 }}", "{{ 'x' not in 'y' }}",
	"{% if v1.region == 'test-1' %}\nyes\n{% else %}\nno\n{% endif %}\n", "{% if false %}\n  no\n{% elif true %}x{% endif %}",
	"{% for i, c in [(1, 'a'), (2, 'b')] if i %}\n  {{ loop.index }}{{ c }}\n{% endfor %}", "{%- for i in range(2) -%}\n {{ i }} \n{%- endfor -%}",
	"{% if true +%}\nkept{%+ endif %}", "{% set x = 'q\"' %}\n{{ x }}", "{% set l = [] %}{% do l.append(1) %}{{ l }}",
	"{% set b %}\n\"one\"\n two{% endset %}{{ b | length }}{{ b }}", "{% filter upper %}a\n\\n\"{% endfilter %}",
	"{% macro m(a, b='\"') %}{{ a }}\n{{ b }}{% endmacro %}{{ m(1) }}", "{% with w = 1 %}{{ w }}{% endwith %}",
	"{# note #}", "{#- note\n -#}", "{% raw %}{{ kept }}\n{% if %}{% endraw %}", "{%- raw -%} {# {%- endraw -%}", "{% raw %}\n{{% endraw %}\n",
}

// expandedAlone is a payload in which Jinja expands source with no YAML near it.
func expandedAlone(source string) []byte {
	return []byte("## template: jinja\n#cloud-config\n{% set value %}.{{ '' }}" + source + "{% endset %}value: {{ value[1:] | tojson }}\n")
}

func TestJinjaGivesInEveryFieldWhatItGivesAlone(t *testing.T) {
	t.Parallel()
	forEachTransform(t, jinjaTreatments, checkJinjaInEveryField)
}

func checkJinjaInEveryField(t *testing.T, providerTransform providerTransform) {
	var (
		sources  []string
		payloads [][]byte
	)
	for seed := range 300 {
		// A tag that ends a string may print a final line break or not, which YAML cannot leave open.
		source := seeded(seed).join(validJinja, 5) + []string{"z", "z\n", "z\n\n"}[seed%3]
		spec := bootstrapv1.KubeadmConfigSpec{
			Files:              []bootstrapv1.File{{Path: "/a", Content: source}},
			PreKubeadmCommands: []string{source},
			Users:              []bootstrapv1.User{{Name: "ops", Gecos: source}},
		}
		spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs = []bootstrapv1.Arg{{Name: "a", Value: &source}}
		sources = append(sources, source)
		payloads = append(payloads, expandedAlone(source), providerTransform.apply(t, render(t, worker(t, spec, nil), annotation.Options{})))
	}
	configs := harness.CloudInit(t, payloads...)
	for seed, source := range sources {
		alone, node, where := configs[2*seed], configs[2*seed+1], fmt.Sprintf("seed %d, %q:", seed, source)
		if alone.Error != "" || node.Error != "" {
			t.Fatalf("%s %v %v\n%s", where, alone, node.Warnings, payloads[2*seed+1])
		}
		expected := alone.Modules["value"].(string)
		assertEqual(t, where+" file", content(node, "/a"), withFinalNewline(expected))
		assertEqual(t, where+" command", at(node.Modules, "runcmd", 0), expected)
		assertEqual(t, where+" gecos", at(node.Modules, "users", 0, "gecos"), expected)
		kubeadm := parse[any](t, content(node, joinConfigPath).(string))
		assertEqual(t, where+" kubelet argument", at(kubeadm, "nodeRegistration", "kubeletExtraArgs", 0, "value"), expected)
	}
}

func TestNoMixOfJinjasTokensMakesADocumentUnusable(t *testing.T) {
	t.Parallel()
	tokens := strings.Fields(`{{ }} {{ }} {% %} {% %} {# #} { } ( ) [ ] , . : | = == - + * ** ~ a a b 1 0 01 1.5 "s" 's' " ' \ $ not in is and
		if else elif for set with raw endif endfor endset endraw defined upper nofilter none true`)
	var payloads [][]byte
	for seed := range 100 {
		g := seeded(seed)
		// Jinja compiles a branch that is never taken, so only errors of syntax can show.
		commands := []string{"{% if false %}"}
		for range 100 {
			inner := strings.Join([]string{g.pick(tokens), g.join(tokens, 2), g.pick(tokens), g.join(tokens, 2)}[:1+g.IntN(4)], " ")
			commands = append(commands, fmt.Sprintf(g.pick([]string{"{{ %s }}", "{{ a%s }}", "{{ a(%s) }}", "{%% set %s = 1 %%}", "{%% do %s %%}", "%s"}), inner))
		}
		spec := bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: append(commands, "{% endif %}")}
		payloads = append(payloads, render(t, worker(t, spec, nil), annotation.Options{}))
	}
	for seed, config := range harness.CloudInit(t, payloads...) {
		// A stray else can expose a tag, and with it a variable that no node has.
		if config.Error != "" && !strings.Contains(fmt.Sprint(config.Warnings), "is undefined") {
			t.Errorf("seed %d: %s %.200s", seed, config.Error, config.Warnings)
		}
	}
}

func TestJinjaBesideOtherText(t *testing.T) {
	t.Parallel()
	forEachTransform(t, jinjaTreatments, checkJinjaBesideOtherText)
}

func checkJinjaBesideOtherText(t *testing.T, providerTransform providerTransform) {
	cases := []struct{ sentence, spec, expected string }{
		{"a block may span commands",
			`preKubeadmCommands: ["{% if false %}", "a\nb", "{% else %}", c, "{% endif %}"]`, `runcmd: ["", c, ""]`},
		{"a raw block may span commands",
			`preKubeadmCommands: ["{% raw %}a", "{{ b }}", "{% endraw %}{{ 1 }}"]`, `runcmd: [a, "{{ b }}", "1"]`},
		{"a variable set in a file is seen in a command",
			`{files: [{path: /a, content: "{% set x = 5 %}"}], preKubeadmCommands: ["echo {{ x }}"]}`, `runcmd: [echo 5]`},
		{"a whole Go template is text, and Jinja beside it is not",
			`preKubeadmCommands: ['{{range .a}}{{.b}}{{"\n"}}{{end}} {{ v1.region }}']`, `runcmd: ['{{range .a}}{{.b}}{{"\n"}}{{end}} test-1']`},
		{"CRLF and shell survive beside Jinja",
			`files: [{path: /a, content: "${#a} ${b#} {{ v1[\"region\"] }}\r\n{% if true %}\r\nx\r\n{% endif %}\r\n"}]`,
			`write_files: [{content: "${#a} ${b#} test-1\r\nx\r\n"}]`},
		{"a file that ends in a block keeps one final newline",
			`files: [{path: /a, content: "{% for i in [1, 2] %}\n{{ i }}\n{% endfor %}"}, {path: /b, content: "{% if true %}a{% endif %}"}]`,
			`write_files: [{content: "1\n2\n"}, {content: "a\n"}]`},
		{"indent(6) means what it means to the kubeadm bootstrap provider",
			`files: [{path: /a, content: '{{ "a\nb" | indent(6) }}'}]`, `write_files: [{content: "a\nb\n"}]`},
		{"a device may be an expression",
			`diskSetup: {partitions: [{device: '/dev/{{ v1["region"] }}', layout: true}]}`, `disk_setup: {/dev/test-1: {layout: true}}`},
		{"a file ends in a newline whichever branch is taken, unless it is empty",
			`files: [{path: /a, content: "a{% if false %}b\n{% endif %}"}, {path: /b, content: "a{% if true %}b\n{% endif %}"},
              {path: /c, content: "{% if false %}a{% if true %}b\n{% endif %}{% endif %}"}]`,
			`write_files: [{content: "a\n"}, {content: "ab\n"}, {content: ""}]`},
		{"a long key may have a tag with quotes",
			`diskSetup: {partitions: [{device: '` + strings.Repeat("a", 950) + `{{ "b" | upper }}', layout: true}]}`,
			`disk_setup: {` + strings.Repeat("a", 950) + `B: {layout: true}}`},
		{"a lookup with quotes may follow a trailing space",
			`files: [{path: /a, content: "a \n{{ v1[\"region\"] }}\n"}]`, `write_files: [{content: "a \ntest-1\n"}]`},
		{"the last value may end in blank lines",
			`{preKubeadmCommands: ["{{ 1 }}"], postKubeadmCommands: ["a\n\n"]}`, `runcmd: ["1", null, "a\n\n"]`},
		{"the last user may be the one that KubeVirt replaces",
			`{preKubeadmCommands: ["{{ 1 }}"], users: [{name: capk, sshAuthorizedKeys: [a]}]}`, `{runcmd: ["1"], users: [{name: capk}]}`},
		{"an unclosed block is text",
			`preKubeadmCommands: ["{% if a %} {{ 1 }} {# b"]`, `runcmd: ["{% if a %} 1 {# b"]`},
	}
	var payloads [][]byte
	for _, c := range cases {
		payloads = append(payloads, providerTransform.apply(t, render(t, worker(t, parse[bootstrapv1.KubeadmConfigSpec](t, c.spec), nil), annotation.Options{})))
	}
	for i, config := range harness.CloudInit(t, payloads...) {
		assertContains(t, cases[i].sentence+":", config.Modules, parse[map[string]any](t, cases[i].expected))
	}
}
