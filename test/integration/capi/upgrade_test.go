package capi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func testUpgrade(c *cluster) {
	c.Version, c.WorkerVersion, c.V1Beta1 = "v1.30.3", "v1.30.3", true
	var s *state

	c.step("a 1.30 cluster with v1beta1 configs comes up on v1beta3", func(*testing.T) {
		s = c.waitForProvisioning()
		c.expectKubeadmAPI(v1beta3, s.hosts()...)
	})
	c.step("applying v1beta1 on every pass causes no write or rollout", func(*testing.T) {
		c.expectReapplyingChangesNothing(s)
	})
	c.step("upgrading the control plane to 1.31 moves it alone to v1beta4", func(*testing.T) {
		c.Version = "v1.31.0"
		c.apply()
		s = c.expectReplaced(s, s.controlPlanes...)
		c.expectKubeadmAPI(v1beta4, s.controlPlanes...)
	})
	c.step("upgrading the workers moves them too, with no edit to a config", func(t *testing.T) {
		c.WorkerVersion = c.Version
		c.apply()
		s = c.expectReplaced(s, slices.Concat(s.workers, s.instances)...)
		c.expectKubeadmAPI(v1beta4, s.hosts()...)
		c.expectKubelet(original, s.hosts()...)

		var template bootstrapv1.KubeadmConfigTemplate
		harness.Must(t, c.get(c.WorkerTemplate, &template))
		if template.Generation != 1 || s.poolConfig.Generation != 1 {
			t.Errorf("the template is at generation %d and the pool's config at %d", template.Generation, s.poolConfig.Generation)
		}
	})
	c.step("an API server argument rolls out through the kubeadm-config ConfigMap", func(t *testing.T) {
		const arg = "audit-log-maxage"
		old := s.controlPlanes[0]
		c.AuditDays = "30"
		c.apply()
		s = c.expectReplaced(s, old)
		h := s.controlPlanes[0]
		if old.apiServerArgs[arg] != "7" || h.apiServerArgs[arg] != "30" {
			t.Errorf("%s went from %q to %q, expected 7 to 30", arg, old.apiServerArgs[arg], h.apiServerArgs[arg])
		}
		if strings.Contains(h.raw, arg) {
			t.Errorf("the join payload has %s, which kubeadm would ignore", arg)
		}
	})
	c.step("deleting the cluster leaves no config and no data", func(t *testing.T) {
		harness.Must(t, c.sandbox.Client.Delete(t.Context(), &clusterv1.Cluster{Namespace: c.sandbox.Namespace, Name: clusterName}))
		c.pollUntil("the configs and their data to go", func() error {
			var configs bootstrapv1.KubeadmConfigList
			var secrets corev1.SecretList
			c.list(&configs)
			c.list(&secrets)
			data := slices.DeleteFunc(secrets.Items, func(s corev1.Secret) bool { return s.Data["format"] == nil })
			if len(configs.Items)+len(data) > 0 {
				return fmt.Errorf("%d configs and %d data Secrets are left", len(configs.Items), len(data))
			}
			return nil
		})
	})
}

func (c *cluster) expectKubeadmAPI(expected string, hosts ...*host) {
	c.t.Helper()
	for _, h := range hosts {
		if h.kubeadm.APIVersion != expected {
			c.t.Errorf("%s booted with %s, expected %s", h.name, h.kubeadm.APIVersion, expected)
		}
	}
}
