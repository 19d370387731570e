package payload

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload/gotemplate"
	"github.com/bootstream/bootstream/internal/payload/ignition"
)

// Validate returns the errors that Render would report for any cluster, version and sources. path is
// the field path of spec. Errors never quote content.
func Validate(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options, path *field.Path) field.ErrorList {
	errs := validate(spec, options, path)
	b := builder{Spec: spec, Options: options}
	node := buildInlinePlan(spec, options)
	for _, file := range listRequestedFiles(spec, options, path) {
		var err error
		planned := planFile(file, "")
		switch {
		case !file.isInline():
		case file.isTemplate():
			err = gotemplate.Check(file.Content)
		default:
			planned = planFile(file, file.Content)
			err = b.checkEncoding(planned)
		}
		if err != nil {
			errs = append(errs, field.Invalid(file.field.Child("content"), field.OmitValueType{}, err.Error()))
		} else {
			node.Files = append(node.Files, planned)
		}
	}
	if spec.Format == bootstrapv1.Ignition {
		_, rejected := ignition.Encode(node, buildIgnitionSettings(spec, options, path))
		errs = append(errs, rejected...)
	}
	return errs
}

// validate applies the checks that rendering does not already perform.
func validate(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options, path *field.Path) field.ErrorList {
	errs := validateFiles(listRequestedFiles(spec, options, path))
	for i, user := range spec.Users {
		if user.Passwd != "" && user.PasswdFrom != (bootstrapv1.PasswdSource{}) {
			errs = append(errs, field.Forbidden(path.Child("users").Index(i).Child("passwdFrom"), "cannot be set together with passwd"))
		}
	}
	for i, disk := range spec.DiskSetup.Partitions {
		if total := sumPercentages(disk); total > 100 {
			errs = append(errs, field.Invalid(path.Child("diskSetup", "partitions").Index(i).Child("diskLayout"), total, "the percentages add up to more than 100"))
		}
	}
	switch spec.Format {
	case "", bootstrapv1.CloudConfig:
		return append(errs, validateCloudConfig(spec, options, path)...)
	case bootstrapv1.Ignition:
		return append(errs, validateIgnition(options)...)
	}
	return append(errs, field.NotSupported(path.Child("format"), spec.Format, []bootstrapv1.Format{bootstrapv1.CloudConfig, bootstrapv1.Ignition}))
}

func sumPercentages(disk bootstrapv1.Partition) (total int64) {
	for _, partition := range disk.DiskLayout {
		total += int64(partition.Percentage)
	}
	return total
}

func validateFiles(files []requestedFile) field.ErrorList {
	var errs field.ErrorList
	written := make(map[string]bool, len(files))
	for _, file := range files {
		if file.Path == "" {
			errs = append(errs, field.Required(file.field.Child("path"), ""))
		}
		if written[file.Path] && (file.Append == nil || !*file.Append) {
			errs = append(errs, field.Duplicate(file.field.Child("path"), file.Path))
		}
		written[file.Path] = true
		if file.Content != "" && !file.isInline() {
			errs = append(errs, field.Forbidden(file.field.Child("contentFrom"), "cannot be set together with content"))
		}
		if encodings := []bootstrapv1.Encoding{bootstrapv1.Base64, bootstrapv1.Gzip, bootstrapv1.GzipBase64}; file.Encoding != "" && !slices.Contains(encodings, file.Encoding) {
			errs = append(errs, field.NotSupported(file.field.Child("encoding"), file.Encoding, encodings))
		}
	}
	return errs
}

func validateCloudConfig(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options, path *field.Path) field.ErrorList {
	const needsIgnition = "needs format: ignition"
	var errs field.ErrorList
	if spec.Ignition != (bootstrapv1.IgnitionSpec{}) {
		errs = append(errs, field.Forbidden(path.Child("ignition"), needsIgnition))
	}
	if options.IgnitionVersion != "" {
		errs = append(errs, field.Forbidden(annotation.Path(annotation.IgnitionVersion), needsIgnition))
	}
	if options.FailFast && isWindows(spec) {
		errs = append(errs, field.Forbidden(annotation.Path(annotation.FailFast), "needs a POSIX shell, and this config is for Windows"))
	}
	return errs
}

func validateIgnition(options annotation.Options) field.ErrorList {
	var errs field.ErrorList
	if len(options.CloudConfigFrom) > 0 {
		errs = append(errs, field.Forbidden(annotation.Path(annotation.CloudConfigFrom), "needs format: cloud-config; Ignition has additionalConfig"))
	}
	if options.Gzip && !ignition.CanCompress(options.IgnitionVersion) {
		errs = append(errs, field.Forbidden(annotation.Path(annotation.Compression), "with format: ignition, needs "+annotation.IgnitionVersion+" 3.1 or later"))
	}
	return errs
}

var drivePath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)

// isWindows infers the operating system from two heuristics, because the spec has no field for it.
func isWindows(spec *bootstrapv1.KubeadmConfigSpec) bool {
	return strings.HasPrefix(spec.JoinConfiguration.NodeRegistration.CRISocket, "npipe:") ||
		slices.ContainsFunc(spec.Files, func(file bootstrapv1.File) bool { return drivePath.MatchString(file.Path) })
}
