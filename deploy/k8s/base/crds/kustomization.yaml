# `make crds` copies the CRDs into cluster-api/ from the pinned Cluster API module.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- cluster-api/bootstrap.cluster.x-k8s.io_kubeadmconfigs.yaml
- cluster-api/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml
patches:
- path: contract.yaml
  target:
    kind: CustomResourceDefinition
