apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootstream-webhook
  labels:
    app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: Service
metadata:
  name: bootstream-webhook
spec:
  selector:
    app.kubernetes.io/name: bootstream
    app.kubernetes.io/component: webhook
  ports:
  - {name: https, port: 443, targetPort: webhook}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-webhook
spec:
  dnsNames: [bootstream-webhook.bootstream-system.svc]
  usages: [digital signature, server auth]
  secretName: bootstream-webhook
  issuerRef:
    name: bootstream-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
---
# No selector can name the API server, so the port is open to all.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bootstream-webhook
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: bootstream
    matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: [webhook, run]}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - port: 9443
