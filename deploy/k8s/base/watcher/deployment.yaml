apiVersion: apps/v1
kind: Deployment
metadata:
  name: bootstream-watcher
  labels:
    app.kubernetes.io/component: watcher
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/component: watcher
    spec:
      serviceAccountName: bootstream-watcher
      containers:
      - name: manager
        args:
        - watcher
        - --leader-elect
        - --history-address=:9444
        - --nats-url=$(NATS_URL)
        - --nats-ca-file=/etc/bootstream/nats/ca.crt
        - --nats-cert-file=/etc/bootstream/nats/tls.crt
        - --nats-key-file=/etc/bootstream/nats/tls.key
        ports:
        - {name: history, containerPort: 9444}
        resources:
          requests: {cpu: 100m, memory: 192Mi}
      volumes:
      - name: nats
        secret:
          secretName: bootstream-watcher-nats
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bootstream-watcher
  labels:
    app.kubernetes.io/component: watcher
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: watcher
