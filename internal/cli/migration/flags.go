package migration

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/options"
	"github.com/bootstream/bootstream/internal/cli/output"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// Flags are the flags that `bootstream diff` and `bootstream handback` share.
type Flags struct {
	options.View
	upstreamNamespaces []string
}

// AddTo adds the flags to command.
func (f *Flags) AddTo(command *cobra.Command) {
	f.View.AddTo(command)
	f.AddSelectionTo(command.Flags())
	options.AddUpstreamNamespaceFlag(command.Flags(), &f.upstreamNamespaces)
	command.ValidArgsFunction = cobra.NoFileCompletions
}

// Connect returns a client for the management cluster, and the scope that the flags select.
func (f *Flags) Connect() (client.Client, Scope, error) {
	selector, err := labels.Parse(f.Selector)
	if err != nil {
		return nil, Scope{}, fmt.Errorf("--selector: %w", err)
	}
	if err := kube.ValidateUpstreamNamespaces(f.upstreamNamespaces); err != nil {
		return nil, Scope{}, err
	}
	c, namespace, err := f.NewClient()
	if f.AllNamespaces {
		namespace = ""
	}
	return c, Scope{Namespace: namespace, Selector: selector, UpstreamNamespaces: f.upstreamNamespaces}, err
}

// Finish prints the report, and fails if a finding is a blocker.
func (f *Flags) Finish(command *cobra.Command, report output.Result, findings Findings) error {
	err := f.NewPrinter(command).Print(report)
	if err == nil && findings.Count(Blocker) > 0 {
		return output.ErrReported
	}
	return err
}
