package output

import (
	"regexp"
	"strings"
	"testing"
)

type sample struct{}

func (sample) Describe(page *Page) {
	page.Table([]string{"STATE", "DETAIL"}, 0, []Row{{Red, []string{"Failed", "a\tb\nc\x1b[2J"}}, {Green, []string{"Ready", ""}}})
}

func TestTableAlignsAndSanitizesCells(t *testing.T) {
	const expected = "STATE    DETAIL\nFailed   a b c [2J\nReady\n"
	colors := regexp.MustCompile("\x1b\\[\\d+m")
	for _, color := range []bool{false, true} {
		var out strings.Builder
		printer := New(&out, "")
		printer.Color = printer.Color || color
		if err := printer.Print(sample{}); err != nil {
			t.Fatal(err)
		}
		if actual := out.String(); colors.MatchString(actual) != color || colors.ReplaceAllString(actual, "") != expected {
			t.Errorf("with colour %v got %q, expected %q", color, actual, expected)
		}
	}
}
