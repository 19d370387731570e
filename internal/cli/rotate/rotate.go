// Package rotate implements `bootstream rotate`. It writes the request as an annotation on each pool's
// config, so that it survives restarts, and waits for the services to process it.
package rotate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/inventory"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
)

// Options select the pools, by Name or by Cluster.
type Options struct {
	Namespace string
	// Name is the name of a pool or of its config.
	Name    string
	Cluster string
	// Revoke also deletes the pools' previous tokens.
	Revoke bool
	// Force also rotates pools whose new token does not reach their instances.
	Force bool
	// Timeout is how long to wait for the new tokens. Zero does not wait.
	Timeout time.Duration
}

// Run rotates the pools' tokens, and prints a line for each.
func Run(ctx context.Context, c client.Client, options Options, out io.Writer) error {
	pools, err := selectPools(ctx, c, options, out)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	for _, pool := range pools {
		request := annotation.Rotation{At: now, Revoke: options.Revoke || isRevocationPending(pool)}
		before := client.MergeFrom(pool.Config.DeepCopy())
		metav1.SetMetaDataAnnotation(&pool.Config.ObjectMeta, annotation.Rotate, request.String())
		if err := c.Patch(ctx, pool.Config, before); err != nil {
			return fmt.Errorf("asking for a new token for %s: %w", pool.Owner, err)
		}
		if pool.Owner.ExternallyScaled {
			fmt.Fprintf(out, "%s: the scale set gets the new token only with its next model change\n", pool.Owner)
		}
		if options.Timeout == 0 {
			fmt.Fprintf(out, "%s: rotation requested\n", pool.Owner)
		}
	}
	if options.Timeout == 0 {
		return nil
	}
	return waitForRotation(ctx, c, options, pools, out)
}

// selectPools skips a cluster's pools that have no token, and fails for such a pool if it was selected
// by name. It selects no pool if any of them cannot be rotated safely.
func selectPools(ctx context.Context, c client.Reader, options Options, out io.Writer) ([]inventory.ConfigInfo, error) {
	configs, err := inventory.Load(ctx, c, options.Namespace)
	if err != nil {
		return nil, err
	}
	var (
		pools      []inventory.ConfigInfo
		rejections []error
	)
	for _, m := range configs {
		switch {
		case !m.IsActivePool() || !m.HasName(options.Name) && (options.Name != "" || m.Owner.ClusterName != options.Cluster):
		case m.Record == nil && conditions.HasData(&m.Config.Status):
			rejections = append(rejections, fmt.Errorf(
				"%s: Secret %s is missing or has no bootstream record, so its token is unknown; see the conditions of KubeadmConfig %[2]s", m.Owner, m.Config.Name))
		case m.Record == nil || m.Record.Token.ID == "":
			fmt.Fprintf(out, "%s: skipped, as its data holds no token of bootstream's\n", m.Owner)
		case m.Owner.ExternallyScaled && !options.Force:
			rejections = append(rejections, fmt.Errorf(
				"%s is an autoscaled Azure pool: its scale set keeps the old token, so new instances could not join once that token is invalid; "+
					"pass --force, then change the image, identity, zones or SKU so that the provider updates the scale set", m.Owner))
		default:
			pools = append(pools, m)
		}
	}
	switch {
	case len(rejections) > 0:
		return nil, fmt.Errorf("no rotation was requested: %w", errors.Join(rejections...))
	case len(pools) > 0:
		return pools, nil
	case options.Name != "":
		return nil, fmt.Errorf("namespace %s has no pool named %s with a token to rotate; a Machine's token never changes", options.Namespace, options.Name)
	default:
		return nil, fmt.Errorf("namespace %s has no pool of cluster %s with a token to rotate", options.Namespace, options.Cluster)
	}
}

// isRevocationPending reports an unprocessed revocation request, which a plain rotation request must not cancel.
func isRevocationPending(pool inventory.ConfigInfo) bool {
	value := pool.Config.Annotations[annotation.Rotate]
	request, err := annotation.ParseRotation(value)
	return err == nil && request.Revoke && pool.Record.Rotation != value
}

func waitForRotation(ctx context.Context, c client.Reader, options Options, pools []inventory.ConfigInfo, out io.Writer) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, options.Timeout, false, func(ctx context.Context) (bool, error) {
		records, err := inventory.ListRecords(ctx, c, options.Namespace)
		pools = slices.DeleteFunc(pools, func(pool inventory.ConfigInfo) bool {
			rec := records[client.ObjectKeyFromObject(pool.Config)]
			if rec == nil || rec.Rotation != pool.Config.Annotations[annotation.Rotate] || rec.HasPendingRevocations() {
				return false
			}
			fmt.Fprintf(out, "%s: new token %s, %s\n", pool.Owner, rec.Token.ID, describePreviousTokens(rec))
			return true
		})
		return len(pools) == 0, err
	})
	if !wait.Interrupted(err) {
		return err
	}
	for _, pool := range pools {
		fmt.Fprintf(out, "%s: not rotated yet; see the conditions of KubeadmConfig %s\n", pool.Owner, pool.Config.Name)
	}
	return errors.New("timed out; the rotation requests remain on the configs, and bootstream serves them when it can")
}

func describePreviousTokens(rec *record.Record) string {
	if len(rec.PreviousTokens) == 0 {
		return "and no earlier one on record is valid"
	}
	last := slices.MaxFunc(rec.PreviousTokens, func(a, b record.Token) int { return a.Expires.Compare(b.Expires) })
	return "earlier ones valid until " + last.Expires.Format(time.RFC3339)
}
