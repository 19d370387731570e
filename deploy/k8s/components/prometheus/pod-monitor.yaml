apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  namespace: bootstream-system
  name: bootstream
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
  podMetricsEndpoints:
  - port: metrics
    scheme: https
    # Each pod makes its own certificate, so it is sent a token that can only read metrics.
    tlsConfig:
      insecureSkipVerify: true
    authorization:
      credentials: {name: bootstream-metrics-reader, key: token}
    relabelings:
    - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
      targetLabel: component
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: bootstream-system
  name: bootstream-metrics-reader
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
automountServiceAccountToken: false
---
# Kubernetes fills in the token.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  namespace: bootstream-system
  name: bootstream-metrics-reader
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
  annotations:
    kubernetes.io/service-account.name: bootstream-metrics-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-system-metrics-reader
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootstream-system-metrics-reader
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootstream-system-metrics-reader}
subjects:
- {kind: ServiceAccount, namespace: bootstream-system, name: bootstream-metrics-reader}
