// Package render implements `bootstream render`.
package render

import (
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/cli/output"
)

// NewCommand returns `bootstream render`.
func NewCommand() *cobra.Command {
	var flags offline.Flags
	var name string
	command := &cobra.Command{
		Use:   "render [FILE...]",
		Short: "Print the payloads that machines would boot from",
		Long: `Render prints the payload of each KubeadmConfig, KubeadmConfigTemplate,
KubeadmControlPlane and KubeadmControlPlaneTemplate, without a cluster.
What the files do not say comes from the flags, or else from placeholders.
With no FILE, or with -, it reads standard input.`,
		Example: "  bootstream render examples/cluster.yaml --name example-workers",
		RunE: func(command *cobra.Command, files []string) error {
			objects, failures, err := offline.ReadManifests(command, files)
			if err != nil {
				return err
			}
			for _, failure := range failures {
				fmt.Fprintln(command.ErrOrStderr(), "error:", failure)
			}
			if len(failures) > 0 {
				return output.ErrReported
			}
			results, err := offline.RenderAll(objects, name, flags.Defaults)
			if err != nil {
				return err
			}
			return printResults(command, flags.Output, results)
		},
	}
	flags.AddTo(command)
	command.Flags().StringVar(&name, "name", "", "Render only the object with this name, or Kind/name, or Kind/namespace/name")
	return command
}

// printResults streams payloads to stdout and diagnostics to stderr. It returns ErrReported if any result failed.
func printResults(command *cobra.Command, format string, results iter.Seq[offline.Result]) error {
	write := offline.WriteText
	if format == "json" {
		write = output.WriteJSONArray[offline.Result]
	}
	hasFailure := false
	err := write(command.OutOrStdout(), func(yield func(offline.Result) bool) {
		for result := range results {
			result.WriteDiagnostics(command.ErrOrStderr())
			hasFailure = hasFailure || result.Error != ""
			if !yield(result) {
				return
			}
		}
	})
	if err == nil && hasFailure {
		return output.ErrReported
	}
	return err
}
