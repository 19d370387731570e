# docs/development.md describes these targets.

.DEFAULT_GOAL := build
.DELETE_ON_ERROR:

TOOLS_DIR ?= $(CURDIR)/.tools
export TOOLS_DIR
BIN := $(TOOLS_DIR)/bin

KUBERNETES_VERSION     := 1.34.3
OLD_KUBEADM_VERSION    := 1.30.3
GOLANGCI_LINT_VERSION  := 2.16.0
GOVULNCHECK_VERSION    := 1.11.0

# The commit that test/integration/upgrade upgrades from. That package names it too.
PREVIOUS_RELEASE := 0f65daf

# RACE=1 runs the tests, and the bootstream binary that they start, with the race detector.
RACE       ?=
RACE_FLAG  := $(if $(RACE),-race)
TEST_FLAGS ?=
PACKAGES   ?= ./... ./hack/... ./test/integration/...

# BENCH names scenarios, or is "all". `make bench BENCH_FLAGS=-h` lists both.
BENCH       ?= default
BENCH_FLAGS ?=

# SOAK_FLAGS may hold -seed=N and -faults=REGEXP.
SOAK_TIME  ?= 30m
SOAK_FLAGS ?=

# REGISTRY is where the image will be pushed to. The manifests then name it.
VERSION   ?= v0.1.0
REGISTRY  ?=
PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64

.PHONY: build test test-unit test-upgrade soak vuln lint demo bench tools servers release crds dashboards

build:
	go build -o bin/bootstream ./cmd/bootstream

test-unit:
	go test -cover ./...

# `make test` includes the upgrade tests. `make test-upgrade` runs only those, with only their tools.
test: tools
test-upgrade: servers $(BIN)/bootstream-$(PREVIOUS_RELEASE)
test-upgrade: PACKAGES := ./test/integration/upgrade

# Each package of integration tests has API servers of its own, so two at a time fill a small machine.
test test-upgrade:
	go build $(RACE_FLAG) -o bin/bootstream-under-test ./cmd/bootstream
	BOOTSTREAM_BINARY=$(CURDIR)/bin/bootstream-under-test \
		go test $(RACE_FLAG) -count=1 -timeout=20m -p=2 -parallel=8 $(TEST_FLAGS) $(PACKAGES)

# CI=true, because a soak that skips must not pass. Each of its waits has a limit of its own.
soak: servers $(BIN)/nats-server $(TOOLS_DIR)/docker
	CI=true go test -count=1 -timeout=0 -v -run=EveryFault ./test/integration/containers -soak=$(SOAK_TIME) $(SOAK_FLAGS)

# The root module and its toolchain, as a release is built. The database comes as a Go module, so a proxy is enough.
vuln: export GOWORK := off
vuln: export GOTOOLCHAIN := $(shell sed -n 's/^toolchain //p' go.mod)
vuln:
	go mod download golang.org/x/vulndb@latest
	go run golang.org/x/vuln/cmd/govulncheck@v$(GOVULNCHECK_VERSION) \
		-db "file://$$(go list -m -f '{{.Dir}}' golang.org/x/vulndb@latest)/data/osv" ./...

lint: $(BIN)/golangci-lint
	go vet ./... ./hack/... ./test/integration/...
	$(BIN)/golangci-lint run --allow-serial-runners ./... ./hack/... ./test/integration/...

demo: build servers
	BOOTSTREAM_BINARY=$(CURDIR)/bin/bootstream go run ./hack/demo

bench: build servers $(BIN)/kubeadm-bootstrap-manager
	go build -o bin/bench ./test/integration/bench
	BOOTSTREAM_BINARY=$(CURDIR)/bin/bootstream bin/bench -scenarios=$(BENCH) $(BENCH_FLAGS)

release:
	rm -rf dist
	go run ./hack/release/cmd -version=$(VERSION) -registry=$(REGISTRY) -platforms=$(PLATFORMS)

# kustomize can build deploy/k8s in the checkout after this.
crds:
	go run ./hack/release/cmd -crds

dashboards:
	go run ./hack/dashboards deploy/k8s/monitoring/dashboards

# Tools. Each is fetched or built once: delete TOOLS_DIR after changing a version.

GO_TOOLS := $(addprefix $(BIN)/,etcd kubeadm-bootstrap-manager core-manager control-plane-manager clusterctl nats-server)

servers: $(BIN)/kube-apiserver $(BIN)/etcd
tools: servers $(GO_TOOLS) $(BIN)/bootstream-$(PREVIOUS_RELEASE) $(BIN)/kubeadm-v1beta3 $(BIN)/prometheus $(TOOLS_DIR)/cloud-init $(TOOLS_DIR)/docker $(TOOLS_DIR)/crds

$(BIN)/etcd:                      PACKAGE := go.etcd.io/etcd/server/v3
$(BIN)/kubeadm-bootstrap-manager: PACKAGE := sigs.k8s.io/cluster-api/bootstrap/kubeadm
$(BIN)/core-manager:              PACKAGE := sigs.k8s.io/cluster-api/core
$(BIN)/control-plane-manager:     PACKAGE := sigs.k8s.io/cluster-api/controlplane/kubeadm
$(BIN)/clusterctl:                PACKAGE := sigs.k8s.io/cluster-api/cmd/clusterctl
$(BIN)/nats-server:               PACKAGE := github.com/nats-io/nats-server/v2
$(GO_TOOLS):
	go -C test/integration build -ldflags='-s -w' -o $@ $(PACKAGE)

$(BIN)/kube-apiserver:
	hack/fetch-tool.sh kubernetes $(KUBERNETES_VERSION)

$(BIN)/kubeadm-v1beta3:
	hack/fetch-tool.sh old-kubeadm $(OLD_KUBEADM_VERSION)

$(BIN)/bootstream-$(PREVIOUS_RELEASE):
	hack/fetch-tool.sh previous-release $(PREVIOUS_RELEASE)

$(BIN)/golangci-lint:
	hack/fetch-tool.sh golangci-lint $(GOLANGCI_LINT_VERSION)

$(BIN)/prometheus:
	hack/fetch-tool.sh prometheus

$(TOOLS_DIR)/cloud-init:
	hack/fetch-tool.sh cloud-init

$(TOOLS_DIR)/docker:
	hack/fetch-tool.sh docker

$(TOOLS_DIR)/crds:
	hack/fetch-tool.sh crds
