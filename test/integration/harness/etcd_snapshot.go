package harness

import (
	"os"
	"syscall"
)

// TakeSnapshot copies etcd's data. The function that it returns stops both
// servers and starts them on that copy, so resourceVersions go back.
func (s *APIServer) TakeSnapshot(t T) (restore func()) {
	t.Helper()
	server, etcd := s.Environment.ControlPlane.APIServer, s.Environment.ControlPlane.Etcd
	snapshot := t.TempDir()
	etcdPID, err := readPID(server.CertDir, "etcd")
	Must(t, err)
	Must(t, syscall.Kill(etcdPID, syscall.SIGSTOP))
	err = os.CopyFS(snapshot, os.DirFS(etcd.DataDir))
	Must(t, syscall.Kill(etcdPID, syscall.SIGCONT))
	Must(t, err)

	return func() {
		t.Helper()
		killTool(server.CertDir, "kube-apiserver")
		killTool(server.CertDir, "etcd")
		// Both processes have exited; this waits until envtest has noticed.
		_ = server.Stop()
		_ = etcd.Stop()
		Must(t, os.RemoveAll(etcd.DataDir))
		Must(t, os.CopyFS(etcd.DataDir, os.DirFS(snapshot)))
		Must(t, etcd.Start())
		Must(t, server.Start())
	}
}
