package annotation

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// parsers has an entry for every annotation that is valid on a config. A parser that fails leaves its
// option disabled.
var parsers = map[string]func(*Options, string) error{
	TokenPolicy:     func(o *Options, v string) (err error) { o.TokenPolicy, err = parsePolicy(v); return err },
	ScrubAfterJoin:  func(o *Options, v string) (err error) { o.ScrubAfterJoin, err = parseSwitch(true, v); return err },
	IgnitionVersion: func(o *Options, v string) (err error) { o.IgnitionVersion, err = parseIgnitionVersion(v); return err },
	Compression:     func(o *Options, v string) (err error) { o.Gzip, err = parseCompression(v); return err },
	MaxSize:         func(o *Options, v string) (err error) { o.MaxSize, err = parseSize(v); return err },
	FailFast:        func(o *Options, v string) (err error) { o.FailFast, err = parseSwitch(true, v); return err },
	Jinja:           func(o *Options, v string) (err error) { o.NoJinja, err = parseSwitch(false, v); return err },
	FilesFrom:       func(o *Options, v string) (err error) { o.FilesFrom, err = parseFiles(v); return err },
	CloudConfigFrom: func(o *Options, v string) (err error) { o.CloudConfigFrom, err = parseKeys(v); return err },
	Rotate:          func(_ *Options, v string) error { _, err := ParseRotation(v); return err },
	DataRevision:    func(*Options, string) error { return nil },
}

// Parse reads a KubeadmConfig's annotations. Valid annotations are applied even if others are invalid.
// Errors are sorted by annotation and never quote a value.
func Parse(annotations map[string]string) (Options, field.ErrorList) {
	var (
		options Options
		errs    field.ErrorList
	)
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if !strings.HasPrefix(name, Prefix) {
			continue
		}
		parse, known := parsers[name]
		if !known {
			errs = append(errs, field.Forbidden(Path(name), newUnknownAnnotationError(name)))
		} else if err := parse(&options, strings.TrimSpace(annotations[name])); err != nil {
			errs = append(errs, field.Invalid(Path(name), field.OmitValueType{}, err.Error()))
		}
	}
	return options, errs
}

// Path is the field path of an annotation.
func Path(name string) *field.Path {
	return field.NewPath("metadata", "annotations").Key(name)
}

func newUnknownAnnotationError(name string) string {
	switch name {
	case KubeconfigSecretName, KubeconfigSecretKey:
		return "this annotation belongs on the Cluster"
	case IdempotencyKey, Record, ConfigChecksum:
		return "bootstream writes this annotation, and never on a KubeadmConfig"
	}
	const suggestion = 3
	typed := strings.ToLower(strings.TrimPrefix(name, Prefix))
	for _, known := range slices.Sorted(maps.Keys(parsers)) {
		short := strings.TrimPrefix(known, Prefix)
		if levenshtein.ComputeDistance(typed, short) <= suggestion || len(typed) > suggestion && strings.HasPrefix(short, typed) {
			return "unknown annotation; did you mean " + known + "?"
		}
	}
	return "unknown annotation"
}

// parseSwitch reports whether value is a valid switch that is set to expected.
func parseSwitch(expected bool, value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "on", "enabled":
		return expected, nil
	case "false", "off", "disabled":
		return !expected, nil
	}
	return false, errors.New(`must be "true" or "false"`)
}

func parsePolicy(value string) (Policy, error) {
	if policy := Policy(value); policy == PolicyRotate || policy == PolicyExtend {
		return policy, nil
	}
	return "", errors.New(`must be "rotate" or "extend"`)
}

func parseCompression(value string) (bool, error) {
	if value != "gzip" && value != "none" {
		return false, errors.New(`must be "gzip" or "none"`)
	}
	return value == "gzip", nil
}

func parseIgnitionVersion(value string) (string, error) {
	switch version := strings.TrimPrefix(value, "v"); version {
	case "2", "2.3", "2.3.0":
		return "", nil
	case "3":
		return "3.4.0", nil
	case "3.0", "3.1", "3.2", "3.3", "3.4", "3.5":
		return version + ".0", nil
	case "3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0":
		return version, nil
	}
	return "", errors.New(`must be "2.3", one of "3.0" to "3.5", or "3" for 3.4`)
}

// sizeSyntax excludes quantities that are not byte sizes: 16m is 0.016 bytes, and a huge exponent
// takes minutes to expand.
var sizeSyntax = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,3})?) ?(Ki|Mi|[kKM])?B?$`)

func parseSize(value string) (int64, error) {
	if match := sizeSyntax.FindStringSubmatch(value); match != nil {
		number, unit := match[1], match[2]
		if unit == "K" {
			unit = "k"
		}
		if size, err := resource.ParseQuantity(number + unit); err == nil && size.Value() > 0 {
			return size.Value(), nil
		}
	}
	return 0, errors.New(`must be a positive size in bytes, such as "16384" or "16Ki"`)
}
