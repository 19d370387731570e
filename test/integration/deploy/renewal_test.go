package deploy_test

import (
	"crypto/tls"
	"syscall"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// testRenewal changes the authority too, so nothing works unless every party has read its new files.
func testRenewal(t *testing.T, i *installation) {
	i.issue(t)
	for _, node := range i.nats {
		node.mount(t, i, true)
	}
	for _, p := range i.services {
		p.mount(t, i, true)
	}

	renewed := i.credential(t, "bootstream-renderer-nats").clientConfig()
	for _, node := range i.nats {
		harness.WaitUntil(t, node.name+" to use its new certificate", func() error {
			conn, err := node.connect(renewed)
			conn.Close()
			return err
		})
	}
	webhook := &tls.Dialer{Config: &tls.Config{RootCAs: renewed.RootCAs, ServerName: "bootstream-webhook." + systemNamespace + ".svc"}}
	harness.WaitUntil(t, "the webhook to use its new certificate", func() error {
		conn, err := webhook.DialContext(t.Context(), "tcp", i.services["webhook"].address("webhook"))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	i.injectCA(t, i.services["webhook"])

	// A rollout of NATS, in which each node loses its store, makes every route and client connect again.
	for _, node := range i.nats {
		node.Signal(syscall.SIGTERM)
		_ = node.Wait() // nats-server's exit status after SIGTERM is not ours to test.
		node.mount(t, i, false)
		node.Restart()
		node.waitHealthy(t)
	}
	s := i.Sandbox(t)
	mustJoin(t, s, i.admitted(t, s))
}
