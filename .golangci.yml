version: "2"
run:
  timeout: 10m
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - gocyclo
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocyclo:
      min-complexity: 15
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|NewTimer)$
          msg: the core is told the time
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        contract-knows-no-cloud-and-no-wire:
          files: ["**/cloudprovider/*.go"]
          deny:
            - pkg: github.com/Azure
            - pkg: google.golang.org/grpc
        program-stays-small:
          files: ["**/cloudprovider/**", "**/cmd/**", "**/internal/**", "!**/internal/bench/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: it links every kind; use internal/kube}
            - {pkg: text/template, desc: with it the linker keeps every exported method}
        core-is-pure:
          files: ["**/internal/scaling/**"]
          deny:
            - pkg: context
            - pkg: sync
            - pkg: crypto/rand
            - pkg: math/rand
            - pkg: k8s.io/klog
            - pkg: github.com/Azure
        wire-knows-no-cloud:
          files: ["**/internal/externalgrpc/**", "**/internal/launcher/**", "!$test"]
          deny:
            - pkg: github.com/Azure
            - pkg: github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure
        simulator-knows-no-provider:
          files: ["**/internal/azuresim/**"]
          deny:
            - pkg: github.com/azureautoscaler/azure-autoscaler/cloudprovider
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: internal/scaling/
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/azureautoscaler/azure-autoscaler]
