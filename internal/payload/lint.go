package payload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload/ignition"
	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/payload/kubeadm"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Lint returns warnings about input that Render accepts but that is probably a mistake. Paths start at
// "spec". It reads in's Spec, Options, KubernetesVersion and any Sources that are present, and never
// quotes content.
func Lint(in Input) field.ErrorList {
	l := linter{expands: expandsJinja(in.Spec, in.Options), bound: sets.New[string]()}
	l.lintFiles(in)
	rest := *in.Spec
	rest.Files = nil
	rest.Ignition = bootstrapv1.IgnitionSpec{}
	if tree, err := yamlnode.FromObject(rest); err == nil {
		l.lintNode(tree, specPath)
	}
	l.lintLookups()
	if in.Options.FailFast {
		l.lintSplitCommands(in.Spec.PreKubeadmCommands, specPath.Child("preKubeadmCommands"))
		l.lintSplitCommands(in.Spec.PostKubeadmCommands, specPath.Child("postKubeadmCommands"))
	}
	if api, err := kubeadm.APIFor(in.KubernetesVersion); err == nil {
		for _, path := range api.Unsupported(in.Spec, specPath) {
			l.warn(path, "has no effect before Kubernetes v1.31, whose kubeadm is the first to have a place for it")
		}
	}
	if in.Spec.Format == bootstrapv1.Ignition {
		return append(l.warnings, ignition.Warnings(buildIgnitionSettings(in.Spec, in.Options, specPath))...)
	}
	partitions := in.Spec.DiskSetup.Partitions
	for i, disk := range partitions {
		if slices.ContainsFunc(partitions[i+1:], func(later bootstrapv1.Partition) bool { return later.Device == disk.Device }) {
			l.warn(specPath.Child("diskSetup", "partitions").Index(i), "has no effect, because a later entry names the same device")
		}
	}
	return l.warnings
}

type linter struct {
	expands  bool
	warnings field.ErrorList
	// lookups are the plain {{ name.field }} tags, and bound holds the words of all statements.
	lookups []lookup
	bound   sets.Set[string]
}

func (l *linter) warn(path *field.Path, message string) {
	l.warnings = append(l.warnings, field.Invalid(path, field.OmitValueType{}, message))
}

var (
	octalOrJinja = regexp.MustCompile(`^\s*(0o)?[0-7]*\s*$|\{[{%]`)
	continued    = regexp.MustCompile(`(\\|&&|\|)\s*$`)
	hereDocument = regexp.MustCompile(`(?:^|[^<])<<-?\s*["']?([A-Za-z_]\w*)`)
)

func (l *linter) lintSplitCommands(commands []string, path *field.Path) {
	for i, command := range commands {
		if opened := hereDocument.FindStringSubmatch(command); continued.MatchString(command) || opened != nil && strings.Count(command, opened[1]) < 2 {
			l.warn(path.Index(i), "goes on in the next entry, and fail-fast puts a check between them: join them in one entry")
		}
	}
}

func (l *linter) lintFiles(in Input) {
	b := builder{Input: in}
	for _, file := range listRequestedFiles(in.Spec, in.Options, specPath) {
		l.lintNode(yamlnode.String(file.Path), file.field.Child("path"))
		if mode := file.Permissions; in.Spec.Format != bootstrapv1.Ignition && !octalOrJinja.MatchString(mode) {
			l.warn(file.field.Child("permissions"), "is not an octal number, so cloud-init uses 0644")
		}
		if content, err := b.resolveContent(file); err == nil && planFile(file, content).Encoding == "" {
			l.lintNode(yamlnode.String(content), file.field.Child("content"))
		}
	}
}

func (l *linter) lintNode(node yamlnode.Node, path *field.Path) {
	switch node := node.(type) {
	case yamlnode.String:
		l.lintTemplate(jinja.Parse(string(node))[0], path)
	case yamlnode.Map:
		for _, entry := range node {
			l.lintNode(entry.Value, path.Child(yamlnode.Text(entry.Key)))
		}
	case yamlnode.List:
		templates := yamldoc.ParseTemplates(node)
		for i, item := range node {
			if templates != nil {
				l.lintTemplate(templates[i], path.Index(i))
			} else {
				l.lintNode(item, path.Index(i))
			}
		}
	}
}

func (l *linter) lintTemplate(template jinja.Template, path *field.Path) {
	const shown = 5
	if l.expands {
		l.recordLookups(template, path)
		for _, fault := range template.Faults[:min(len(template.Faults), shown)] {
			l.warn(path, fmt.Sprintf("unbalanced or invalid Jinja on line %d: %s, so it reaches the node as text", fault.Line, fault.Reason))
		}
	} else if slices.ContainsFunc(template.Parts, jinja.Part.ReadsInstanceData) {
		l.warn(path, "holds Jinja for cloud-init, which this payload does not expand")
	}
}
