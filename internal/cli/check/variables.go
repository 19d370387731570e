package check

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
)

var (
	variable = regexp.MustCompile(`\$\{\s*(\w+)`)
	// namesAndVersions matches the shapes whose values no shell expands. In commands, files and arguments,
	// the same variable syntax is often intended for the node's shell.
	namesAndVersions = regexp.MustCompile(`(^metadata|[rR]ef|\.secret|users\[\]|machine(Deployments|Pools)\[\])\.(name|namespace|key)$` +
		`|\.(clusterName|class|version|kubernetesVersion|imageTag|imageRepository|cluster\.x-k8s\.io/cluster-name)$`)
)

func (c *checker) checkUnsubstitutedVariables(object *manifest.Object) {
	walk(map[string]any(object.Fields), nil, "", func(value any, path *field.Path, shape string) {
		text, _ := value.(string)
		if name := findVariable(text); name != "" && namesAndVersions.MatchString(shape) {
			c.add(Error, object, path.String(), "${"+name+"} is not filled in: check what `clusterctl generate` prints, not its template")
		}
	})
}

// checkUnsubstitutedNodeNames allows for configs that substitute the host name on the node, as Flatcar's do.
func (c *checker) checkUnsubstitutedNodeNames(config *offline.Config) {
	spec := config.Spec
	for _, node := range []struct{ section, name string }{
		{"initConfiguration", spec.InitConfiguration.NodeRegistration.Name},
		{"joinConfiguration", spec.JoinConfiguration.NodeRegistration.Name},
	} {
		if name := findVariable(node.name); name != "" && !maySubstitute(spec, name) {
			path := config.SpecPath.Child(node.section, "nodeRegistration", "name")
			c.add(Warning, config.Object, path.String(), "${"+name+"} is not filled in, and no command or file seems to fill it in on the node")
		}
	}
}

func maySubstitute(spec *bootstrapv1.KubeadmConfigSpec, name string) bool {
	mentions := func(text string) bool { return strings.Contains(text, "envsubst") || strings.Contains(text, name) }
	return slices.ContainsFunc(spec.PreKubeadmCommands, mentions) || mentions(spec.Ignition.ContainerLinuxConfig.AdditionalConfig) ||
		slices.ContainsFunc(spec.Files, func(file bootstrapv1.File) bool { return mentions(file.Content) })
}

func findVariable(text string) (name string) {
	if !strings.Contains(text, "${") {
		return ""
	}
	if match := variable.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
