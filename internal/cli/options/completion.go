package options

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/metadata"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

// CompleteFlag registers choices as the shell completions of flag.
func CompleteFlag(command *cobra.Command, flag string, choices func(*cobra.Command) []string) {
	utilruntime.Must(command.RegisterFlagCompletionFunc(flag, func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return filterCompletions(choices(command), prefix)
	}))
}

func filterCompletions(choices []string, prefix string) ([]string, cobra.ShellCompDirective) {
	choices = slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.HasPrefix(choice, prefix) })
	slices.Sort(choices)
	return slices.Compact(choices), cobra.ShellCompDirectiveNoFileComp
}

// completeName completes the one argument of a command that takes a config or its owner.
func (f *Cluster) completeName(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return filterCompletions(nil, prefix)
	}
	return filterCompletions(f.listNames(command.Context(), true, kube.Configs, kube.Machines, kube.MachinePools), prefix)
}

// complete registers shell completion for contexts and namespaces.
func (f *Cluster) complete(command *cobra.Command) {
	CompleteFlag(command, "context", func(*cobra.Command) []string {
		config, _ := f.newLoader().RawConfig() // On an error there are no completions.
		return slices.Collect(maps.Keys(config.Contexts))
	})
	CompleteFlag(command, "namespace", func(command *cobra.Command) []string {
		return f.listNames(command.Context(), false, corev1.SchemeGroupVersion.WithResource("namespaces"))
	})
}

// listNames lists, for completion, the objects that the user may list.
func (f *Cluster) listNames(ctx context.Context, namespaced bool, resources ...schema.GroupVersionResource) (listNames []string) {
	config, namespace, err := f.Load()
	if err != nil {
		return nil
	}
	if config.Timeout = 5 * time.Second; !namespaced {
		namespace = ""
	}
	c, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	for _, resource := range resources {
		if list, err := c.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"}); err == nil {
			for i := range list.Items {
				listNames = append(listNames, list.Items[i].Name)
			}
		}
	}
	return listNames
}
