// Package gotemplate runs users' Go templates within limits on time and memory. text/template cannot
// be interrupted, so the template is instrumented to enforce the limits, and no work continues after
// one is reached.
package gotemplate

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
)

// The limits. Steps and bytes are shared by all templates that one Runner runs.
const (
	MaxActions   = 5_000
	MaxVariables = 250
	MaxDepth     = 32
	MaxSteps     = 100_000
	MaxBytes     = 4 << 20
	// MaxValue bounds a string constant or a function's result, and so the cost of comparing two.
	MaxValue = 64 << 10
)

var (
	errActions = fmt.Errorf("has more than %d actions or %d variables", MaxActions, MaxVariables)
	errDepth   = fmt.Errorf("calls itself, or is nested more than %d levels deep", MaxDepth)
	errValue   = fmt.Errorf("makes a value of more than %d KiB", MaxValue>>10)
	errSteps   = fmt.Errorf("takes more than %d steps", MaxSteps)
	errBytes   = fmt.Errorf("produces more than %d MiB", MaxBytes>>20)
)

// Runner runs the templates of one config. Its errors never quote a template.
type Runner struct {
	// ControlPlaneVersion is the value of .controlPlane.version. If it is empty, .controlPlane is absent.
	ControlPlaneVersion string

	steps, bytes int
}

// Run returns the output of a template.
func (r *Runner) Run(source string) (string, error) {
	parsed, err := r.parse(source)
	if err != nil {
		return "", err
	}
	data := map[string]any{}
	if r.ControlPlaneVersion != "" {
		data["controlPlane"] = map[string]any{"version": r.ControlPlaneVersion}
	}
	out := meteredWriter{runner: r}
	if err := parsed.Execute(&out, data); err != nil {
		for _, limit := range []error{errSteps, errBytes, errValue} {
			if errors.Is(err, limit) {
				return "", limit
			}
		}
		return "", errors.New("fails when it runs" + formatErrorLine(err))
	}
	return out.text.String(), nil
}

// Check reports whether a template parses.
func Check(source string) error {
	_, err := new(Runner).parse(source)
	return err
}

// declaration finds variables, which text/template looks up one by one at every use.
var declaration = regexp.MustCompile(`\$[\pL\p{Nd}_]*\s*:=`)

func (r *Runner) parse(source string) (*template.Template, error) {
	if strings.Count(source, "{{") > MaxActions || len(declaration.FindAllStringIndex(source, MaxVariables+1)) > MaxVariables {
		return nil, errActions
	}
	parsed, err := template.New("file").Funcs(r.buildFunctions()).Parse(source)
	if err != nil {
		return nil, errors.New("does not parse" + formatErrorLine(err))
	}
	m := meter{templates: parsed, heights: map[string]int{}}
	m.instrumentTemplate(parsed.Name(), 0)
	return parsed, m.err
}

var errorLine = regexp.MustCompile(`^template: file:(\d+)`)

func formatErrorLine(err error) string {
	if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
		return " (line " + match[1] + ")"
	}
	return ""
}

type meteredWriter struct {
	runner *Runner
	text   strings.Builder
}

func (w *meteredWriter) Write(p []byte) (int, error) {
	if w.runner.steps++; w.runner.steps > MaxSteps {
		return 0, errSteps
	}
	if w.runner.bytes += len(p); w.runner.bytes > MaxBytes {
		return 0, errBytes
	}
	return w.text.Write(p)
}
