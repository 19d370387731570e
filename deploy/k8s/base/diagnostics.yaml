# Each service asks the API server whether a caller may read its metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-review-callers
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootstream-system-review-callers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootstream-system-review-callers}
subjects:
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-watcher}
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-renderer}
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-secret-writer}
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-webhook}
---
# This selects every service, and so closes the ports that no other policy opens.
# Egress stays open: the API server and the workload clusters can be anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bootstream-diagnostics
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: bootstream
    matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: [watcher, renderer, secret-writer, webhook, run]}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - port: 8443
