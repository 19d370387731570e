// Package version implements `bootstream version`.
package version

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// releaseVersion is set by `make release`. Other builds have the module's version.
var releaseVersion string

// NewCommand returns `bootstream version`.
func NewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and the Cluster API release that it is built for",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			build, ok := debug.ReadBuildInfo()
			if !ok {
				return errors.New("this binary was built without module information")
			}
			_, err := fmt.Fprintln(command.OutOrStdout(), describeBuild(build))
			return err
		},
	}
}

func describeBuild(build *debug.BuildInfo) string {
	lines := []string{"bootstream " + cmp.Or(releaseVersion, build.Main.Version)}
	settings := map[string]string{}
	for _, setting := range build.Settings {
		settings[setting.Key] = setting.Value
	}
	if commit := settings["vcs.revision"]; commit != "" {
		changes := ""
		if settings["vcs.modified"] == "true" {
			changes = " with changes"
		}
		lines = append(lines, "commit: "+commit+changes)
	}
	for _, module := range build.Deps {
		if module.Path == "sigs.k8s.io/cluster-api/api" {
			lines = append(lines, fmt.Sprintf("Cluster API: %s, contract %s", module.Version, clusterv1.GroupVersion.Version))
		}
	}
	return strings.Join(append(lines, fmt.Sprintf("Go: %s %s/%s", build.GoVersion, runtime.GOOS, runtime.GOARCH)), "\n")
}
