joinConfiguration:
  skipPhases: [preflight]
  nodeRegistration:
    name: "{{ v1.local_hostname }}"
    criSocket: unix:///run/containerd/containerd.sock
    kubeletExtraArgs:
    - {name: node-labels, value: "example.test/pool=blue"}
users:
- name: steward
  gecos: "Steward #1"
  sudo: "ALL=(ALL) NOPASSWD: ALL"
files:
- path: /etc/example/count.sh
  permissions: "0750"
  content: |
    #!/bin/bash
    disks=(a b c)
    echo "${#disks[@]} disks on {{ v1.local_hostname | upper }}"
- path: /etc/example/key.bin
  owner: daemon:daemon
  permissions: "0400"
  contentFrom:
    secret: {name: binary, key: key}
bootCommands:
- echo boot >>/var/log/steps
preKubeadmCommands:
- /etc/example/count.sh >>/var/log/steps
- 'test -e /etc/kubernetes/kubelet.conf || echo "pre: not joined" >>/var/log/steps'
postKubeadmCommands:
- 'test -e /etc/kubernetes/kubelet.conf && echo "post: joined" >>/var/log/steps'
