apiVersion: apps/v1
kind: Deployment
metadata:
  name: bootstream-secret-writer
  labels:
    app.kubernetes.io/component: secret-writer
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: secret-writer
  template:
    metadata:
      labels:
        app.kubernetes.io/component: secret-writer
    spec:
      serviceAccountName: bootstream-secret-writer
      containers:
      - name: manager
        args:
        - secret-writer
        - --nats-url=$(NATS_URL)
        - --nats-ca-file=/etc/bootstream/nats/ca.crt
        - --nats-cert-file=/etc/bootstream/nats/tls.crt
        - --nats-key-file=/etc/bootstream/nats/tls.key
        resources:
          requests: {cpu: 100m, memory: 128Mi}
      volumes:
      - name: nats
        secret:
          secretName: bootstream-secret-writer-nats
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bootstream-secret-writer
  labels:
    app.kubernetes.io/component: secret-writer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: secret-writer
