package gotemplate_test

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/payload/gotemplate"
)

func TestTemplatesRun(t *testing.T) {
	for source, expected := range map[string]string{
		"": "",
		`{{ if .controlPlane }}{{ slice .controlPlane.version 1 }}{{ else }}none{{ end }}`: "1.35.0",
		`{{ range $i := 3 }}{{ printf "%02d" $i }}{{ end }}`:                               "000102",
		`{{ define "a" }}<{{ html . }}>{{ end }}{{ template "a" (print "&" 1) }}`:          "<&amp;1>",
	} {
		runner := gotemplate.Runner{ControlPlaneVersion: "v1.35.0"}
		if actual, err := runner.Run(source); actual != expected || err != nil {
			t.Errorf("%s: got %q, %v", source, actual, err)
		}
	}
}

func TestTemplateExceedingLimitsIsStopped(t *testing.T) {
	deepRanges := strings.Repeat("{{range 1}}", 30) + `{{template "a"}}` + strings.Repeat("{{end}}", 30)
	for description, c := range map[string]struct{ source, expected string }{
		"a silent loop":             {"{{ range 9000000000000 }}{{ end }}", "steps"},
		"a loop that continues":     {"{{ range 9000000000000 }}{{ continue }}{{ end }}", "steps"},
		"silent recursion":          {`{{ define "a" }}{{ template "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, "calls itself"},
		"recursion through loops":   {`{{ define "a" }}` + deepRanges + `{{ end }}{{ template "a" }}`, "calls itself"},
		"comparing large values":    {`{{ $a := printf "%60000d" 1 }}{{ $b := printf "%60000d" 1 }}{{ range 9999999 }}{{ if eq $a $b }}{{ end }}{{ end }}`, "more than"},
		"a variable that doubles":   {`{{ $a := "x" }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}`, "64 KiB"},
		"wide verbs":                {`{{ $a := printf "` + strings.Repeat("%999999[1]d", 999) + `" 1 }}`, "64 KiB"},
		"widths from arguments":     {`{{ $a := printf "` + strings.Repeat("%[1]*[1]d", 999) + `" 999999 }}`, "64 KiB"},
		"much output":               {"{{ range 9999 }}" + strings.Repeat("x", 999) + "{{ end }}", "MiB"},
		"deep nesting":              {strings.Repeat("{{if 1}}", 99) + strings.Repeat("{{end}}", 99), "levels"},
		"very many variables":       {strings.Repeat("{{$a := 1}}", 999), "variables"},
		"very many actions":         {strings.Repeat("{{1}}", 9999), "actions"},
		"an error that has content": {"\n{{ index \"hunter2\" 99 }}", "fails when it runs (line 2)"},
	} {
		t.Run(description, func(t *testing.T) {
			_, err := new(gotemplate.Runner).Run(c.source)
			if err == nil || !strings.Contains(err.Error(), c.expected) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, expected %q", err, c.expected)
			}
		})
	}
}
