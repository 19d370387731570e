apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: each
  labels:
    # Core reads from these which API version serves each contract.
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
    # Without this, `clusterctl move` would leave every config behind.
    clusterctl.cluster.x-k8s.io: ""
  annotations:
    cert-manager.io/inject-ca-from: bootstream-system/bootstream-webhook
spec:
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service:
          namespace: bootstream-system
          name: bootstream-webhook
          path: /convert
