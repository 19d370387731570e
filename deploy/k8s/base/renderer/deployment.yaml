apiVersion: apps/v1
kind: Deployment
metadata:
  name: bootstream-renderer
  labels:
    app.kubernetes.io/component: renderer
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: renderer
  template:
    metadata:
      labels:
        app.kubernetes.io/component: renderer
    spec:
      serviceAccountName: bootstream-renderer
      containers:
      - name: manager
        args:
        - renderer
        - --nats-url=$(NATS_URL)
        - --nats-ca-file=/etc/bootstream/nats/ca.crt
        - --nats-cert-file=/etc/bootstream/nats/tls.crt
        - --nats-key-file=/etc/bootstream/nats/tls.key
        resources:
          requests: {cpu: 100m, memory: 128Mi}
      volumes:
      - name: nats
        secret:
          secretName: bootstream-renderer-nats
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bootstream-renderer
  labels:
    app.kubernetes.io/component: renderer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: renderer
