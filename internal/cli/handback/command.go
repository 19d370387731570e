package handback

import (
	"github.com/spf13/cobra"

	"github.com/bootstream/bootstream/internal/cli/migration"
)

// NewCommand returns `bootstream handback`.
func NewCommand() *cobra.Command {
	var (
		flags    migration.Flags
		settings Options
	)
	command := &cobra.Command{
		Use:   "handback",
		Short: "Prepare configs for a return to the kubeadm bootstrap provider",
		Long: `Handback writes each token that bootstream keeps up into its config's spec, the
only place where the kubeadm bootstrap provider looks for it, and names what that
provider would not do. Stop bootstream's watcher first. It is safe to run again.`,
		Example: `  bootstream handback -A --dry-run
  bootstream handback -A`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			c, scope, err := flags.Connect()
			if err != nil {
				return err
			}
			settings.Scope = scope
			report, err := Run(command.Context(), c, settings)
			if err != nil {
				return err
			}
			return flags.Finish(command, report, report.Findings)
		},
	}
	flags.AddTo(command)
	command.Flags().BoolVar(&settings.DryRun, "dry-run", false, "Have the API server check each change, and store none.")
	command.Flags().BoolVar(&settings.IgnoreLeader, "ignore-leader", false, "Go ahead although a bootstream watcher leads, because it serves other configs.")
	return command
}
