package yamldoc_test

import (
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/bootstream/bootstream/internal/payload/yamldoc"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

func FuzzAStringIsReadBackUnchanged(f *testing.F) {
	for _, seed := range []string{"", "no", "1:30", " a\n\n", "\n", "\ta\n b", "a: b #c", "it's \"x\"\r\n", "\u2028\x00😀", "{{.a}}", "<<"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		value := yamlnode.String(text)
		expected := yamlnode.Map{{Key: value, Value: yamlnode.List{value, yamlnode.List{value}, yamlnode.Map{{Key: value, Value: value}}}}}
		for _, document := range []string{string(yamldoc.Append(nil, expected, false)), yamldoc.EncodeStream(yamlnode.Stream{expected})} {
			if actual, err := yamlnode.Parse([]byte(document)); err != nil || !reflect.DeepEqual(actual, expected) {
				t.Fatalf("got %q, %v from\n%s", actual, err, document)
			}
		}
	})
}

func FuzzAParsedDocumentCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add([]byte("a: &a {b: [yes, 0644, '1', ~], 2: !!binary aGk=}\nc: {<<: *a}\n"))
	f.Add([]byte("a: [0:]"))
	f.Add([]byte("a: [-]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, _ := yamlnode.Parse(data)
		expected, isMap := parsed.(yamlnode.Map)
		if !isMap || len(expected) == 0 {
			return
		}
		document := yamldoc.Append(nil, expected, false)
		if actual, err := yamlnode.Parse(document); err != nil || !reflect.DeepEqual(actual, parsed) {
			t.Fatalf("got %q, %v from\n%s", actual, err, document)
		}
	})
}
