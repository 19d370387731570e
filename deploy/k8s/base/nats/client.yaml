# How the pipeline's services reach NATS. The names hold no namespace, so they work in any.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: each
spec:
  template:
    spec:
      containers:
      - name: manager
        env:
        - name: NATS_URL
          value: tls://bootstream-nats-0.bootstream-nats:4222,tls://bootstream-nats-1.bootstream-nats:4222,tls://bootstream-nats-2.bootstream-nats:4222
        volumeMounts:
        - {name: nats, mountPath: /etc/bootstream/nats, readOnly: true}
