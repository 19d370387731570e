package harness

// WithNewWorkload returns an Env with the same management server and a workload
// server of its own, for a test that uses what a cluster has only one of.
func (e *Env) WithNewWorkload(t T) *Env {
	t.Helper()
	workload := newAPIServer(t, e.Workload.audit != nil)
	workload.Environment.ControlPlane.APIServer.Configure().Set("enable-bootstrap-token-auth", "true")
	Must(t, workload.start())
	return &Env{Management: e.Management, Workload: workload}
}
