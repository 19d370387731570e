package check

import (
	"github.com/spf13/cobra"

	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/cli/output"
)

// NewCommand returns `bootstream check`.
func NewCommand() *cobra.Command {
	var flags offline.Flags
	command := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Find faults in manifests before they reach a cluster",
		Long: `Check reports what the API server or a webhook would refuse, what would not
render or boot, and each payload's size. Errors exit 1, warnings 0.
With no FILE, or with -, it reads standard input.`,
		Example: "  kustomize build clusters/prod | bootstream check",
		RunE: func(command *cobra.Command, files []string) error {
			objects, failures, err := offline.ReadManifests(command, files)
			if err != nil {
				return err
			}
			report := Run(objects, failures, flags.Defaults)
			if flags.Output == "json" {
				err = output.WriteJSON(command.OutOrStdout(), report)
			} else {
				err = report.WriteText(command.OutOrStdout())
			}
			if err == nil && report.Errors > 0 {
				return output.ErrReported
			}
			return err
		},
	}
	flags.AddTo(command)
	return command
}
