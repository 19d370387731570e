apiVersion: apps/v1
kind: Deployment
metadata:
  name: bootstream-webhook
  labels:
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: bootstream-webhook
      containers:
      - name: manager
        args:
        - webhook
        - --webhook-cert-dir=/etc/bootstream/webhook
        ports:
        - {name: webhook, containerPort: 9443}
        volumeMounts:
        - {name: webhook, mountPath: /etc/bootstream/webhook, readOnly: true}
        lifecycle:
          # The API server goes on calling for a moment after the pod is told to stop.
          preStop:
            sleep: {seconds: 5}
        resources:
          requests: {cpu: 50m, memory: 96Mi}
      volumes:
      - name: webhook
        secret:
          secretName: bootstream-webhook
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bootstream-webhook
  labels:
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: webhook
