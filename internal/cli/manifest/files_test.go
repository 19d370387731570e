package manifest_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/cli/manifest"
)

// readFiles writes contents to files named 0, 1, … and reads them as one set.
func readFiles(t *testing.T, contents ...string) ([]*manifest.Object, []manifest.FileError) {
	t.Helper()
	t.Chdir(t.TempDir())
	var names []string
	for index, content := range contents {
		names = append(names, fmt.Sprint(index))
		if err := os.WriteFile(names[index], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return manifest.ReadFiles(names, nil)
}

func formatObject(apiVersion, metadata string, value int) string {
	return fmt.Sprintf("{apiVersion: %s, kind: A, metadata: {%s}, value: %d}\n", apiVersion, metadata, value)
}

func TestConflictingDefinitionsAreAnErrorInEitherOrder(t *testing.T) {
	first := formatObject("g/v1", "name: a", 1)
	for name, second := range map[string]string{
		"another value":         formatObject("g/v1", "name: a", 2),
		"another API version":   formatObject("g/v2", "name: a", 1),
		"the default namespace": formatObject("g/v1", "name: a, namespace: default", 2),
		"a value outside JSON":  strings.Replace(first, "value: 1", "value: .inf", 1),
	} {
		for _, pair := range [][2]string{{first, second}, {second, first}} {
			for positions, files := range map[string][]string{
				"0:1 and 1:1":                   {pair[0], pair[1]},
				"0:1 and 0:3":                   {pair[0] + "---\n" + pair[1]},
				"0:1 (item 1) and 0:1 (item 2)": {"kind: List\nitems:\n- " + pair[0] + "- " + pair[1]},
				"0:1 and 2:1":                   {pair[0], pair[0], pair[1]},
			} {
				objects, failures := readFiles(t, files...)
				if len(objects) != 0 || len(failures) != 1 || !strings.Contains(failures[0].Error(), "different definitions at "+positions) {
					t.Errorf("%s: got %v and %v, expected one error that names %s", name, objects, failures, positions)
				}
			}
		}
	}
}

func TestDefinitionsThatDoNotConflict(t *testing.T) {
	first := formatObject("g/v1", "name: a", 1)
	generated := formatObject("g/v1", "generateName: a", 1)
	for name, test := range map[string]struct {
		files       []string
		objectCount int
	}{
		"identical copies count once":      {[]string{first, "# a copy\n" + first + "---\n" + first}, 1},
		"a copy in JSON is identical":      {[]string{first, `{"value":1,"metadata":{"name":"a"},"kind":"A","apiVersion":"g/v1"}`}, 1},
		"another namespace":                {[]string{first, formatObject("g/v1", "name: a, namespace: b", 2)}, 2},
		"another API group":                {[]string{first, formatObject("h/v1", "name: a", 2)}, 2},
		"objects without a name are apart": {[]string{generated, generated}, 2},
	} {
		if objects, failures := readFiles(t, test.files...); len(objects) != test.objectCount || len(failures) > 0 {
			t.Errorf("%s: got %v and %v, expected %d objects", name, objects, failures, test.objectCount)
		}
	}
	if objects, failures := manifest.ReadFiles([]string{"-", "-"}, strings.NewReader(first)); len(objects) != 1 || len(failures) > 0 {
		t.Errorf("stdin named twice gave %v and %v", objects, failures)
	}
}

func TestAFileWithoutObjectsIsAnError(t *testing.T) {
	for _, content := range []string{
		"", " \r\n", "\ufeff", "\xff\xfe", "# a comment\n", "---\n---\n...\n", "null", "{}", "[]", "[1,1]", "replicas: 3",
		"Error: accumulating resources", "apiVersion: v1\nkind: List\nitems: []\n", `{"kind":"SecretList","items":null}`,
	} {
		objects, failures := readFiles(t, objectA, content)
		if len(objects) != 1 || len(failures) != 1 || !strings.HasPrefix(failures[0].Error(), "1: contains no Kubernetes object") {
			t.Errorf("%q: got %v and %v", content, objects, failures)
		}
	}
	if _, failures := manifest.ReadFiles([]string{t.TempDir()}, nil); len(failures) != 1 || !strings.Contains(failures[0].Error(), "is a directory") {
		t.Errorf("a directory gave %v", failures)
	}
}

func TestTheValueLimitCoversAllFilesTogether(t *testing.T) {
	// Aliases reach the limit without the time that parsing so many values would take.
	half := "kind: A\na: &a [" + strings.Repeat("1,", 1000) + "]\nb: [" + strings.Repeat("*a,", manifest.MaxValues/2000) + "]\nc: " + strings.Repeat("x", 1<<18)
	if _, failures := readFiles(t, half); len(failures) > 0 {
		t.Errorf("half of the limit gave %v", failures)
	}
	if _, failures := readFiles(t, half, half); len(failures) != 1 || !strings.Contains(failures[0].Error(), "limit of 2000000 values") {
		t.Errorf("got %v, expected the limit on values", failures)
	}
	padding := `{"kind":"A"}` + strings.Repeat(" ", manifest.MaxSize/2)
	if _, failures := readFiles(t, slices.Repeat([]string{half, padding}, 2)...); len(failures) > 0 {
		t.Errorf("an input of more than MaxSize gave %v, expected twice the limit", failures)
	}
}
