package status

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bootstream/bootstream/internal/cli/options"
	"github.com/bootstream/bootstream/internal/inventory"
)

// NewCommand returns `bootstream status`.
func NewCommand() *cobra.Command {
	var (
		flags options.View
		watch bool
	)
	command := &cobra.Command{
		Use:   "status [[KIND/]NAME]",
		Short: "Show what is ready, what waits for what, and how each token stands",
		Example: `  bootstream status -A
  bootstream status machine/worker-7 -n prod
  bootstream status -n prod -l cluster.x-k8s.io/cluster-name=prod-1 --watch`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			reader, err := newStatusReader(&flags, args)
			if err != nil {
				return err
			}
			if watch {
				return reader.Watch(command.Context(), flags.NewPrinter(command))
			}
			found, err := reader.Read(command.Context())
			if err != nil {
				return err
			}
			if len(args) > 0 && len(found.Clusters) == 0 {
				return fmt.Errorf("found no KubeadmConfig, nor an owner of one, named %s; `bootstream history` also knows deleted ones", args[0])
			}
			return flags.NewPrinter(command).Print(found)
		},
	}
	flags.AddTo(command)
	flags.AddSelectionTo(command.Flags())
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Show it again whenever it changes.")
	return command
}

func newStatusReader(flags *options.View, args []string) (*Reader, error) {
	config, namespace, err := flags.Load()
	if err != nil {
		return nil, err
	}
	selection := Selection{Namespace: namespace}
	if selection.Labels, err = labels.Parse(flags.Selector); err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	if len(args) > 0 {
		if selection.Name, err = inventory.ParseName(args[0]); err != nil {
			return nil, err
		}
	}
	return NewReader(config, selection)
}
