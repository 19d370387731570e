// Package harness runs bootstream among real parts: kube-apiserver, etcd, NATS,
// cloud-init and upstream's provider. `make tools` fetches them.
//
// The tests of a package share one [Env], a management and a workload API
// server. Each test works in a [Sandbox] of its own, so all can be parallel:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestAWorkerGetsItsData(t *testing.T) {
//		t.Parallel()
//		s := harness.Shared(t).Sandbox(t)
//		s.StartBootstream()
//		worker := s.Cluster(harness.ClusterOptions{Initialized: true}).Worker()
//		token := harness.TokenIn(worker.WaitReady().Data["value"])
//		if !s.Workload.Authenticates(t, token) {
//			t.Error("the published token does not authenticate")
//		}
//	}
//
// No function returns an error: each fails the test instead. Whatever a
// function starts is stopped when the [T] that it was given ends.
package harness
