# How `bootstream history` and `replay` reach a watcher: through the API server's
# service proxy, with a short-lived token of this account, which has no rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootstream-history
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: bootstream-history
spec:
  selector:
    app.kubernetes.io/name: bootstream
    app.kubernetes.io/component: watcher
  ports:
  - {name: https, port: 443, targetPort: history}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bootstream-history
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: bootstream
    matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: [watcher, run]}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - port: 9444
---
# A namespace's creation time separates its history from that of an earlier namespace with the same name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-history-server
  labels:
    bootstream.cluster.x-k8s.io/aggregate-to-watcher: "true"
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
---
# Bind this to those who may read history.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-history-reader
rules:
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [bootstream-history]
  verbs: [create]
---
# This only lets a request arrive. Without a token the watcher refuses it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootstream-history-proxy
rules:
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["https:bootstream-history:https"]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootstream-history-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootstream-history-proxy}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# The commands learn bootstream's namespace from this CRD's conversion webhook.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-history-discovery
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [kubeadmconfigs.bootstrap.cluster.x-k8s.io]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootstream-system-history-discovery
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootstream-system-history-discovery}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
