apiVersion: v1
kind: Service
metadata:
  name: bootstream-nats
spec:
  clusterIP: None
  # The nodes must find each other before they are ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: bootstream
    app.kubernetes.io/component: nats
  ports:
  - {name: client, port: 4222, targetPort: client}
  - {name: cluster, port: 6222, targetPort: cluster}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bootstream-nats
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: bootstream
      app.kubernetes.io/component: nats
  policyTypes: [Ingress, Egress]
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: bootstream
        matchExpressions:
        - {key: app.kubernetes.io/component, operator: In, values: [watcher, renderer, secret-writer]}
    ports:
    - port: 4222
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: bootstream
          app.kubernetes.io/component: nats
    ports:
    - port: 6222
  egress:
  - to:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: bootstream
          app.kubernetes.io/component: nats
    ports:
    - port: 6222
  - ports:
    - {port: 53, protocol: UDP}
    - {port: 53, protocol: TCP}
