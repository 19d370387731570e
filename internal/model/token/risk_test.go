package token_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstream/bootstream/internal/model/token"
)

func TestATokenIsAtRiskOnlyBetweenItsRenewalTimeAndItsExpiry(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for i := range 1000 {
		ttl := time.Duration(2+random.IntN(3600)) * time.Second
		s := token.Schedule{
			TTL: ttl, Overlap: ttl * time.Duration(random.IntN(30)) / 10,
			Config: types.UID(fmt.Sprint(i)), Pool: i%2 == 0,
		}
		expiry := s.GetExpiry(time.Unix(1e9, 0))
		if left := expiry.Sub(s.GetRenewalTime(expiry)); s.IsAtRisk(left) || !s.IsAtRisk(ttl/20) {
			t.Fatalf("%+v: at risk when due, with %v left: %t; just before it expires: %t", s, left, s.IsAtRisk(left), s.IsAtRisk(ttl/20))
		}
		if !s.IsAtRisk(s.Margin()) || s.Margin() <= 0 {
			t.Fatalf("%+v: it expires with %v left, before it is at risk or never", s, s.Margin())
		}
	}
}
