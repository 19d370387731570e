# The default installation with clusterctl's variables: bootstrap-components.yaml.
# Those that the kubeadm bootstrap provider has keep their names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
patches:
# clusterctl's image overrides do not reach a StatefulSet.
- target:
    kind: StatefulSet
  patch: |-
    - op: replace
      path: /spec/template/spec/containers/0/image
      value: ${BOOTSTREAM_NATS_IMAGE:=nats:2.15.3-alpine}
# clusterctl refuses a Deployment's image that has no registry.
- target:
    kind: Deployment
  patch: |-
    - op: replace
      path: /spec/template/spec/containers/0/image
      value: ${BOOTSTREAM_REGISTRY}/bootstream:dev
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --insecure-diagnostics=${CAPI_INSECURE_DIAGNOSTICS:=false}
- target:
    kind: Deployment
    name: bootstream-watcher
  patch: |-
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --bootstrap-token-ttl=${KUBEADM_BOOTSTRAP_TOKEN_TTL:=15m}
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --feature-gates=MachinePool=${EXP_MACHINE_POOL:=true}
- target:
    kind: Deployment
    name: bootstream-webhook
  patch: |-
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --immutability=${BOOTSTREAM_IMMUTABILITY:=enforce}
