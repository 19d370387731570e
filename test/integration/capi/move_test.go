package capi

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// testMove takes a cluster to a management cluster that has another installation key.
func testMove(c *cluster, s *state) {
	source, target := c.sandbox, startManagement(c.t)
	c.management, c.sandbox = target, target.Sandbox(c.t)
	c.sandbox.Namespace = source.Namespace
	startProvider(c.t, c.sandbox, c.simulatedInfrastructure)

	c.step("clusterctl move replaces nothing and changes no data", func(t *testing.T) {
		move := exec.CommandContext(t.Context(), harness.Tool(t, "clusterctl"), "move", "--namespace="+source.Namespace,
			"--kubeconfig="+source.Management.Admin.KubeconfigFile(t), "--to-kubeconfig="+target.Management.Admin.KubeconfigFile(t))
		// It would otherwise read the user's settings, and ask GitHub for its latest release.
		move.Env = append(os.Environ(), "HOME="+t.TempDir(), "XDG_CONFIG_HOME="+t.TempDir(), "CLUSTERCTL_DISABLE_VERSIONCHECK=true")
		if output, err := move.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		before := s
		if s = c.expectReplaced(s); !bytes.Equal(s.poolData.Data["value"], before.poolData.Data["value"]) {
			t.Error("the pool's data changed")
		}
	})
	c.step("a moved cluster's deployment and pool still grow", func(*testing.T) {
		c.Workers++
		c.Instances++
		c.apply()
		c.expectReplaced(s)
	})
}
