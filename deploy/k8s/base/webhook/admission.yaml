apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: bootstream-system-validation
  annotations:
    cert-manager.io/inject-ca-from: bootstream-system/bootstream-webhook
webhooks:
- name: validation.kubeadmconfig.bootstream.cluster.x-k8s.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service:
      namespace: bootstream-system
      name: bootstream-webhook
      path: /validate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfig
  rules:
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [kubeadmconfigs]
    operations: [CREATE, UPDATE]
- name: validation.kubeadmconfigtemplate.bootstream.cluster.x-k8s.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service:
      namespace: bootstream-system
      name: bootstream-webhook
      path: /validate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfigtemplate
  rules:
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [kubeadmconfigtemplates]
    operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: bootstream-system-defaulting
  annotations:
    cert-manager.io/inject-ca-from: bootstream-system/bootstream-webhook
webhooks:
- name: default.kubeadmconfigtemplate.bootstream.cluster.x-k8s.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service:
      namespace: bootstream-system
      name: bootstream-webhook
      path: /mutate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfigtemplate
  rules:
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    apiVersions: [v1beta2]
    resources: [kubeadmconfigtemplates]
    operations: [CREATE, UPDATE]
