apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: TestClusterTemplate
metadata: {name: loopback}
spec: {template: {spec: {region: loopback}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: TestMachineTemplate
metadata: {name: small}
spec: {template: {spec: {size: small}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: TestMachinePoolTemplate
metadata: {name: small}
spec: {template: {spec: {size: small}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata: {name: control-plane}
spec:
  template:
    spec:
      kubeadmConfigSpec: {{template "control plane config" .}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: {{.WorkerTemplate}} }
spec:
  template:
    metadata:
      annotations: {revision: {{.WorkerTemplate}} }
    spec:
      joinConfiguration: {{template "kubelet" .Worker}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: pool}
spec:
  template:
    spec:
      joinConfiguration: {{template "kubelet" .Pool}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: class}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: TestClusterTemplate, name: loopback}
  controlPlane:
    metadata:
      annotations: {{template "control plane annotations" .}}
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: control-plane}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: TestMachineTemplate, name: small}
  workers:
    machineDeployments:
    - class: workers
      metadata:
        annotations: {team: tests, {{.Annotation}} }
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: {{.WorkerTemplate}} }
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: TestMachineTemplate, name: small}
    machinePools:
    - class: pool
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: pool}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: TestMachinePoolTemplate, name: small}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: test}
spec:
  topology:
    classRef: {name: class}
    version: {{.Version}}
    controlPlane: {replicas: {{.ControlPlanes}} }
    workers:
      machineDeployments: [{name: workers, class: workers, replicas: {{.Workers}} }]
      machinePools: [{name: pool, class: pool, replicas: {{.Instances}} }]
