package annotation_test

import (
	"testing"
	"time"

	"github.com/bootstream/bootstream/internal/annotation"
)

func FuzzRotationRoundTrip(f *testing.F) {
	f.Add(annotation.Rotation{At: time.Unix(1_800_000_000, 123), Revoke: true}.String())
	f.Fuzz(func(t *testing.T, value string) {
		parsed, err := annotation.ParseRotation(value)
		if err != nil || parsed.At.UTC().Year() < 0 || parsed.At.UTC().Year() > 9999 {
			return
		}
		if reparsed, err := annotation.ParseRotation(parsed.String()); err != nil || !reparsed.At.Equal(parsed.At) || reparsed.Revoke != parsed.Revoke {
			t.Errorf("%v became %v, %v", parsed, reparsed, err)
		}
	})
}
