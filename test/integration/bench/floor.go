package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// floorPayload is about as large as a worker's.
var floorPayload = bytes.Repeat([]byte("x"), 1500)

// runFloor makes the three writes that each config needs and nothing else: it
// reads nothing, watches nothing and renders nothing.
func (t *trial) runFloor() {
	ctx := context.Background()
	inParallel(len(t.nodes), func(i int) {
		config := t.nodes[i].Config
		harness.Must(t, t.Workload.Client.Create(ctx, floorToken(i)))
		harness.Must(t, t.Client.Create(ctx, floorSecret(config)))
		// Asking for metadata alone spares both sides most of the reply.
		target := &metav1.PartialObjectMetadata{Namespace: config.Namespace, Name: config.Name}
		target.SetGroupVersionKind(configKind)
		harness.Must(t, t.Client.Status().Patch(ctx, target, floorStatus(config)))
	})
}

var configKind = bootstrapv1.GroupVersion.WithKind("KubeadmConfig")

func floorToken(i int) *corev1.Secret {
	id := fmt.Sprintf("%06d", i)
	return &corev1.Secret{
		Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + id,
		Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": "0123456789abcdef",
			"expiration":                     time.Now().Add(15 * time.Minute).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
			"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	}
}

func floorSecret(config *bootstrapv1.KubeadmConfig) *corev1.Secret {
	return &corev1.Secret{
		Namespace: config.Namespace, Name: config.Name, Labels: config.Labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(config, configKind)},
		Type:            clusterv1.ClusterSecretType,
		Data:            map[string][]byte{"value": floorPayload, "format": []byte(bootstrapv1.CloudConfig)},
	}
}

func floorStatus(config *bootstrapv1.KubeadmConfig) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {
		"dataSecretName": %q, "initialization": {"dataSecretCreated": true},
		"conditions": [{"type": "Ready", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": %q}]}}`,
		config.Name, time.Now().UTC().Format(time.RFC3339)))
}
