package webhook

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/bootstream/bootstream/internal/annotation"
)

// applyPermittedEdits returns before with the edits in after that an immutable spec allows, so that
// any remaining difference must be rejected.
func applyPermittedEdits(ctx context.Context, before, after *bootstrapv1.KubeadmConfigSpec) *bootstrapv1.KubeadmConfigSpec {
	spec := before.DeepCopy()
	dropUpstreamFields(spec, after)
	if getFieldManager(ctx) == annotation.HandbackFieldManager {
		applyHandbackEdits(&spec.JoinConfiguration.Discovery.BootstrapToken, after.JoinConfiguration.Discovery.BootstrapToken)
	}
	return spec
}

// dropUpstreamFields clears each field that upstream's controller fills in and after lacks, because
// the config's original manifest never had those fields. An empty joinConfiguration.controlPlane needs
// no rule, since empty equals absent.
func dropUpstreamFields(spec, after *bootstrapv1.KubeadmConfigSpec) {
	token, afterToken := &spec.JoinConfiguration.Discovery.BootstrapToken, after.JoinConfiguration.Discovery.BootstrapToken
	clearIf(&token.Token, afterToken.Token == "")
	clearIf(&token.APIServerEndpoint, afterToken.APIServerEndpoint == "")
	clearIf(&token.CACertHashes, len(afterToken.CACertHashes) == 0)
	clearIf(&token.UnsafeSkipCAVerification, !ptr.Deref(afterToken.UnsafeSkipCAVerification, false))

	cluster, afterCluster := &spec.JoinConfiguration.Discovery.File.KubeConfig.Cluster, after.JoinConfiguration.Discovery.File.KubeConfig.Cluster
	clearIf(&cluster.Server, afterCluster.Server == "")
	clearIf(&cluster.CertificateAuthorityData, len(afterCluster.CertificateAuthorityData) == 0)

	clearIf(&spec.ClusterConfiguration.ControlPlaneEndpoint, after.ClusterConfiguration.ControlPlaneEndpoint == "")
}

// applyHandbackEdits copies the token, and also the endpoint and the CA hashes if the spec had none.
func applyHandbackEdits(token *bootstrapv1.BootstrapTokenDiscovery, after bootstrapv1.BootstrapTokenDiscovery) {
	token.Token = after.Token
	if token.APIServerEndpoint == "" {
		token.APIServerEndpoint = after.APIServerEndpoint
	}
	if len(token.CACertHashes) == 0 {
		token.CACertHashes = after.CACertHashes
	}
}

func clearIf[T any](field *T, condition bool) {
	if condition {
		var zero T
		*field = zero
	}
}

// getFieldManager is the name that the client gave for its write. The API server
// presents a patch as an update, with the patch's field manager.
func getFieldManager(ctx context.Context) string {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return ""
	}
	var options metav1.UpdateOptions
	if err := json.Unmarshal(request.Options.Raw, &options); err != nil {
		return ""
	}
	return options.FieldManager
}
