package diff

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// checkUpstreamLeases reports an upstream Lease in a namespace where bootstream would ignore it. The
// finding is not a blocker, because any tenant can create such a Lease.
func checkUpstreamLeases(ctx context.Context, c client.Reader, upstreamNamespaces []string) (findings migration.Findings, _ error) {
	held, err := migration.ListHeldLeases(ctx, c)
	if apierrors.IsForbidden(err) {
		findings.Add(migration.Warning, migration.Ref{Kind: migration.LeaseKind.Kind, Name: kube.UpstreamLease},
			"you may not list Leases, so upstream's namespace was not checked: unless it is one of %v, pass it to bootstream as --upstream-namespace", upstreamNamespaces)
		return findings, nil
	}
	for _, lease := range held {
		if lease.Name == kube.UpstreamLease && !slices.Contains(upstreamNamespaces, lease.Namespace) {
			findings.Add(migration.Warning, lease, "it is held in a namespace where bootstream ignores it: if upstream runs there, "+
				"pass --upstream-namespace=%s to bootstream, or both providers will write at once", lease.Namespace)
		}
	}
	return findings, err
}
