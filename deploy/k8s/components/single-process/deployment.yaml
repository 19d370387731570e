apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: bootstream-system
  name: bootstream
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: bootstream-system
  name: bootstream
  labels:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
    app.kubernetes.io/component: run
spec:
  # A second replica would have a history of its own.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: run
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bootstream
        app.kubernetes.io/component: run
    spec:
      serviceAccountName: bootstream
      containers:
      - name: manager
        args:
        - run
        - --leader-elect
        - --history-address=:9444
        - --state-dir=/var/lib/bootstream
        - --webhook-cert-dir=/etc/bootstream/webhook
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: history, containerPort: 9444}
        volumeMounts:
        - {name: webhook, mountPath: /etc/bootstream/webhook, readOnly: true}
        - {name: state, mountPath: /var/lib/bootstream}
        lifecycle:
          # The API server goes on calling for a moment after the pod is told to stop.
          preStop:
            sleep: {seconds: 5}
        resources:
          requests: {cpu: 100m, memory: 192Mi}
      volumes:
      - name: webhook
        secret:
          secretName: bootstream-webhook
      - name: state
        emptyDir: {}
