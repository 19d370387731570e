package diff

import (
	"github.com/spf13/cobra"

	"github.com/bootstream/bootstream/internal/cli/migration"
)

// NewCommand returns `bootstream diff`.
func NewCommand() *cobra.Command {
	var (
		flags           migration.Flags
		systemNamespace string
	)
	command := &cobra.Command{
		Use:   "diff",
		Short: "Compare live bootstrap data with what bootstream would render",
		Long: `Diff is the step before a switch from the kubeadm bootstrap provider, which may
go on running. It compares each data Secret with what bootstream would render, by
meaning and size, and reports what would stand in the way. It writes nothing and
prints no content. A blocker exits 1.`,
		Example: `  bootstream diff -A
  bootstream diff -n prod -l cluster.x-k8s.io/cluster-name=prod-1 -o json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			c, scope, err := flags.Connect()
			if err != nil {
				return err
			}
			report, err := Run(command.Context(), c, scope, systemNamespace)
			if err != nil {
				return err
			}
			return flags.Finish(command, report, report.Findings)
		},
	}
	flags.AddTo(command)
	command.Flags().StringVar(&systemNamespace, "system-namespace", "bootstream-system", "Namespace that bootstream will be deployed in.")
	return command
}
