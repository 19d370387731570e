# Uses a NATS that someone else runs. docs/install.md lists what to provide.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target:
    labelSelector: app.kubernetes.io/name=bootstream,app.kubernetes.io/component=nats
  patch: |-
    $patch: delete
    apiVersion: v1
    kind: Any
    metadata:
      name: each
- target:
    kind: Deployment
    labelSelector: app.kubernetes.io/component in (watcher,renderer,secret-writer)
  patch: |-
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
              value: null
              valueFrom:
                configMapKeyRef: {name: bootstream-existing-nats, key: url}
