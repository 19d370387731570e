apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: TestCluster
metadata: {name: test}
spec: {region: loopback}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: TestMachineTemplate
metadata: {name: small}
spec: {template: {spec: {size: small}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: TestMachinePool
metadata: {name: pool}
spec: {size: small}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: test}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: TestCluster, name: test}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: control-plane}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: control-plane}
spec:
  replicas: {{.ControlPlanes}}
  version: {{.Version}}
  machineTemplate:
    metadata:
      annotations: {{template "control plane annotations" .}}
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: TestMachineTemplate, name: small}
  kubeadmConfigSpec: {{template "control plane config" .}}
---
apiVersion: bootstrap.cluster.x-k8s.io/{{if .V1Beta1}}v1beta1{{else}}v1beta2{{end}}
kind: KubeadmConfigTemplate
metadata: {name: {{.WorkerTemplate}} }
spec:
  template:
    spec:
      files: [{path: /etc/motd, content: welcome}]
      joinConfiguration: {{if .V1Beta1}}{{template "v1beta1 kubelet" .Worker}}{{else}}{{template "kubelet" .Worker}}{{end}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers}
spec:
  clusterName: test
  replicas: {{.Workers}}
  selector: {matchLabels: {group: workers}}
  template:
    metadata:
      labels: {group: workers}
      annotations: {team: tests, {{.Annotation}} }
    spec:
      clusterName: test
      version: {{.WorkerVersion}}
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: {{.WorkerTemplate}} }
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: TestMachineTemplate, name: small}
---
apiVersion: bootstrap.cluster.x-k8s.io/{{if .V1Beta1}}v1beta1{{else}}v1beta2{{end}}
kind: KubeadmConfig
metadata: {name: pool}
spec:
  files: [{path: /etc/motd, content: welcome}]
  joinConfiguration: {{if .V1Beta1}}{{template "v1beta1 kubelet" .Pool}}{{else}}{{template "kubelet" .Pool}}{{end}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: pool}
spec:
  clusterName: test
  replicas: {{.Instances}}
  template:
    spec:
      clusterName: test
      version: {{.WorkerVersion}}
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfig, name: pool}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: TestMachinePool, name: pool}
