# The backlog waits in the watcher, where clusters take turns, so JetStream's lag would not show it.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  namespace: bootstream-system
  name: bootstream-renderer
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
spec:
  scaleTargetRef:
    name: bootstream-renderer
  # Never zero: tokens need upkeep when nothing else happens.
  minReplicaCount: 2
  maxReplicaCount: 8
  triggers:
  - type: prometheus
    metadata:
      serverAddress: http://prometheus-operated.monitoring.svc:9090
      query: sum(bootstream_queue_depth{queue=~"backlog|render"})
      threshold: "500"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  namespace: bootstream-system
  name: bootstream-secret-writer
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
spec:
  scaleTargetRef:
    name: bootstream-secret-writer
  # Never zero: tokens need upkeep when nothing else happens.
  minReplicaCount: 2
  maxReplicaCount: 8
  triggers:
  - type: prometheus
    metadata:
      serverAddress: http://prometheus-operated.monitoring.svc:9090
      query: sum(bootstream_queue_depth{queue=~"backlog|write"})
      threshold: "500"
