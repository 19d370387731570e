#!/bin/sh
# The first process of a machine, in namespaces of its own. Whatever the
# machine writes goes to memory, and is gone when this process ends.
set -eu
[ $$ -eq 1 ] || { echo "not the first process of a new namespace" && exit 1; }
name=$1 tools=$2 kubelet=$3 cloud_init=$4 testdata=$5

mount -t tmpfs tmpfs /run
# The programs may be in a folder that is about to be covered.
mkdir /run/bin /run/cloud-init-root
bind() { touch "/run/bin/$2" && mount --bind "$1" "/run/bin/$2"; }
for tool in etcd kubeadm kubectl kube-apiserver kube-controller-manager; do
	bind "$tools/$tool" "$tool"
done
bind "$(dirname "$(realpath "$tools/kube-controller-manager")")/kube-scheduler" kube-scheduler
[ ! -e "$tools/kubeadm-v1beta3" ] || bind "$tools/kubeadm-v1beta3" kubeadm-v1beta3
bind "$kubelet" kubelet
mount --bind "$cloud_init" /run/cloud-init-root
cp "$testdata/systemctl" "$testdata/cloud-init.sh" "$testdata/cloud.cfg" /run/bin
chmod +x /run/bin/systemctl /run/bin/cloud-init.sh

for dir in /etc /var /home /root /tmp; do
	mkdir -p "/run/overlay$dir/upper" "/run/overlay$dir/work"
	mount -t overlay overlay -o "lowerdir=$dir,upperdir=/run/overlay$dir/upper,workdir=/run/overlay$dir/work" "$dir"
done
mount -o remount,bind,ro /
# The host may be a cloud machine or a node itself.
rm -rf /etc/cloud /etc/kubernetes /var/lib/cloud /var/lib/etcd /var/lib/kubelet /root/.kube

hostname "$name"
printf '127.0.0.1 localhost %s\n' "$name" >/etc/hosts
: >/etc/resolv.conf
ip link set lo up
echo "powered on"
exec sleep infinity
