apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootstream-watcher
  labels:
    app.kubernetes.io/component: watcher
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootstream-system-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootstream-system-watcher}
subjects:
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-watcher}
---
# Other kinds of owner or control plane add their rules with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-watcher
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      bootstream.cluster.x-k8s.io/aggregate-to-watcher: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-watcher-rules
  labels:
    bootstream.cluster.x-k8s.io/aggregate-to-watcher: "true"
rules:
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
- apiGroups: [bootstrap.cluster.x-k8s.io]
  resources: [kubeadmconfigs]
  verbs: [list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines, machinepools]
  verbs: [list, watch]
# Control planes of any provider. Several managed ones, such as Azure's, are in the second group.
- apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [list, watch]
# Metadata only, to notice when an owner's missing kind is installed.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
# bootstream writes nothing while the kubeadm bootstrap provider holds this.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kubeadm-bootstrap-manager-leader-election-capi]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootstream-leader-election
rules:
# The Lease's name depends on --namespace and --watch-filter.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootstream-leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootstream-leader-election}
subjects:
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-watcher}
