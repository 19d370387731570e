# Alerts for the Prometheus Operator, and dashboards for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bootstream-system
labels:
- pairs:
    app.kubernetes.io/name: bootstream
    cluster.x-k8s.io/provider: bootstrap-bootstream
resources:
- alerts.yaml
# `make dashboards` writes these files.
configMapGenerator:
- name: bootstream-dashboards
  files:
  - bootstream-fleet.json=dashboards/fleet.json
  - bootstream-pipeline.json=dashboards/pipeline.json
  - bootstream-tokens.json=dashboards/tokens.json
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
