version: "2"

run:
  timeout: 15m
  # The language version. The toolchain line of go.mod is only for releases.
  go: "1.27"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - fatcontext
    - gocheckcompilerdirectives
    - gocritic
    - gocyclo
    - godox
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        product:
          files: ["!**/test/integration/**", "!**/hack/**", "!$test"]
          deny:
            - pkg: sigs.k8s.io/cluster-api/bootstrap/kubeadm/reconcilers
              desc: bootstream replaces this package
            - pkg: sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/cloudinit
              desc: bootstream replaces this package
            - pkg: sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/ignition
              desc: bootstream replaces this package
        # One rule for each layer of docs/architecture.md. It denies the layers above.
        cli:
          files: ["**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
        services:
          files: ["**/services/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bootstream/bootstream/services/watcher/internal
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: services never import each other}
        shared:
          files: ["**/internal/history/**", "**/internal/crdmigration/**", "**/internal/inventory/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: a higher layer}
        events:
          files: ["**/pkg/events/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/history, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/crdmigration, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/inventory, desc: a higher layer}
        model:
          files: ["**/internal/model/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/history, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/crdmigration, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/inventory, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/pkg/events, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/platform/kube, desc: this layer does no I/O}
        validation:
          files: ["**/internal/validation/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/history, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/crdmigration, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/inventory, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/pkg/events, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/model, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/platform/kube, desc: this layer does no I/O}
        payload:
          files: ["**/internal/payload/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/history, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/crdmigration, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/inventory, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/pkg/events, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/model, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/validation, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/platform/kube, desc: this layer does no I/O}
        annotation:
          files: ["**/internal/annotation/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/history, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/crdmigration, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/inventory, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/pkg/events, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/model, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/validation, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/payload, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/platform/kube, desc: this layer does no I/O}
        platform:
          files: ["**/internal/platform/**", "!$test"]
          deny:
            - {pkg: github.com/bootstream/bootstream/internal/app, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/cli, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/services, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/history, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/crdmigration, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/inventory, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/pkg/events, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/model, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/validation, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/payload, desc: a higher layer}
            - {pkg: github.com/bootstream/bootstream/internal/annotation, desc: a higher layer}
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Cluster API's contract includes the deprecated v1beta1 types and conditions.
      - linters: [staticcheck]
        text: 'SA1019: .*(v1beta1|V1Beta1|\.Deprecated)'

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/bootstream/bootstream

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
