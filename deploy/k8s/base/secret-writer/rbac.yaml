apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootstream-secret-writer
  labels:
    app.kubernetes.io/component: secret-writer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootstream-system-secret-writer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootstream-system-secret-writer}
subjects:
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-secret-writer}
---
# Other kinds of pool add their rules with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-secret-writer
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      bootstream.cluster.x-k8s.io/aggregate-to-secret-writer: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-secret-writer-rules
  labels:
    bootstream.cluster.x-k8s.io/aggregate-to-secret-writer: "true"
rules:
# Data Secrets, certificates, kubeconfigs and the installation key. No Secret is deleted, but the
# OwnerReferencesPermissionEnforcement admission plugin requires delete to adopt one.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, delete]
# Init locks.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, update, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs]
  verbs: [get, patch]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs/status]
  verbs: [patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get]
- apiGroups: [cluster.x-k8s.io]
  resources: [machines]
  verbs: [get, list]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinepools]
  verbs: [patch]
---
# With both phases in --skip-crd-migration-phases, this role can go.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-crd-migration
  labels:
    bootstream.cluster.x-k8s.io/aggregate-to-secret-writer: "true"
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [kubeadmconfigs.bootstrap.cluster.x-k8s.io, kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io]
  verbs: [get, list, watch, patch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions/status]
  resourceNames: [kubeadmconfigs.bootstrap.cluster.x-k8s.io, kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io]
  verbs: [patch]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs, kubeadmconfigtemplates]
  verbs: [get, list, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kubeadm-bootstrap-manager-leader-election-capi]
  verbs: [list]
