package rotate

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstream/bootstream/internal/cli/options"
)

// NewCommand returns `bootstream rotate`.
func NewCommand() *cobra.Command {
	var (
		cluster  options.Cluster
		settings Options
	)
	command := &cobra.Command{
		Use:   "rotate (POOL | --cluster NAME)",
		Short: "Give a pool, or all pools of a cluster, a new bootstrap token now",
		Example: `  bootstream rotate workers -n prod
  bootstream rotate --cluster prod-1 -n prod --revoke`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				settings.Name = args[0]
			}
			if (settings.Name == "") == (settings.Cluster == "") {
				return errors.New("name either a pool or a --cluster")
			}
			c, namespace, err := cluster.NewClient()
			if err != nil {
				return err
			}
			settings.Namespace = namespace
			return Run(command.Context(), c, settings, command.OutOrStdout())
		},
	}
	cluster.AddTo(command.Flags())
	command.Flags().StringVar(&settings.Cluster, "cluster", "", "Rotate all pools of this cluster.")
	command.Flags().BoolVar(&settings.Revoke, "revoke", false, "Also delete the earlier tokens. Instances that hold one and have yet to join never will.")
	command.Flags().BoolVar(&settings.Force, "force", false, "Also rotate an autoscaled Azure pool, whose scale set keeps the old token until its model changes.")
	command.Flags().DurationVar(&settings.Timeout, "timeout", time.Minute, "How long to wait for the new tokens, or 0 not to wait.")
	return command
}
