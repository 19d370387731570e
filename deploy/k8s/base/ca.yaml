# One authority signs the certificates of the webhooks, of NATS and of its clients.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: bootstream-self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bootstream-ca
spec:
  isCA: true
  commonName: bootstream-ca
  secretName: bootstream-ca
  issuerRef:
    name: bootstream-self-signed
  duration: 87600h
  # Every certificate is reissued, with the new ca.crt, long before the old one expires.
  renewBefore: 8760h
  privateKey:
    algorithm: ECDSA
    # With the same key, the old and the renewed authority accept each other's certificates.
    rotationPolicy: Never
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: bootstream-ca
spec:
  ca:
    secretName: bootstream-ca
