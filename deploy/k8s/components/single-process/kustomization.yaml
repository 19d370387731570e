# One pod of `bootstream run`, on its embedded NATS, in place of the services.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- deployment.yaml
components:
- ../../base/pod
patches:
- target:
    labelSelector: app.kubernetes.io/name=bootstream,app.kubernetes.io/component in (watcher,renderer,secret-writer,webhook,nats)
  patch: |-
    $patch: delete
    apiVersion: v1
    kind: Any
    metadata:
      name: each
- target:
    kind: Service
    name: bootstream-(webhook|history)
  patch: |-
    - {op: replace, path: /spec/selector/app.kubernetes.io~1component, value: run}
- target:
    kind: (Cluster)?RoleBinding
    name: bootstream-(leader-election|system-(watcher|renderer|secret-writer|review-callers))
  patch: |-
    - op: replace
      path: /subjects
      value:
      - {kind: ServiceAccount, namespace: bootstream-system, name: bootstream}
