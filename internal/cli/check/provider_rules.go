package check

import (
	"fmt"
	"slices"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

func newAnnotationFinding(severity Severity, name, message string) []Finding {
	return []Finding{{Severity: severity, Field: annotation.Path(name).String(), Message: message}}
}

// rejectCompression applies to the given formats, or to every format if there are none.
func rejectCompression(reason string, formats ...bootstrapv1.Format) providerRule {
	return func(in providerInput) []Finding {
		if !in.options.Gzip || len(formats) > 0 && !slices.Contains(formats, in.format) {
			return nil
		}
		return newAnnotationFinding(Error, annotation.Compression, reason+", so the payload must not be compressed")
	}
}

func rejectIgnition3(in providerInput) []Finding {
	if in.options.IgnitionVersion == "" {
		return nil
	}
	return newAnnotationFinding(Error, annotation.IgnitionVersion, "parses Ignition with the 2.3 parser, which rejects version "+in.options.IgnitionVersion)
}

// warnAboutInstanceData applies to a provider that runs no Jinja. replacedTags are the tags that the
// provider replaces as text.
func warnAboutInstanceData(replacedTags ...string) providerRule {
	isUnexpanded := func(part jinja.Part) bool {
		return part.ReadsInstanceData() && !slices.Contains(replacedTags, yamldoc.UsersTag(part.Text))
	}
	return func(in providerInput) []Finding {
		if in.format != bootstrapv1.CloudConfig || in.options.NoJinja || !slices.ContainsFunc(yamldoc.ParseTemplate(in.document).Parts, isUnexpanded) {
			return nil
		}
		message := "runs no Jinja, so a tag that reads cloud-init's instance data reaches the node as written"
		if len(replacedTags) > 0 {
			message += "; it replaces only " + strings.Join(replacedTags, ", ")
		}
		return []Finding{{Severity: Warning, Field: in.config.SpecPath.String(), Message: message}}
	}
}

// checkDockerIgnition allows a spec 3 config that has only fields of the same type and meaning as in 2.3.
func checkDockerIgnition(in providerInput) []Finding {
	switch {
	case in.options.IgnitionVersion == "":
		return nil
	case strings.Contains(in.document, `"append":[`) || strings.Contains(in.document, `"compression":"gzip"`):
		return newAnnotationFinding(Error, annotation.IgnitionVersion, "reads Ignition as spec 2.3, and so cannot write the appended or gzip files of spec 3")
	}
	return newAnnotationFinding(Warning, annotation.IgnitionVersion, "reads Ignition as spec 2.3, whatever its version")
}

const (
	// maxDockerLine is the limit of the provider's bufio.Scanner, and includes the line break.
	maxDockerLine = 64 << 10
	// maxArgument is Linux's MAX_ARG_STRLEN, and includes the terminating NUL.
	maxArgument = 128 << 10
)

// getModuleSource returns the path of the field or annotation that a cloud-init module came from.
func getModuleSource(config *offline.Config, module string) string {
	spec := config.Spec
	source := map[string]struct {
		field string
		isSet bool
	}{
		"bootcmd":    {"bootCommands", len(spec.BootCommands) > 0},
		"ntp":        {"ntp", spec.NTP.IsDefined()},
		"users":      {"users", len(spec.Users) > 0},
		"disk_setup": {"diskSetup", len(spec.DiskSetup.Partitions) > 0},
		"fs_setup":   {"diskSetup", len(spec.DiskSetup.Filesystems) > 0},
		"mounts":     {"mounts", len(spec.Mounts) > 0},
	}[module]
	if source.isSet {
		return config.SpecPath.Child(source.field).String()
	}
	return annotation.Path(annotation.CloudConfigFrom).String()
}

func checkDockerCloudConfig(in providerInput) []Finding {
	if in.format != bootstrapv1.CloudConfig {
		return nil
	}
	var findings []Finding
	addError := func(path, format string, args ...any) {
		findings = append(findings, Finding{Severity: Error, Field: path, Message: fmt.Sprintf(format, args...)})
	}
	specPath, lineNumber := in.config.SpecPath, 0
	for line := range strings.Lines(in.document) {
		if lineNumber++; len(line) > maxDockerLine {
			addError(specPath.String(), "fails on a line over 64 KiB, and line %d of the payload has %d bytes", lineNumber, len(line))
			break
		}
	}
	documents, err := yamldoc.ParseEncoded(in.document)
	if err != nil {
		addError(specPath.String(), "runs no Jinja, without which the payload %v", err)
		return findings
	}
	modules, _ := documents[0].(yamlnode.Map)
	for _, module := range modules {
		if name := yamlnode.Text(module.Key); name != "write_files" && name != "runcmd" {
			addError(getModuleSource(in.config, name), "fails on any cloud-init module other than write_files and runcmd")
		}
	}
	// fail-fast joins all commands in one entry.
	if commands, _ := modules.Get("runcmd").(yamlnode.List); in.options.FailFast && len(commands) > 0 && len(yamlnode.Text(commands[0])) >= maxArgument {
		addError(annotation.Path(annotation.FailFast).String(),
			"passes the commands to sh as one argument, and their %d bytes are over Linux's limit of 128 KiB", len(yamlnode.Text(commands[0])))
	}
	return findings
}
