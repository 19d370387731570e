package history

import (
	"github.com/spf13/cobra"

	"github.com/bootstream/bootstream/internal/cli/options"
	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/inventory"
)

// NewReplayCommand returns `bootstream replay`.
func NewReplayCommand() *cobra.Command {
	var (
		flags    historyFlags
		at, diff string
	)
	command := &cobra.Command{
		Use:   "replay [KIND/]NAME [--at EVENT] [--diff EVENT]",
		Short: "Render a config's data as it was at a past event, with its secrets masked",
		Example: `  bootstream replay workers -n prod --at 1041
  bootstream replay workers -n prod --at 2026-03-03T09:00:00Z --diff latest`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name, err := inventory.ParseName(args[0])
			if err != nil {
				return err
			}
			namespace, err := flags.connect()
			if err != nil {
				return err
			}
			replay, err := flags.remote.Replay(command.Context(), namespace, name, at, diff)
			if err != nil {
				return err
			}
			return flags.NewPrinter(command).Print(replayView{replay})
		},
	}
	flags.AddTo(command)
	command.Flags().StringVar(&at, "at", history.Latest, "An event's number from bootstream history, a time in RFC 3339, or latest.")
	command.Flags().StringVar(&diff, "diff", "", "Show what changed from --at to this event, time or latest.")
	for _, flag := range []string{"at", "diff"} {
		options.CompleteFlag(command, flag, func(command *cobra.Command) []string {
			timelines, err := flags.fetchTimelines(command.Context(), command.Flags().Args())
			if err != nil {
				return nil
			}
			return listPoints(timelines)
		})
	}
	return command
}
