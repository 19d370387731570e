apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootstream-renderer
  labels:
    app.kubernetes.io/component: renderer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootstream-system-renderer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootstream-system-renderer}
subjects:
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-renderer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-renderer
rules:
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get]
