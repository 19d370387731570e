package token

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstream/bootstream/internal/annotation"
)

// Settings are the installation's token flags. Each snapshot carries them, so that every service uses the watcher's
// values.
type Settings struct {
	TTL time.Duration `json:"ttl"`
	// Overlap is how long a pool's token stays valid once superseded.
	Overlap time.Duration `json:"overlap"`
	// Policy is the default for pools whose config and kind specify none.
	Policy annotation.Policy `json:"policy"`
}

// Margin is how long before its expiry a token is treated as expired. It allows for the cache lag and the clock skew of
// the workload cluster's token cleaner, and begins well after the renewal time.
func (s Settings) Margin() time.Duration {
	return min(s.TTL/8, s.getPoolReserve()/2, time.Minute)
}

// Schedule computes the times of one config's token. The config's UID determines its offset within each TTL, so that
// configs created together are not renewed together.
type Schedule struct {
	Settings
	Config types.UID
	Pool   bool
}

// GetExpiry returns the expiry of a token that is created or extended at now. A single node's token lasts one TTL. A
// pool's token lasts until its next rotation time plus the overlap.
func (s Schedule) GetExpiry(now time.Time) time.Time {
	if !s.Pool {
		return roundUpToSecond(now.Add(s.TTL))
	}
	earliest := now.Add(s.TTL / 2)
	rotationTime := earliest.Truncate(s.TTL).Add(s.getJitter(s.TTL))
	if rotationTime.Before(earliest) {
		rotationTime = rotationTime.Add(s.TTL)
	}
	return roundUpToSecond(rotationTime.Add(s.getPoolReserve()))
}

// GetRenewalTime returns when a token with this expiry is next extended or rotated.
func (s Schedule) GetRenewalTime(expiry time.Time) time.Time {
	if s.Pool {
		return expiry.Add(-s.getPoolReserve())
	}
	// At least half a TTL is left for retries.
	return expiry.Add(-s.TTL/2 - s.getJitter(s.TTL/6))
}

// GetRenewalDeadline returns when a pool's token with this expiry is extended even if other work on the pool, such as its
// rotation, fails. The deadline is after the renewal time and before the token is at risk.
func (s Schedule) GetRenewalDeadline(expiry time.Time) time.Time {
	return expiry.Add(-s.getPoolReserve() * 3 / 4)
}

// IsAtRisk reports whether a token with the remaining lifetime is well past its renewal time.
func (s Schedule) IsAtRisk(remaining time.Duration) bool {
	return remaining < s.TTL/3 && (!s.Pool || remaining < s.getPoolReserve()*2/3)
}

// GetOverlapEnd returns the earliest allowed expiry of a token that is superseded at now.
func (s Schedule) GetOverlapEnd(now time.Time) time.Time {
	return roundUpToSecond(now.Add(s.Overlap))
}

// getPoolReserve returns the remaining lifetime of a pool's token at its rotation time: the overlap, plus a margin so that
// a slightly late rotation need not extend the old token.
func (s Settings) getPoolReserve() time.Duration {
	return s.Overlap + max(s.TTL/10, 2*time.Second)
}

func (s Schedule) getJitter(span time.Duration) time.Duration {
	sum := sha256.Sum256([]byte(s.Config))
	fraction := float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
	return time.Duration(fraction * float64(span))
}

// roundUpToSecond rounds up, since a token's expiry has no finer resolution.
func roundUpToSecond(t time.Time) time.Time {
	return t.Add(time.Second - 1).Truncate(time.Second).UTC()
}
