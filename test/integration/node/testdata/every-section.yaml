# The parts of kubeadm's configuration whose form differs between v1beta3 and v1beta4, and more.
clusterConfiguration:
  imageRepository: registry.example.test/kubernetes
  dns: {imageTag: v1.11.1}
  etcd:
    local:
      dataDir: /var/lib/etcd-data
      extraArgs: [{name: quota-backend-bytes, value: "8589934592"}]
  apiServer:
    certSANs: [api.example.test, 192.0.2.100]
    extraArgs: [{name: profiling, value: "false"}, {name: audit-log-maxage, value: "030"}]
    extraVolumes: [{name: audit, hostPath: /var/log/audit, mountPath: /var/log/audit, pathType: DirectoryOrCreate}]
  controllerManager:
    extraArgs: [{name: cloud-provider, value: external}]
  scheduler:
    extraArgs: [{name: bind-address, value: "::"}]
initConfiguration:
  bootstrapTokens: [{token: abcdef.0123456789abcdef, ttlSeconds: 600}]
  localAPIEndpoint: {bindPort: 7443}
  patches: {directory: /etc/kubernetes/patches}
  skipPhases: [addon/kube-proxy]
  timeouts: {controlPlaneComponentHealthCheckSeconds: 300}
  nodeRegistration: &node
    name: "{{ ds.meta_data.local_hostname }}"
    criSocket: unix:///run/containerd/containerd.sock
    ignorePreflightErrors: [NumCPU]
    imagePullPolicy: Always
    kubeletExtraArgs: [{name: max-pods, value: "110"}, {name: provider-id, value: "test://{{ v1.instance_id }}"}]
    taints: [{key: example.test/dedicated, value: "no", effect: NoSchedule}]
joinConfiguration:
  nodeRegistration: *node
  timeouts: {controlPlaneComponentHealthCheckSeconds: 300, tlsBootstrapSeconds: 120}
