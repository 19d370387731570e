package ignition

import (
	"fmt"
	"strings"

	transpiler "github.com/flatcar/container-linux-config-transpiler/config"
	v2 "github.com/flatcar/ignition/config/v2_3/types"
	"github.com/flatcar/ignition/config/validate/report"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Warnings returns the transpiler's non-fatal messages for additionalConfig.
func Warnings(settings Settings) field.ErrorList {
	if settings.Additional.AdditionalConfig == "" {
		return nil
	}
	_, warnings, _ := transpile(settings)
	return warnings
}

// transpile turns additionalConfig, a Container Linux Config, into spec 2.3.
func transpile(settings Settings) (config v2.Config, warnings, errs field.ErrorList) {
	finding := func(message string) *field.Error {
		return field.Invalid(settings.additionalPath(), field.OmitValueType{}, message)
	}
	source := []byte(settings.Additional.AdditionalConfig)
	// The transpiler has no limits of its own.
	if _, err := yamlnode.Parse(source); err != nil {
		return config, nil, field.ErrorList{finding(err.Error())}
	}
	// It also asserts types that some valid YAML, such as an alias, does not have.
	defer func() {
		if recover() != nil {
			errs = field.ErrorList{finding("the transpiler cannot read it; write it without YAML aliases and merge keys")}
		}
	}()
	parsed, tree, found := transpiler.Parse(source)
	if !found.IsFatal() {
		var converting report.Report
		config, converting = transpiler.Convert(parsed, "", tree)
		found.Merge(converting)
	}
	found.Sort()
	for _, entry := range found.Entries {
		if entry.Kind == report.EntryError || ptr.Deref(settings.Additional.Strict, false) {
			errs = append(errs, finding(describeEntry(entry)))
		} else {
			warnings = append(warnings, finding(describeEntry(entry)))
		}
	}
	return config, warnings, errs
}

func describeEntry(entry report.Entry) string {
	switch {
	case strings.HasPrefix(entry.Message, "yaml:"):
		return "a value has the wrong type" + yamlnode.AtLine(entry.Message)
	case entry.Line > 0:
		return fmt.Sprintf("%s (line %d)", redactContent(entry.Message), entry.Line)
	}
	return redactContent(entry.Message)
}

// redactContent truncates a library's message where it may begin to quote its input.
func redactContent(message string) string {
	if at := strings.IndexAny(message, ":\"`\n"); at >= 0 {
		message = message[:at]
	}
	return strings.TrimSpace(message)
}
