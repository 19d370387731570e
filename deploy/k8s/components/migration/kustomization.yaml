# For the switch from the kubeadm bootstrap provider.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
# Tooling that still edits configs in place is warned, not refused.
- target:
    kind: Deployment
    labelSelector: app.kubernetes.io/component in (webhook,run)
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --immutability=warn}
# Deleting a CRD deletes every config, so Argo CD, Flux and Helm are told never to.
- target:
    kind: CustomResourceDefinition
    name: .*\.bootstrap\.cluster\.x-k8s\.io
  patch: |-
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: each
      annotations:
        argocd.argoproj.io/sync-options: Prune=false,Delete=false
        kustomize.toolkit.fluxcd.io/prune: disabled
        helm.sh/resource-policy: keep
# These take effect for the whole cluster, so they are applied last, by this label.
- target:
    kind: CustomResourceDefinition|.*WebhookConfiguration
  patch: |-
    apiVersion: v1
    kind: Each
    metadata:
      name: each
      labels:
        bootstream.cluster.x-k8s.io/cutover: "true"
