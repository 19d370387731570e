// Package hedge repeats a read-only request without waiting for the previous
// attempt to time out. It suits a Service that sends each request to a random
// endpoint, some of which may be unreachable.
package hedge

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Policy says when Run starts another attempt.
type Policy struct {
	// Delay gives the time from one attempt's start to the next, if none returns before then.
	Delay       wait.Backoff
	MaxAttempts int
	// IsRetryable selects the errors after which the next attempt starts at once. Nil selects none.
	IsRetryable func(error) bool
}

// Run returns the first result that is a success or an error that is not retryable, and
// cancels the other attempts. If every attempt fails, it returns the last error.
// If ctx ends first, it returns the last error of an attempt, or else ctx's.
func Run[T any](ctx context.Context, policy Policy, attempt func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result, policy.MaxAttempts)
	var last result
	for startedCount, failedCount := 0, 0; failedCount < policy.MaxAttempts; {
		var nextStart <-chan time.Time
		if startedCount < policy.MaxAttempts {
			startedCount++
			nextStart = time.After(policy.Delay.Step())
			go func() {
				value, err := attempt(ctx)
				results <- result{value, err}
			}()
		}
		select {
		case <-nextStart:
		case <-ctx.Done():
			if last.err == nil {
				last.err = ctx.Err()
			}
			return last.value, last.err
		case last = <-results:
			if last.err == nil || policy.IsRetryable == nil || !policy.IsRetryable(last.err) {
				return last.value, last.err
			}
			failedCount++
		}
	}
	return last.value, last.err
}
