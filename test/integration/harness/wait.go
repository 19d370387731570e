package harness

import "time"

// DefaultTimeout is how long a wait lasts before it fails. It allows for the race
// detector on a loaded machine, and costs a passing test nothing.
const DefaultTimeout = 90 * time.Second

const (
	firstPoll = 5 * time.Millisecond
	slowPoll  = 100 * time.Millisecond
)

// WaitUntil waits until check returns nil, or fails with its last error.
func WaitUntil(t T, what string, check func() error) {
	t.Helper()
	WaitUntilWithin(t, DefaultTimeout, what, check)
}

// WaitUntilWithin is [WaitUntil] with a caller-supplied timeout.
func WaitUntilWithin(t T, limit time.Duration, what string, check func() error) {
	t.Helper()
	if err := poll(limit, check); err != nil {
		t.Fatalf("waited %v for %s: %v", limit, what, err)
	}
}

// AssertConsistently fails if check returns an error at any time during period.
func AssertConsistently(t T, period time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(slowPoll) {
		over := time.Since(start) >= period
		if err := check(); err != nil {
			t.Fatalf("%s held for only %v: %v", what, time.Since(start).Round(time.Millisecond), err)
		}
		if over {
			return
		}
	}
}

func poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := firstPoll; ; pause = min(2*pause, slowPoll) {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
