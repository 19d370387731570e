package capi

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func testRollouts(c *cluster) {
	c.ControlPlanes, c.Workers, c.Instances = 2, 2, 2
	var s *state

	c.step("a control plane, a deployment and a pool come up", func(*testing.T) {
		s = c.waitForProvisioning()
		c.expectKubelet(original, s.hosts()...)
	})
	c.step("applying the whole spec on every pass causes no write or rollout", func(*testing.T) {
		c.expectReapplyingChangesNothing(s)
	})
	c.step("edits that would roll nothing out are refused", func(t *testing.T) {
		c.Worker = hardened
		expectRejection(t, c.tryApply(), "kubeletExtraArgs")
		c.Worker = original

		for _, h := range slices.Concat(s.controlPlanes, s.workers) {
			var config bootstrapv1.KubeadmConfig
			harness.Must(t, c.get(h.name, &config))
			edit := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"postKubeadmCommands": ["true"]}}`))
			expectRejection(t, c.sandbox.Client.Patch(t.Context(), &config, edit), "postKubeadmCommands")
		}
	})
	c.step("changing join alone leaves the first Machine as it is, and check warns of that", func(t *testing.T) {
		c.Join = labelled
		check := exec.CommandContext(t.Context(), harness.Binary(t), "check", "-")
		check.Stdin = strings.NewReader(c.manifest())
		if output, err := check.CombinedOutput(); !strings.Contains(string(output), "replaces only some Machines") {
			t.Errorf("check ended with %v and no warning: %s", err, output)
		}
		c.apply()
		s = c.expectReplaced(s, joined(s.controlPlanes)...)
		c.expectKubelet(labelled, joined(s.controlPlanes)...)
	})
	c.step("changing init and join together replaces every Machine once", func(t *testing.T) {
		if !slices.ContainsFunc(s.controlPlanes, (*host).isInit) {
			t.Fatal("the first Machine is gone already")
		}
		c.Init, c.Join, c.Worker, c.Pool, c.WorkerTemplate = hardened, hardened, hardened, hardened, "workers-2"
		c.apply()
		s = c.expectReplaced(s, s.hosts()...)
		c.expectKubelet(hardened, s.hosts()...)
	})
	c.step("a bad annotation rolls nothing out, and the control plane still scales down", func(*testing.T) {
		c.Annotation = annotation.MaxSize + ": plenty"
		c.apply()
		c.expectAnnotated(annotation.MaxSize, "plenty", slices.Concat(s.controlPlanes, s.workers)...)
		s = c.expectReplaced(s)

		leaving := s.controlPlanes[0]
		c.annotate(leaving.name, &clusterv1.Machine{}, clusterv1.DeleteMachineAnnotation, "yes")
		c.ControlPlanes = 1
		c.apply()
		c.expectReplaced(s, leaving)
	})
}

func joined(hosts []*host) []*host { return slices.DeleteFunc(slices.Clone(hosts), (*host).isInit) }

func expectRejection(t *testing.T, err error, field string) {
	t.Helper()
	if err == nil || !rejectionPattern.MatchString(err.Error()) || !strings.Contains(err.Error(), field) {
		t.Errorf("got %v, expected bootstream's refusal of a change to %s", err, field)
	}
}
