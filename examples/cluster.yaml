# A cluster of three control plane nodes and two workers. Try it without a cluster:
#
#   bootstream check examples/cluster.yaml
#   bootstream render examples/cluster.yaml --name example-workers
#
# The infrastructure provider's objects are left out: add those of your own.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: example
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [192.168.0.0/16]
  controlPlaneEndpoint:
    host: api.example.com
    port: 6443
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: example-control-plane
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: OpenStackCluster
    name: example
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: example-control-plane
spec:
  replicas: 3
  version: v1.34.3
  machineTemplate:
    metadata:
      annotations:
        bootstream.cluster.x-k8s.io/compression: gzip
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: OpenStackMachineTemplate
        name: example-control-plane
  kubeadmConfigSpec:
    initConfiguration:
      nodeRegistration:
        name: "{{ v1.local_hostname }}"
    joinConfiguration:
      nodeRegistration:
        name: "{{ v1.local_hostname }}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: example-workers
spec:
  clusterName: example
  replicas: 2
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: example
  template:
    spec:
      clusterName: example
      version: v1.34.3
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: example-workers
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: OpenStackMachineTemplate
        name: example-workers
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: example-workers
spec:
  template:
    metadata:
      annotations:
        bootstream.cluster.x-k8s.io/fail-fast: "true"
    spec:
      joinConfiguration:
        nodeRegistration:
          name: "{{ v1.local_hostname }}"
      users:
      - name: ops
        sudo: "ALL=(ALL) NOPASSWD: ALL"
      files:
      - path: /usr/local/bin/count-disks
        permissions: "0755"
        content: |
          #!/bin/bash
          disks=(/sys/block/*)
          echo "${#disks[@]} disks"
      - path: /etc/containerd/certs.d/_default/hosts.toml
        contentFrom:
          secret:
            name: example-mirror
            key: hosts.toml
      preKubeadmCommands:
      - count-disks
---
apiVersion: v1
kind: Secret
metadata:
  name: example-mirror
stringData:
  hosts.toml: |
    [host."https://mirror.example.com"]
    capabilities = ["pull", "resolve"]
