// Package leaderelection runs a function on the one replica that holds a Lease.
package leaderelection

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

// Config configures leader election among replicas. Election provides no fencing, so the caller must tolerate two
// leaders at once: for the watcher they only duplicate work.
type Config struct {
	Enabled                                   bool
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Run calls run each time this replica acquires lease, with a context that is canceled when it loses the Lease. It
// returns when ctx is done or run returns an error. If config.Enabled is false, it calls run once.
func Run(ctx context.Context, restConfig *rest.Config, lease types.NamespacedName, config Config, run func(context.Context) error) error {
	if !config.Enabled {
		return run(ctx)
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	// The request timeout keeps one hung request from consuming all of RenewDeadline.
	leases, err := kube.NewLeaseClient(restConfig, max(config.RenewDeadline/2, time.Second))
	if err != nil {
		return err
	}
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: hostname + "_" + rand.Text()},
	}
	for ctx.Err() == nil {
		if err := runAsLeader(ctx, lock, config, run); err != nil {
			return err
		}
	}
	return nil
}

func runAsLeader(ctx context.Context, lock resourcelock.Interface, config Config, run func(context.Context) error) error {
	acquired := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: true,
		LeaseDuration: config.LeaseDuration, RenewDeadline: config.RenewDeadline, RetryPeriod: config.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { acquired <- ctx },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("the --leader-elect-* flags do not fit together: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		elector.Run(ctx)
	}()
	select {
	case leaderCtx := <-acquired:
		err = run(leaderCtx)
	case <-done:
	}
	cancel()
	<-done
	return err
}
