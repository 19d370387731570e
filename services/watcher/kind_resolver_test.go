package watcher

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestKindResolverBoundsFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			resolver   kindResolver
			fetchCount int
		)
		getCatalog := func(notBefore time.Time) *kindCatalog {
			return resolver.getCatalog(t.Context(), notBefore, func() *kindCatalog { fetchCount++; return &kindCatalog{} })
		}
		assertTTL := func(state string, expected time.Duration) {
			t.Helper()
			catalog := getCatalog(time.Time{})
			<-catalog.expired.Done()
			if actual := time.Since(catalog.fetchedAt); actual != expected {
				t.Errorf("%s: the TTL is %s, expected %s", state, actual, expected)
			}
		}

		var kinds sync.WaitGroup
		for range 1000 {
			kinds.Go(func() { getCatalog(time.Now()) })
		}
		if kinds.Wait(); fetchCount != 1 {
			t.Errorf("1000 kinds caused %d fetches, expected 1", fetchCount)
		}
		assertTTL("without a CRD watch", pollingCatalogTTL)
		resolver.setCRDWatchState(crdWatchSynced)
		assertTTL("with a CRD watch", watchedCatalogTTL)

		start := time.Now()
		for fetchCount = 0; time.Since(start) < time.Minute; getCatalog(time.Time{}) {
			resolver.recordCRDChange()
		}
		if fetchCount > 61 {
			t.Errorf("a minute of CRD changes caused %d fetches", fetchCount)
		}
		assertTTL("after a CRD change", minDiscoveryInterval)
	})
}

func TestKindNamesDoNotCollide(t *testing.T) {
	names := map[string]bool{"KubeadmConfig": true, "InitLock": true, "Secret": true, "Cluster": true}
	for _, kind := range []schema.GroupKind{
		{Group: "a.example.com", Kind: "Group"}, {Group: "example.com", Kind: "Group.a"}, {Kind: "Group.a.example.com"},
		{Kind: "KubeadmConfig"}, {Kind: "InitLock"}, {Kind: "Secret"}, {Kind: "Cluster"},
	} {
		name := string(getKindName(kind))
		if names[name] {
			t.Errorf("%#v has the name %q of another kind", kind, name)
		}
		names[name] = true
	}
}
