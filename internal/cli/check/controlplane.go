package check

import (
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	upstream "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"
	"sigs.k8s.io/cluster-api/feature"

	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/validation"
)

// Upstream's validation reads a global feature gate, and skips the other Ignition rules if it is disabled.
var enableIgnitionGate = sync.OnceFunc(func() {
	utilruntime.Must(feature.MutableGates.SetFromMap(map[string]bool{string(feature.KubeadmBootstrapFormatIgnition): true}))
})

// checkControlPlaneWebhook reports the errors that the control plane provider's webhook returns for a
// spec in addition to those of bootstream's webhook. That webhook still enforces upstream's limits.
func (c *checker) checkControlPlaneWebhook(config *offline.Config, ownErrs field.ErrorList) {
	enableIgnitionGate()
	for _, err := range validation.ExcludeKnownErrors(upstream.Validate(config.Spec, true, config.SpecPath), ownErrs) {
		c.add(Error, config.Object, err.Field, "the control plane provider's webhook refuses this: "+err.Detail)
	}
	if config.Spec.Format == bootstrapv1.Ignition {
		c.add(Warning, config.Object, config.SpecPath.Child("format").String(),
			"the control plane provider refuses Ignition unless it runs with --feature-gates="+string(feature.KubeadmBootstrapFormatIgnition)+"=true")
	}
}

func (c *checker) checkNodeRegistration(config *offline.Config) {
	asJoin := func(options bootstrapv1.NodeRegistrationOptions) *bootstrapv1.KubeadmConfigSpec {
		return &bootstrapv1.KubeadmConfigSpec{JoinConfiguration: bootstrapv1.JoinConfiguration{NodeRegistration: options}}
	}
	path := config.SpecPath.Child("joinConfiguration", "nodeRegistration").String()
	differing, err := validation.ChangedFields(
		asJoin(config.Spec.InitConfiguration.NodeRegistration), asJoin(config.Spec.JoinConfiguration.NodeRegistration), config.SpecPath)
	if err != nil {
		c.add(Error, config.Object, path, err.Error())
	}
	if len(differing) > 0 {
		names := strings.ReplaceAll(strings.Join(differing, ", "), path+".", "")
		c.add(Warning, config.Object, path, "differs from initConfiguration.nodeRegistration in "+names+
			": the first node will not be like the others, and a change to one of the two replaces only some Machines")
	}
}
