package hedge

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestRunReturnsTheFirstFinalResult(t *testing.T) {
	errRetryable, errFinal, errHang := errors.New("retryable"), errors.New("final"), errors.New("hang")
	policy := Policy{Delay: wait.Backoff{Duration: time.Second}, MaxAttempts: 3, IsRetryable: func(err error) bool { return errors.Is(err, errRetryable) }}
	for name, c := range map[string]struct {
		attempts        []error
		expected        error
		expectedElapsed time.Duration
	}{
		"success":               {[]error{nil}, nil, 0},
		"final error":           {[]error{errFinal}, errFinal, 0},
		"success after errors":  {[]error{errRetryable, errRetryable, nil}, nil, 0},
		"success after hangs":   {[]error{errHang, errHang, nil}, nil, 2 * time.Second},
		"only retryable errors": {[]error{errRetryable, errRetryable, errRetryable}, errRetryable, 0},
		"only hangs":            {[]error{errHang, errHang, errHang}, context.DeadlineExceeded, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var attemptCount atomic.Int32
				start := time.Now()
				_, err := Run(ctx, policy, func(ctx context.Context) (int, error) {
					err := c.attempts[attemptCount.Add(1)-1]
					if errors.Is(err, errHang) {
						<-ctx.Done()
						return 0, ctx.Err()
					}
					return 0, err
				})
				if !errors.Is(err, c.expected) || time.Since(start) != c.expectedElapsed || int(attemptCount.Load()) != len(c.attempts) {
					t.Errorf("got %v after %v and %d attempts, expected %v after %v and %d",
						err, time.Since(start), attemptCount.Load(), c.expected, c.expectedElapsed, len(c.attempts))
				}
			})
		})
	}
}
