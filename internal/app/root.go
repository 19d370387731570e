// Package app wires the services and the commands into one program.
package app

import (
	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/bootstream/bootstream/internal/cli/check"
	"github.com/bootstream/bootstream/internal/cli/diff"
	"github.com/bootstream/bootstream/internal/cli/handback"
	"github.com/bootstream/bootstream/internal/cli/history"
	"github.com/bootstream/bootstream/internal/cli/render"
	"github.com/bootstream/bootstream/internal/cli/rotate"
	"github.com/bootstream/bootstream/internal/cli/status"
	"github.com/bootstream/bootstream/internal/cli/version"
)

// NewRootCommand returns the bootstream command, with the services and the CLI commands as subcommands.
func NewRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "bootstream",
		Short:         "Turn KubeadmConfigs into the Secrets that machines boot from",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	root.AddGroup(&cobra.Group{ID: serviceGroup, Title: "Services:"})
	root.AddCommand(newServiceCommands()...)
	root.AddCommand(render.NewCommand(), check.NewCommand(), rotate.NewCommand())
	root.AddCommand(version.NewCommand())
	root.AddCommand(status.NewCommand(), history.NewCommand(), history.NewReplayCommand())
	root.AddCommand(diff.NewCommand(), handback.NewCommand())
	return root
}
