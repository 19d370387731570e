package token_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/platform/keyring"
)

func newKey(t *testing.T, fill byte) *keyring.Key {
	t.Helper()
	k, err := keyring.NewKey(bytes.Repeat([]byte{fill}, 32))
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestTokensAreValidAndDifferByKeyConfigAndCounter(t *testing.T) {
	seen := map[string]bool{}
	for _, k := range []*keyring.Key{newKey(t, 1), newKey(t, 2)} {
		for i := range 2000 {
			value := token.Derive(k, types.UID(fmt.Sprint(i/40)), uint64(i%40))
			if !tokenutil.IsValidBootstrapToken(value) || seen[value[7:]] {
				t.Fatalf("token %q is malformed or repeats", value)
			}
			seen[value[7:]] = true
		}
	}
}

// A change here would keep deleted Secrets from being restored after an upgrade.
func TestDerivationIsStable(t *testing.T) {
	if actual, expected := token.Derive(newKey(t, 1), "uid", 7), "nsdtuy.o41scfx1ymagdmkf"; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}

func newRandomSchedule(random *rand.Rand, pool bool) (token.Schedule, time.Time) {
	ttl := time.Duration(2+random.IntN(7200)) * time.Second
	return token.Schedule{TTL: ttl, Overlap: 2 * ttl, Config: types.UID(fmt.Sprint(random.Uint64())), Pool: pool},
		time.Unix(1_800_000_000, random.Int64N(1e15))
}

func TestASingleNodesTokenIsDueWithHalfItsTTLLeft(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		s, now := newRandomSchedule(random, false)
		expiry := s.GetExpiry(now)
		if due := s.GetRenewalTime(expiry); expiry.Sub(now) < s.TTL || expiry.Sub(due) < s.TTL/2 || due.Sub(now) < s.TTL/3 {
			t.Fatalf("%+v at %s: due %s, expires %s", s, now, due, expiry)
		}
	}
}

func TestAPoolThatIsServedOnTimeRotatesOncePerTTLAndKeepsItsOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		s, now := newRandomSchedule(random, true)
		s.TTL = max(s.TTL, 4*time.Second)
		first := s.GetRenewalTime(s.GetExpiry(now))
		for rotation := range 20 {
			expiry := s.GetExpiry(now)
			due := s.GetRenewalTime(expiry)
			if drift := due.Sub(first.Add(time.Duration(rotation) * s.TTL)).Abs(); drift > time.Second {
				t.Fatalf("%+v: rotation %d is off by %s", s, rotation, drift)
			}
			now = due.Add(time.Duration(random.Int64N(int64(900 * time.Millisecond))))
			if expiry.Before(s.GetOverlapEnd(now)) {
				t.Fatalf("%+v: superseded at %s, it expires at %s", s, now, expiry)
			}
		}
	}
}

func TestPoolsThatAreCreatedTogetherAreSpreadOverTheTTL(t *testing.T) {
	const pools, ttl = 1500, 15 * time.Minute
	now, perMinute := time.Unix(1_800_000_000, 0), map[time.Duration]int{}
	for i := range pools {
		s := token.Schedule{TTL: ttl, Overlap: 2 * ttl, Config: types.UID(fmt.Sprint(i)), Pool: true}
		perMinute[s.GetRenewalTime(s.GetExpiry(now)).Sub(now).Truncate(time.Minute)]++
	}
	for minute, count := range perMinute {
		if count > pools/10 {
			t.Errorf("%d of %d pools are due in the minute after %s", count, pools, minute)
		}
	}
}
