package gotemplate_test

import (
	"testing"

	"github.com/bootstream/bootstream/internal/payload/gotemplate"
)

func FuzzATemplateEndsWithinItsLimits(f *testing.F) {
	f.Add(`{{ define "a" }}{{ printf "%5d" . | html }}{{ end }}{{ range $i := 999 }}{{ template "a" $i }}{{ else }}x{{ end }}`)
	f.Add(`{{ with $v := .controlPlane }}{{ if eq (slice $v.version 1) "1" }}{{ index $v "a" }}{{ end }}{{ end }}`)
	f.Fuzz(func(t *testing.T, source string) {
		runner := gotemplate.Runner{ControlPlaneVersion: "v1.35.0"}
		output, err := runner.Run(source)
		if len(output) > gotemplate.MaxBytes || err == nil && gotemplate.Check(source) != nil {
			t.Errorf("it ran, and made %d bytes; Check says %v", len(output), gotemplate.Check(source))
		}
	})
}
