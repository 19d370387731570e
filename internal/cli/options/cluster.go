// Package options holds the flags that several commands share, and their shell completion.
package options

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/output"
	"github.com/bootstream/bootstream/internal/inventory"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// ErrNoCluster means that no kubeconfig was found.
var ErrNoCluster = errors.New("no management cluster to talk to: pass --kubeconfig or set KUBECONFIG")

// Cluster holds the kubectl-compatible flags that select the management cluster and a namespace in it.
type Cluster struct {
	Kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

// AddTo adds the flags to fs.
func (f *Cluster) AddTo(fs *pflag.FlagSet) {
	fs.StringVar(&f.Kubeconfig, "kubeconfig", "", "Kubeconfig of the management cluster.")
	fs.StringVar(&f.overrides.CurrentContext, "context", "", "Kubeconfig context to use.")
	fs.StringVarP(&f.overrides.Context.Namespace, "namespace", "n", "", "Namespace. Defaults to the context's.")
}

func (f *Cluster) newLoader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.Kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
}

// Load returns the cluster's config, with no client-side rate limit, and the namespace.
func (f *Cluster) Load() (*rest.Config, string, error) {
	loader := f.newLoader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", ErrNoCluster
	} else if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// The user agent is also the field manager.
	config.UserAgent = "bootstream"
	config.QPS = -1
	// An admission policy's warning may quote the Secret that was sent.
	config.WarningHandler = rest.NoWarnings{}
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}

// NewClient returns a client for the cluster, and the namespace.
func (f *Cluster) NewClient() (client.WithWatch, string, error) {
	config, namespace, err := f.Load()
	if err != nil {
		return nil, "", err
	}
	c, err := inventory.NewClient(config)
	return c, namespace, err
}

// View holds the flags of a command that shows configs.
type View struct {
	Cluster
	format        output.Format
	AllNamespaces bool
	Selector      string
}

// AddTo adds the flags and their completion to command.
func (f *View) AddTo(command *cobra.Command) {
	f.Cluster.AddTo(command.Flags())
	command.Flags().VarP(&f.format, "output", "o", "Output format: json, yaml or wide.")
	command.ValidArgsFunction = f.completeName
	f.complete(command)
	CompleteFlag(command, "output", func(*cobra.Command) []string { return output.Formats })
}

// AddSelectionTo adds --all-namespaces and --selector.
func (f *View) AddSelectionTo(fs *pflag.FlagSet) {
	fs.BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "Look in all namespaces.")
	fs.StringVarP(&f.Selector, "selector", "l", "", "Label selector of the KubeadmConfigs, such as cluster.x-k8s.io/cluster-name=prod.")
}

// Load returns an empty namespace for --all-namespaces.
func (f *View) Load() (*rest.Config, string, error) {
	config, namespace, err := f.Cluster.Load()
	if f.AllNamespaces {
		namespace = ""
	}
	return config, namespace, err
}

// NewPrinter returns a printer for the command's standard output, in the chosen format.
func (f *View) NewPrinter(command *cobra.Command) *output.Printer {
	return output.New(command.OutOrStdout(), f.format)
}

// AddUpstreamNamespaceFlag adds --upstream-namespace.
func AddUpstreamNamespaceFlag(fs *pflag.FlagSet, namespaces *[]string) {
	fs.StringSliceVar(namespaces, "upstream-namespace", nil, "Namespaces in which the kubeadm bootstrap provider's leader Lease is obeyed, besides "+
		kube.DefaultUpstreamNamespace+" and bootstream's own.")
}
