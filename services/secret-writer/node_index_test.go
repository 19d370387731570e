package secretwriter

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

func TestNodeIndexCachesListsAndLimitErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			index     = nodeIndex{clock: clock.RealClock{}}
			listCount int
			listErr   error
		)
		assertLookup := func(providerID string, requestedAt time.Time, expected bool, expectedListCount int) {
			t.Helper()
			time.Sleep(time.Millisecond)
			found, err := index.contains(providerID, requestedAt, func(visit func(string)) error {
				listCount++
				visit("present")
				return listErr
			})
			if found != expected || (err == nil) != (listErr == nil) || listCount != expectedListCount {
				t.Errorf("%s: got %t and %v after %d lists, expected %t after %d", providerID, found, err, listCount, expected, expectedListCount)
			}
		}
		start := time.Now()
		assertLookup("present", start, true, 1)
		assertLookup("absent", start, false, 1)
		assertLookup("present", time.Now(), true, 1)
		assertLookup("absent", time.Now(), false, 2)

		time.Sleep(nodeIndexTTL)
		synctest.Wait()
		listErr = &kube.ResponseLimitError{}
		assertLookup("present", start, false, 3)
		assertLookup("present", start, false, 3)
		time.Sleep(overLimitBackoff)
		listErr = nil
		assertLookup("present", start, true, 4)
	})
}
