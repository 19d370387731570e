package app

import (
	"cmp"
	"context"
	"os"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstream/bootstream/internal/crdmigration"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events/bus"
	secretwriter "github.com/bootstream/bootstream/services/secret-writer"
)

func (p *process) addWriter(ctx context.Context) error {
	options := p.flags.writer
	options.Pod = getOwnPod()
	writer, err := secretwriter.New(p.config, options)
	if err != nil {
		return err
	}
	p.keys = writer.Keyring(p.flags.systemNamespace)
	upstreamNamespaces := kube.ResolveUpstreamNamespaces(p.flags.systemNamespace, p.flags.watcher.UpstreamNamespaces)
	migration, err := crdmigration.New(p.config, upstreamNamespaces, p.flags.skipMigrationPhase)
	if err != nil {
		return err
	}
	return p.addWorker(ctx, "secret-writer", func(ctx context.Context, eventBus *bus.Bus, concurrency int) {
		// The task starts after the key is loaded, when the RBAC roles of a new installation are in effect.
		go migration.Run(ctx)
		writer.Run(ctx, eventBus, concurrency)
	})
}

// getOwnPod reads upstream's downward API variables. Without POD_NAME it uses
// the host name, which is the Pod's name by default. Outside a Pod the namespace is empty.
func getOwnPod() secretwriter.Pod {
	hostname, _ := os.Hostname() // An empty name turns the detection off.
	return secretwriter.Pod{Namespace: getPodNamespace(), Name: cmp.Or(os.Getenv("POD_NAME"), hostname), UID: types.UID(os.Getenv("POD_UID"))}
}
