package commands_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// podIP is reserved for documentation. The API server refuses to proxy to loopback.
const podIP = "192.0.2.1"

// withPodNetwork has the API server reach pods through a tunnel, as it does with
// Konnectivity. This one leads to loopback, so nothing is ever sent to podIP.
func withPodNetwork(t harness.T) func(*envtest.Environment) {
	dir := t.TempDir()
	socket, config := filepath.Join(dir, "tunnel"), filepath.Join(dir, "egress.yaml")
	listener, err := net.Listen("unix", socket) //nolint:noctx // It lasts as long as the package's tests.
	harness.Must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(tunnel), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends only with Close.
	t.Cleanup(func() { _ = server.Close() })

	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`, socket), 0o600))
	return func(env *envtest.Environment) {
		env.ControlPlane.APIServer.Configure().Set("egress-selector-config-file", config)
	}
}

func tunnel(w http.ResponseWriter, r *http.Request) {
	pod, err := (&net.Dialer{}).DialContext(r.Context(), "tcp", net.JoinHostPort("127.0.0.1", r.URL.Port()))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer pod.Close()
	apiServer, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer apiServer.Close()
	fmt.Fprint(apiServer, "HTTP/1.1 200 OK\r\n\r\n")
	go io.Copy(pod, apiServer) //nolint:errcheck // Either side may hang up.
	_, _ = io.Copy(apiServer, pod)
}
