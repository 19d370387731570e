package capi

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func testTopology(c *cluster) {
	c.Manifest = "topology.yaml"
	var s *state

	c.step("a ClusterClass cluster comes up", func(*testing.T) {
		s = c.waitForProvisioning()
		c.expectKubelet(original, s.hosts()...)
	})
	c.step("a new template in the class is rotated in and rolls out, though only its metadata differs", func(*testing.T) {
		c.WorkerTemplate = "workers-2"
		c.apply()
		s = c.expectRotation(s)
	})
	c.step("an edit to the class's template is rotated in and rolls out", func(*testing.T) {
		c.Worker = hardened
		c.applyTemplates()
		s = c.expectRotation(s)
	})
	c.step("a pool's config is patched in place and its data follows", func(t *testing.T) {
		c.Pool = hardened
		c.applyTemplates()
		before := s
		s = c.expectReplaced(s, s.instances...)
		c.expectKubelet(hardened, s.instances...)
		if s.poolConfig.UID != before.poolConfig.UID || s.poolData.UID != before.poolData.UID {
			t.Error("the pool's config or its Secret was replaced")
		}
	})
	c.step("a rotated token replaces no instance, and the next one joins with it", func(t *testing.T) {
		rotate := exec.CommandContext(t.Context(), harness.Binary(t), "rotate", s.pool.Name, "--revoke", "--namespace="+c.sandbox.Namespace,
			"--kubeconfig="+c.sandbox.ManagementUser.KubeconfigFile(t), fmt.Sprint("--timeout=", harness.DefaultTimeout))
		if output, err := rotate.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		c.Instances = 2
		c.apply()
		s = c.expectReplaced(s)
		if s.instances[0].kubeadm.Discovery.BootstrapToken.Token == s.instances[1].kubeadm.Discovery.BootstrapToken.Token {
			t.Error("the new instance has the revoked token")
		}
	})
	c.step("an annotation in the class reaches the Machines' configs and rolls nothing out", func(*testing.T) {
		c.Annotation = annotation.FailFast + `: "true"`
		c.apply()
		c.expectAnnotated(annotation.FailFast, "true", slices.Concat(s.controlPlanes, s.workers)...)
		s = c.expectReplaced(s)
	})
	testMove(c, s)
}

// applyTemplates also enqueues the topology controller, which does not watch a class's templates.
func (c *cluster) applyTemplates() {
	c.t.Helper()
	c.apply()
	c.annotate(clusterName, &clusterv1.Cluster{}, "woken", time.Now().Format(time.RFC3339Nano))
}

func (c *cluster) expectRotation(before *state) *state {
	c.t.Helper()
	after := c.expectReplaced(before, before.workers...)
	c.expectKubelet(c.Worker, after.workers...)
	if getTemplate(after) == getTemplate(before) {
		c.t.Errorf("the deployment still has the template %s", getTemplate(after))
	}
	return after
}

func getTemplate(s *state) string { return s.deployment.Spec.Template.Spec.Bootstrap.ConfigRef.Name }
