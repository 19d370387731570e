# KEDA scales the renderers and the writers on the work that waits for them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- scaled-objects.yaml
patches:
# Or each apply would undo the scaling.
- target:
    kind: Deployment
    name: bootstream-(renderer|secret-writer)
  patch: |-
    - {op: remove, path: /spec/replicas}
