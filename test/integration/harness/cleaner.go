package harness

import "sync"

var sharedCleaner = sync.OnceFunc(func() { shared().Workload.StartControllerManager(process, "tokencleaner") })

// DeleteExpiredTokens has a real kube-controller-manager do that on the
// [Shared] workload server, until the package's tests end.
func DeleteExpiredTokens(t T) {
	t.Helper()
	Shared(t)
	Tool(t, "kube-controller-manager")
	sharedCleaner()
}
