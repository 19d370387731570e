# Preflight looks for a container runtime and pulls images. These machines have neither.
clusterConfiguration:
  encryptionAlgorithm: ECDSA-P256
  apiServer:
    certSANs: [api.example.test]
    extraArgs:
    - {name: audit-log-maxage, value: "30"}
initConfiguration:
  skipPhases: [preflight]
  nodeRegistration: &node
    name: "{{ v1.local_hostname }}"
    criSocket: unix:///run/containerd/containerd.sock
joinConfiguration:
  skipPhases: [preflight]
  nodeRegistration: *node
postKubeadmCommands:
- kubectl --kubeconfig /etc/kubernetes/admin.conf get --raw /version >/var/log/version.json
