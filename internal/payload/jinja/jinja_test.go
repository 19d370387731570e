package jinja_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/payload/jinja"
)

func TestInvalidJinjaIsText(t *testing.T) {
	for _, source := range []string{
		"", "{", "{{", "{{}}", "${#a[@]} ${b#}", "{#FSNAME}", "{%s}", "{{.a}}", "{{- .a -}}", "{{ $a }}", "{{ json .a }}", `{{ index .a "b" }}`,
		`{{range .a}}{{"\n"}}{{else}}{{end}}`, "{{ a | quote }}", "{{print $1}}", "{{{ a }}}", "{{a,b},c}", "{{ 'a }}", `{{ "\x" }}`,
		`{{"{"}}{{.kind}}{{"}"}}`, "{{ .a }} {{ now.Unix }} {{ timestamp }}", "{{ if .a }}{{ true }}{{ nil }}{{ end }}",
		"{% if a %}", "{% endfor %}", "{% raw %}", "{% include 'a' %}", "{% if a %}{% endfor %}", "{{ " + strings.Repeat("(", 999) + " }}",
	} {
		if actual := jinja.Parse(source)[0].Parts; !slices.Equal(actual, jinja.Text(source).Parts) {
			t.Errorf("%q: got %v", source, actual)
		}
	}
}

func TestAGoBlockMayEndInALaterEntry(t *testing.T) {
	if actual := jinja.Parse("{{ range .items }}", "{{ end }}")[1].Parts; !slices.Equal(actual, jinja.Text("{{ end }}").Parts) {
		t.Errorf("got %v", actual)
	}
}

func TestABlockMayHavePythonsColon(t *testing.T) {
	actual := jinja.Parse("{% for a in b: %}{% if a: %}{% elif c: %}{% else: %}{% endif %}{% endfor %}")[0]
	if len(actual.Faults) > 0 || slices.ContainsFunc(actual.Parts, func(p jinja.Part) bool { return p.Kind != jinja.Control && p.Text != "" }) {
		t.Errorf("got %+v", actual)
	}
}

func TestWhitespaceControlIsAppliedAndTagsAreOnOneLine(t *testing.T) {
	actual := jinja.Parse("a \n{%- if b %}\n c{# d #}\n{{ e(1,\n2) -}} \n{{ v1.local_hostname }}\n{% endif %}")[0].Parts
	expected := []jinja.Part{
		{Kind: jinja.Literal, Text: "a"}, {Kind: jinja.Control, Text: "{% if b %}"}, {Kind: jinja.Literal, Text: " c"}, {Kind: jinja.Output, Text: "{{ e(1, 2) }}"},
		{Kind: jinja.Identifier, Text: "{{ v1.local_hostname }}"}, {Kind: jinja.Literal, Text: "\n"}, {Kind: jinja.Control, Text: "{% endif %}"},
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("{% for a in b -%}\n{{ a | join('\n') }}", "{% endfor %}{% raw %}{#{% endraw %}{% set c %}d{% endset %}")
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, template := range jinja.Parse(first, second) {
			if len(template.Parts) == 0 {
				t.Fatal("a template has no part")
			}
			for _, part := range template.Parts {
				if part.Kind != jinja.Literal && strings.ContainsAny(part.Text, "\r\n") {
					t.Fatalf("the tag %q is not on one line", part.Text)
				}
			}
		}
	})
}

// BenchmarkParse has the inputs that would make a backtracking scanner quadratic.
func BenchmarkParse(b *testing.B) {
	for _, unit := range []string{"{", "{{ a }}", "{# ", "{% raw %}", `{{ "`, `{{ '{{ "' ~ `, "{% if a %}"} {
		source := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			for b.Loop() {
				jinja.Parse(source)
			}
		})
	}
}
