package app

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientfeatures "k8s.io/client-go/features"
	logsv1 "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// serviceSet is the set of services that a process runs.
type serviceSet uint

const (
	watcherService serviceSet = 1 << iota
	rendererService
	writerService
	webhookService
	embeddedBroker

	pipelineServices = watcherService | rendererService | writerService
	allServices      = pipelineServices | webhookService | embeddedBroker
)

func (s serviceSet) has(others serviceSet) bool { return s&others != 0 }

const serviceGroup = "services"

// watcherGCPercent trades a little CPU for memory, because the watcher's heap consists of its caches
// and grows with the number of configs.
const watcherGCPercent = 60

func newServiceCommands() []*cobra.Command {
	return []*cobra.Command{
		newServiceCommand("run", "Run every service in one process, on an embedded NATS server", allServices),
		newServiceCommand("watcher", "Watch Kubernetes and publish the work that is due", watcherService),
		newServiceCommand("renderer", "Turn snapshots into payloads", rendererService),
		newServiceCommand("secret-writer", "Write locks, tokens, data Secrets and status", writerService),
		newServiceCommand("webhook", "Serve admission and conversion", webhookService),
	}
}

func newServiceCommand(name, summary string, services serviceSet) *cobra.Command {
	command := &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, GroupID: serviceGroup}
	flags := &serviceFlags{}
	for _, group := range flags.getFlagGroups() {
		set := pflag.NewFlagSet(name, pflag.ContinueOnError)
		group.add(set)
		if !services.has(group.services) {
			set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
		}
		command.Flags().AddFlagSet(set)
	}

	command.RunE = func(command *cobra.Command, _ []string) error {
		flags.systemNamespace = cmp.Or(flags.systemNamespace, getPodNamespace(), metav1.NamespaceSystem)
		if _, selected := os.LookupEnv("GOGC"); !selected && services.has(watcherService) {
			debug.SetGCPercent(watcherGCPercent)
		}
		capVerbosity(flags.logging)
		// client-go logs each of its feature gates at first use, unless the first use precedes setting the verbosity.
		clientfeatures.FeatureGates().Enabled(clientfeatures.WatchListClient)
		if err := errors.Join(flags.complete(), logsv1.ValidateAndApply(flags.logging, nil)); err != nil {
			return err
		}
		defer klog.Flush()
		ctrllog.SetLogger(klog.Background())
		command.Flags().Visit(func(flag *pflag.Flag) {
			if flag.Hidden {
				klog.InfoS("This flag has no effect on this service", "flag", "--"+flag.Name)
			}
		})

		err := (&process{name: name, flags: flags, services: services}).run(command.Context())
		if errors.Is(err, context.Canceled) && command.Context().Err() != nil {
			return nil
		}
		return err
	}
	return command
}

// getPodNamespace returns "" outside a pod.
func getPodNamespace() string {
	mounted, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return cmp.Or(os.Getenv("POD_NAMESPACE"), strings.TrimSpace(string(mounted)))
}
