package handback

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// checkLeaders fails while a bootstream watcher is the leader, because bootstream would keep creating
// tokens that upstream does not renew. A dry run only warns.
func checkLeaders(ctx context.Context, c client.Reader, options Options) (migration.Findings, error) {
	var findings migration.Findings
	held, err := migration.ListHeldLeases(ctx, c)
	if apierrors.IsForbidden(err) {
		findings.Add(migration.Warning, migration.Ref{Kind: migration.LeaseKind.Kind, Name: kube.WatcherLease},
			"you may not list Leases, so make sure yourself that bootstream is stopped")
		return findings, nil
	}
	yieldsToUpstream := func(watcher migration.Ref) bool {
		namespaces := kube.ResolveUpstreamNamespaces(watcher.Namespace, options.Scope.UpstreamNamespaces)
		return slices.ContainsFunc(held, func(lease migration.Ref) bool {
			return lease.Name == kube.UpstreamLease && slices.Contains(namespaces, lease.Namespace)
		})
	}
	for _, lease := range held {
		switch {
		case !strings.HasPrefix(lease.Name, kube.WatcherLease):
		case lease.Name == kube.WatcherLease && yieldsToUpstream(lease):
			// The watcher has yielded to upstream's Lease. Only a scoped watcher can be configured not to yield.
		case options.DryRun || options.IgnoreLeader:
			findings.Add(migration.Warning, lease, "bootstream is still running, and upstream will not renew a token that it makes after the handback")
		default:
			return nil, fmt.Errorf("bootstream still holds %s, and would go on making tokens that upstream does not renew: "+
				"stop its watcher first, or pass --ignore-leader if it serves other configs", lease)
		}
	}
	return findings, err
}
