// Package history implements `bootstream history` and `bootstream replay`.
package history

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bootstream/bootstream/internal/cli/options"
	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/history/remote"
	"github.com/bootstream/bootstream/internal/inventory"
)

// historyFlags are the flags of a command that queries a watcher.
type historyFlags struct {
	options.View
	remote remote.Client
}

func (f *historyFlags) AddTo(command *cobra.Command) {
	f.View.AddTo(command)
	command.Flags().StringVar(&f.remote.SystemNamespace, "system-namespace", "", "Namespace that bootstream is deployed in. By default it is looked for.")
	command.Flags().StringVar(&f.remote.StateDir, "state-dir", "", "State directory of a local bootstream run, if it was given one.")
	command.MarkFlagsMutuallyExclusive("system-namespace", "state-dir")
}

func (f *historyFlags) connect() (namespace string, err error) {
	f.remote.Config, namespace, err = f.Load()
	return namespace, err
}

func (f *historyFlags) fetchTimelines(ctx context.Context, args []string) (*history.Timelines, error) {
	if (len(args) == 0) == (f.Selector == "") {
		return nil, errors.New("give either a name or a --selector")
	}
	namespace, err := f.connect()
	if err != nil {
		return nil, err
	}
	if f.Selector != "" {
		return f.remote.HistoryOfSelected(ctx, namespace, f.Selector)
	}
	name, err := inventory.ParseName(args[0])
	if err != nil {
		return nil, err
	}
	return f.remote.History(ctx, namespace, name)
}

// NewCommand returns `bootstream history`.
func NewCommand() *cobra.Command {
	var flags historyFlags
	command := &cobra.Command{
		Use:   "history ([KIND/]NAME | -l SELECTOR)",
		Short: "Show what happened to a config, a Machine or a pool, even a deleted one",
		Example: `  bootstream history worker-7 -n prod
  bootstream history machinepool/workers -n prod -o wide`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			timelines, err := flags.fetchTimelines(command.Context(), args)
			if err != nil {
				return err
			}
			return flags.NewPrinter(command).Print(timelinesView{timelines})
		},
	}
	flags.AddTo(command)
	flags.AddSelectionTo(command.Flags())
	return command
}
