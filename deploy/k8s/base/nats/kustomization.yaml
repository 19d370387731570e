apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# An overlay that needs no NATS of ours deletes by this label.
labels:
- pairs:
    app.kubernetes.io/component: nats
resources:
- statefulset.yaml
- network.yaml
- certificates.yaml
- routes.yaml
configMapGenerator:
- name: bootstream-nats
  files: [nats.conf, users.conf, reload.sh, alive.sh, room.sh]
