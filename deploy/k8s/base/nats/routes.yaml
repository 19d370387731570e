# A route between nodes sees every subject, and any certificate of its authority
# opens one. So routes have an authority of their own, renewed as ../ca.yaml's is.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-nats-routes-ca
spec:
  isCA: true
  commonName: bootstream-nats-routes-ca
  secretName: bootstream-nats-routes-ca
  issuerRef:
    name: bootstream-self-signed
  duration: 87600h
  renewBefore: 8760h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: bootstream-nats-routes-ca
spec:
  ca:
    secretName: bootstream-nats-routes-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-nats-routes
spec:
  dnsNames:
  - bootstream-nats-0.bootstream-nats
  - bootstream-nats-1.bootstream-nats
  - bootstream-nats-2.bootstream-nats
  usages: [digital signature, server auth, client auth]
  secretName: bootstream-nats-routes
  issuerRef:
    name: bootstream-nats-routes-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
