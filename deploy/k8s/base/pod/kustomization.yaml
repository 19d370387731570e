# What every pod of the bootstream image has in common.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- path: pod.yaml
  target:
    kind: Deployment
    labelSelector: app.kubernetes.io/component in (watcher,renderer,secret-writer,webhook,run)
