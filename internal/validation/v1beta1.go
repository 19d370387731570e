package validation

import (
	"context"

	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/conversion"
)

// FromV1Beta1 converts a spec as the conversion webhook does. The fields that
// only v1beta2 has are taken from stored.
func FromV1Beta1(spoke *bootstrapv1beta1.KubeadmConfigSpec, stored *bootstrapv1.KubeadmConfigSpec) (*bootstrapv1.KubeadmConfigSpec, error) {
	hub := &bootstrapv1.KubeadmConfigSpec{}
	if err := bootstrapv1beta1.Convert_v1beta1_KubeadmConfigSpec_To_v1beta2_KubeadmConfigSpec(spoke, hub, nil); err != nil {
		return nil, err
	}
	if err := conversion.RestoreBoolIntentKubeadmConfigSpec(spoke, hub, false, &bootstrapv1.KubeadmConfigSpec{}); err != nil {
		return nil, err
	}
	conversion.RestoreKubeadmConfigSpec(stored, hub)
	conversion.ConvertKubeadmConfigSpecV1Beta1ToHub(context.Background(), spoke, hub)
	return hub, nil
}

// roundTripV1Beta1 converts a spec down and up again, which sorts its arguments
// and drops some explicit falses.
func roundTripV1Beta1(spec *bootstrapv1.KubeadmConfigSpec) (*bootstrapv1.KubeadmConfigSpec, error) {
	spoke := &bootstrapv1beta1.KubeadmConfigSpec{}
	if err := bootstrapv1beta1.Convert_v1beta2_KubeadmConfigSpec_To_v1beta1_KubeadmConfigSpec(spec, spoke, nil); err != nil {
		return nil, err
	}
	conversion.ConvertKubeadmConfigSpecHubToV1Beta1(context.Background(), spec, spoke)
	return FromV1Beta1(spoke, spec)
}
