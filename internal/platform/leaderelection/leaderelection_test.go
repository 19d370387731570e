package leaderelection

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var (
	testConfig  = Config{Enabled: true, LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}
	errInjected = errors.New("injected error")
)

// fakeLock is an in-memory resourcelock.Interface.
type fakeLock struct {
	mu     sync.Mutex
	record *resourcelock.LeaderElectionRecord
	// writeError is returned by Create and Update.
	writeError error
}

func (l *fakeLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.record == nil {
		return nil, nil, apierrors.NewNotFound(schema.GroupResource{Resource: "leases"}, "lease")
	}
	return new(*l.record), []byte(l.record.HolderIdentity), nil
}

func (l *fakeLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.Update(ctx, record)
}

func (l *fakeLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writeError == nil {
		l.record = &record
	}
	return l.writeError
}

func (*fakeLock) RecordEvent(string) {}
func (*fakeLock) Identity() string   { return "replica" }
func (*fakeLock) Describe() string   { return "system/lease" }

func TestDisabledElectionCallsRunWithoutClient(t *testing.T) {
	err := Run(t.Context(), nil, types.NamespacedName{}, Config{}, func(context.Context) error { return errInjected })
	if !errors.Is(err, errInjected) {
		t.Errorf("Run returned %v, expected %v", err, errInjected)
	}
}

func TestInconsistentDurationsAreRejected(t *testing.T) {
	config := testConfig
	config.RenewDeadline = config.LeaseDuration
	err := Run(t.Context(), &rest.Config{Host: "unused.invalid"}, types.NamespacedName{}, config, nil)
	if err == nil || !strings.HasPrefix(err.Error(), "the --leader-elect-* flags do not fit together") {
		t.Errorf("Run returned %v, expected an error about the flags", err)
	}
}

func TestLeaseIsReleasedWhenRunFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := &fakeLock{}
		err := runAsLeader(t.Context(), lock, testConfig, func(context.Context) error { return errInjected })
		if !errors.Is(err, errInjected) || lock.record.HolderIdentity != "" {
			t.Errorf("runAsLeader returned %v with holder %q, expected %v and no holder", err, lock.record.HolderIdentity, errInjected)
		}
	})
}

func TestStandbyDoesNotCallRunWhileLeaseIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := &fakeLock{record: &resourcelock.LeaderElectionRecord{HolderIdentity: "other", LeaseDurationSeconds: 15}}
		ctx, cancel := context.WithTimeout(t.Context(), 14*time.Second)
		defer cancel()
		if err := runAsLeader(ctx, lock, testConfig, func(context.Context) error { return errInjected }); err != nil {
			t.Errorf("runAsLeader returned %v, expected nil", err)
		}
	})
}

func TestFailedRenewalCancelsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := &fakeLock{}
		start := time.Now()
		err := runAsLeader(t.Context(), lock, testConfig, func(ctx context.Context) error {
			synctest.Wait()
			lock.mu.Lock()
			lock.writeError = errInjected
			lock.mu.Unlock()
			<-ctx.Done()
			return nil
		})
		if expected := testConfig.RetryPeriod + testConfig.RenewDeadline; err != nil || time.Since(start) != expected {
			t.Errorf("runAsLeader returned %v after %v, expected nil after %v", err, time.Since(start), expected)
		}
	})
}
