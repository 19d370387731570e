package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/cli/manifest"
)

const (
	objectA = "apiVersion: v1\nkind: A\nmetadata:\n  name: a\ntext: |\n  é\n  two\n"
	objectB = "apiVersion: v1\nkind: B\n"
	jsonA   = `{"apiVersion":"v1","kind":"A","metadata":{"name":"a"},"text":"é\ntwo\n"}`
	jsonB   = `{"apiVersion":"v1","kind":"B"}`
)

func readAsJSON(t *testing.T, input string) string {
	t.Helper()
	objects, err := manifest.Read("file", strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	var all []byte
	for _, object := range objects {
		data, err := json.Marshal(object.Fields)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, data...)
	}
	return string(all)
}

func TestEveryFormOfAFileGivesTheSameObjects(t *testing.T) {
	clean := objectA + "---\n" + objectB
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, input := range map[string]string{
		"clean":                        clean,
		"CRLF":                         strings.ReplaceAll(clean, "\n", "\r\n"),
		"a mark on each joined file":   "\ufeff" + strings.ReplaceAll(clean, "---\n", "---\n\ufeff"),
		"a byte order mark":            "\ufeff" + clean,
		"UTF-16, as PowerShell writes": utf16,
		"no final newline":             strings.TrimSpace(clean),
		"comments and empty documents": "# a\n---\n---\n# b\n--- # c\n" + objectA + "...\n---\nnull\n---\n" + objectB + "---\n",
		"documents that are no object": "replicas: 3\n---\n" + clean,
		"a JSON stream":                jsonA + "\n" + jsonB,
		"JSON documents":               jsonA + "\n---\n" + jsonB,
		"a JSON array":                 "\ufeff[\n\t" + jsonA + ",\n\t" + jsonB + "]",
		"a List":                       "kind: List\nitems:\n- " + jsonA + "\n- " + jsonB,
		"a List with a mistyped kind":  "apiVersion: v1\nkind: list\nitems:\n- " + jsonA + "\n- " + jsonB,
		"a List without a kind":        "items:\n- " + jsonA + "\n- " + jsonB,
		"a typed list":                 jsonA + `{"kind":"BList","apiVersion":"v1","items":[{}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			if actual := readAsJSON(t, input); actual != jsonA+jsonB {
				t.Errorf("got %s", actual)
			}
		})
	}
}

func TestValuesDecodeAsInKubectl(t *testing.T) {
	for _, value := range []string{
		"no", "'no'", "Yes", "!!str on", "0644", "'0644'", "0o17", "0x1f", "1_000", "1e3", "1.30", "08", "~", "", "1:30",
		"2001-01-01", "2001-01-01T00:00:00Z", "!!binary aGk=", "{1: a, on: b}", "|-\n  no", "<<",
		"[&a {x: 1, z: 1}, {<<: *a, x: 2}, {<<: [{x: 3}, *a]}]",
	} {
		input := "kind: A\nvalue: " + value + "\n"
		expected, err := yaml.YAMLToJSON([]byte(input))
		if err != nil {
			t.Fatal(err)
		}
		if actual := readAsJSON(t, input); actual != string(expected) {
			t.Errorf("%s: got %s, expected %s", value, actual, expected)
		}
	}
}

func TestObjectsRecordLineNumber(t *testing.T) {
	for input, expected := range map[string]int{objectA + "---\n# note\n" + objectB: 10, jsonA + "\n\n" + jsonB: 3} {
		objects, err := manifest.Read("file", strings.NewReader(input))
		if err != nil || objects[1].Line != expected {
			t.Errorf("got %v, %v, expected line %d", objects[1].Line, err, expected)
		}
	}
}

func TestAnOverlongNameIsTruncatedInMessages(t *testing.T) {
	objects, err := manifest.Read("file", strings.NewReader("kind: A\nmetadata: {name: "+strings.Repeat("a", 1000)+"}"))
	if err != nil || objects[0].String() != "A/"+strings.Repeat("a", 256) {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestInvalidFilesAreRejectedWithCause(t *testing.T) {
	nested := strings.Repeat("[", 200) + strings.Repeat("]", 200)
	var aliasBomb strings.Builder
	aliasBomb.WriteString("a0: &a0 [x, x]\n")
	for i := range 40 {
		fmt.Fprintf(&aliasBomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, test := range map[string]struct{ input, expected string }{
		"too large":                {strings.Repeat("#", manifest.MaxSize+1), "limit of 32 MiB"},
		"Latin-1":                  {"a: b\nc: \xe9t\n", "line 2 is not UTF-8"},
		"a tab":                    {objectB + "---\na:\n\tb: c\n", "line 5 is indented with a tab"},
		"a no-break space":         {"a: b\nc:\u00a0d\ne: f", "line 2 has a no-break space"},
		"a Markdown fence":         {"```yaml\n" + objectB, "line 1 is a Markdown fence"},
		"a missing separator":      {objectB + objectB, `line 3: "apiVersion" is set twice`},
		"unquoted Jinja":           {"name: {{ local_hostname }}", "line 1: a key must be text"},
		"a JSON key set twice":     {"{\"kind\": \"A\",\n\"kind\": \"B\"}", `line 2: "kind" is set twice`},
		"deep nesting by an alias": {"a: &a " + nested + "\nb: " + strings.Replace(nested, "[]", "[*a]", 1), "more than 256 levels"},
		"a tag directive":          {"%TAG !e! tag:long\n---\nkind: !e!a A\n", "%TAG directive"},
		"a later tag directive":    {objectB + "...\r%TAG !e! tag:long\n---\nkind: !e!a A\n", "%TAG directive"},
		"truncated JSON":           {jsonA[:20], "yaml:"},
		"a merge of text":          {"<<: a", "<< takes a mapping"},
		"deep nesting":             {"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "more than 256 levels"},
		"very deep nesting":        {strings.Repeat("[", 1<<20), "max depth"},
		"an alias of itself":       {"a: &a [*a]", "inside its own anchor"},
		"aliases of aliases":       {aliasBomb.String(), "aliases expand"},
		"aliases of a long string": {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 50) + "]", "aliases expand"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := manifest.Read("file", strings.NewReader(test.input)); err == nil || !strings.Contains(err.Error(), test.expected) {
				t.Errorf("got %v, expected %q", err, test.expected)
			}
		})
	}
}
