apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-nats-server
spec:
  dnsNames:
  - bootstream-nats-0.bootstream-nats
  - bootstream-nats-1.bootstream-nats
  - bootstream-nats-2.bootstream-nats
  usages: [digital signature, server auth]
  secretName: bootstream-nats-server
  issuerRef:
    name: bootstream-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-watcher-nats
spec:
  commonName: bootstream-watcher
  usages: [digital signature, client auth]
  secretName: bootstream-watcher-nats
  issuerRef:
    name: bootstream-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-renderer-nats
spec:
  commonName: bootstream-renderer
  usages: [digital signature, client auth]
  secretName: bootstream-renderer-nats
  issuerRef:
    name: bootstream-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-secret-writer-nats
spec:
  commonName: bootstream-secret-writer
  usages: [digital signature, client auth]
  secretName: bootstream-secret-writer-nats
  issuerRef:
    name: bootstream-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
