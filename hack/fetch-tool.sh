#!/usr/bin/env bash
# Fetches one of the tests' tools into TOOLS_DIR. The Makefile calls it.
#
# A tool that this machine has no source for is left out with a note, and the
# tests that need it say that they were skipped.
set -euo pipefail

tool=$1
version=${2:-}
bin=${TOOLS_DIR:?}/bin
mkdir -p "$bin"

has() { command -v "$1" >/dev/null; }

# conda NAME PACKAGE... installs packages into TOOLS_DIR/NAME.
conda() {
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$TOOLS_DIR/$1" "${@:2}"
}

# link_kubernetes DIR links those of the Kubernetes programs that DIR has.
# kube-apiserver is last, since make takes it to mean that all are there.
link_kubernetes() {
	for name in kube-controller-manager kubeadm kubelet kubectl kube-apiserver; do
		if [[ -x $1/$name ]]; then ln -sf "$(cd "$1" && pwd -P)/$name" "$bin/$name"; fi
	done
	if [[ ! -x $bin/kube-apiserver ]]; then
		echo "$1 has no kube-apiserver" >&2
		return 1
	fi
}

fetch_kubernetes() {
	if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
		link_kubernetes "$KUBEBUILDER_ASSETS"
	elif has micromamba; then
		conda kubernetes "kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version"
		link_kubernetes "$TOOLS_DIR/kubernetes/bin"
	else
		GOBIN=$bin go install sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.24.1
		assets=$("$bin/setup-envtest" use "${version%.*}.x" --bin-dir "$TOOLS_DIR/envtest" --print path)
		link_kubernetes "$assets"
	fi
}

fetch_old_kubeadm() {
	if ! has micromamba; then
		echo "Leaving out kubeadm $version, which comes through micromamba." >&2
		return
	fi
	conda old-kubeadm "kubernetes-node=$version"
	ln -sf ../old-kubeadm/bin/kubeadm "$bin/kubeadm-v1beta3"
}

# golangci-lint refuses a language version newer than the Go that built it, so it is built here.
fetch_golangci_lint() {
	GOBIN=$bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
}

# Builds bootstream as of a commit of this repository, with that commit's dependencies.
fetch_previous_release() {
	if ! git cat-file -e "$version^{commit}" 2>/dev/null; then
		echo "Leaving out bootstream $version: this checkout lacks that commit. In a shallow clone, run git fetch --unshallow." >&2
		return
	fi
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	git archive "$version" | tar -x -C "$work"
	GOWORK=off go -C "$work" build -buildvcs=false -o "$bin/bootstream-$version" ./cmd/bootstream
}

# unpack DESTINATION PACKAGE... extracts Debian packages. Installing them would start their services.
unpack() {
	work=$(mktemp -d "$1.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}"
	for package in ./*.deb; do dpkg-deb --extract "$package" root; done
	rm -rf "$1"
	mv root "$1"
}

require_apt() {
	if ! has apt-get; then
		echo "Leaving out $tool, which comes through apt-get." >&2
		exit 0
	fi
}

fetch_cloud_init() {
	require_apt
	mapfile -t python < <(apt-cache depends --recurse --important cloud-init | grep '^python3-' | grep -v -- '-minimal$' | sort -u)
	unpack "$TOOLS_DIR/cloud-init" cloud-init "${python[@]}"
}

fetch_prometheus() {
	require_apt
	# Some releases have promtool in a package of its own.
	mapfile -t packages < <(apt-cache search --names-only '^prom(etheus|tool)$' | cut -d' ' -f1)
	unpack "$TOOLS_DIR/prometheus" "${packages[@]}"
	install "$TOOLS_DIR"/prometheus/usr/bin/{promtool,prometheus} "$bin"
}

fetch_docker() {
	require_apt
	unpack "$TOOLS_DIR/docker" docker.io containerd runc busybox-static
}

# module_dir MODULE@VERSION downloads a Go module, outside our own, and prints its folder.
module_dir() {
	(cd / && go mod download "$1" && go list -m -f '{{.Dir}}' "$1")
}

# The CRDs of the operators that deploy/k8s has objects for.
fetch_crds() {
	cert_manager=$(module_dir github.com/cert-manager/cert-manager@v1.21.3)
	keda=$(module_dir github.com/kedacore/keda/v2@v2.18.1)
	prometheus=$(module_dir github.com/prometheus-operator/prometheus-operator@v0.86.1)
	mkdir -p "$TOOLS_DIR/crds.part"
	install -m 644 "$cert_manager"/deploy/crds/cert-manager.io_{certificates,issuers}.yaml \
		"$keda"/config/crd/bases/keda.sh_scaledobjects.yaml \
		"$prometheus"/example/prometheus-operator-crd/monitoring.coreos.com_{podmonitors,prometheusrules}.yaml \
		"$TOOLS_DIR/crds.part"
	mv "$TOOLS_DIR/crds.part" "$TOOLS_DIR/crds"
}

"fetch_${tool//-/_}"
