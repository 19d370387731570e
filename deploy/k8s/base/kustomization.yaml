# Cluster-scoped names begin with the namespace's, or clusterctl would never delete them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bootstream-system
labels:
- pairs:
    app.kubernetes.io/name: bootstream
  includeSelectors: false
  includeTemplates: true
- pairs:
    cluster.x-k8s.io/provider: bootstrap-bootstream
resources:
- namespace.yaml
- crds
- ca.yaml
- watcher
- renderer
- secret-writer
- webhook
- nats
- history.yaml
- diagnostics.yaml
components:
- pod
patches:
- path: nats/client.yaml
  target:
    kind: Deployment
    labelSelector: app.kubernetes.io/component in (watcher,renderer,secret-writer)
