version: "2"

run:
  tests: true
  build-tags: [e2e, join, soak, image, upgrade, snapshot]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/karpenter-upcloud/karpenter-provider-upcloud]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - ginkgolinter
    - gocritic
    - gocyclo
    - godox
    - gosec
    - intrange
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      # Test code runs programs and reads files at paths of its own making, and seeds its randomness.
      - path: (^test/|^hack/|_test\.go$)
        linters: [gosec]
      - path: (^pkg/cloudprovider/|_test\.go$)
        linters: [forbidigo]
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^cloudprovider\.New\w+Error$
          pkg: ^sigs\.k8s\.io/karpenter/pkg/cloudprovider$
          msg: only pkg/cloudprovider creates core's error types
    ginkgolinter:
      forbid-focus-container: true
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages:
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/ginkgo/v2/dsl/core
                - github.com/onsi/ginkgo/v2/dsl/table
                - github.com/onsi/gomega
                - github.com/onsi/gomega/gstruct
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
        - github.com/onsi/gomega/gstruct
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["**/pkg/advice/**", "**/pkg/apis/**", "**/pkg/metrics/**", "**/pkg/optimum/**", "**/pkg/upcloud/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: a folder imports only those that docs/architecture.md lists before it
        bootstrap:
          list-mode: lax
          files: ["**/pkg/bootstrap/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: a folder imports only those that docs/architecture.md lists before it
        providers:
          list-mode: lax
          files: ["**/pkg/providers/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: a folder imports only those that docs/architecture.md lists before it
        cloudprovider:
          list-mode: lax
          files: ["**/pkg/cloudprovider/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: a folder imports only those that docs/architecture.md lists before it
        scheduling:
          list-mode: lax
          files: ["**/pkg/scheduling/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports
              desc: a folder imports only those that docs/architecture.md lists before it
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers
              desc: a folder imports only those that docs/architecture.md lists before it
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator
              desc: a folder imports only those that docs/architecture.md lists before it
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli
              desc: a folder imports only those that docs/architecture.md lists before it
        reports:
          list-mode: lax
          files: ["**/pkg/reports/**", "!$test"]
          deny:
            - pkg: github.com/spf13
              desc: only pkg/cli knows of flags and commands
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers
              desc: a folder imports only those that docs/architecture.md lists before it
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator
              desc: a folder imports only those that docs/architecture.md lists before it
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli
              desc: a folder imports only those that docs/architecture.md lists before it
        controllers:
          list-mode: lax
          files: ["**/pkg/controllers/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator
              desc: a folder imports only those that docs/architecture.md lists before it
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli
              desc: a folder imports only those that docs/architecture.md lists before it
        replay:
          list-mode: lax
          files: ["**/pkg/replay/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator
              desc: a folder imports only those that docs/architecture.md lists before it
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli
              desc: a folder imports only those that docs/architecture.md lists before it
        operator:
          list-mode: lax
          files: ["**/pkg/operator/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli
              desc: a folder imports only those that docs/architecture.md lists before it
        binpack:
          list-mode: lax
          files: ["**/pkg/scheduling/binpack/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: the search knows nothing of Kubernetes or UpCloud
            - pkg: k8s.io
              desc: the search knows nothing of Kubernetes or UpCloud
            - pkg: sigs.k8s.io
              desc: the search knows nothing of Kubernetes or UpCloud
        server-rules:
          list-mode: lax
          files: ["**/pkg/controllers/server/rules/**", "!$test"]
          deny:
            - pkg: sigs.k8s.io/controller-runtime
              desc: the rules make no call, and are told the time
            - pkg: k8s.io/utils/clock
              desc: the rules make no call, and are told the time
        published:
          list-mode: lax
          files: ["**/pkg/**", "!**/pkg/cli/**", "!**/pkg/reports/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published
              desc: the controller never uses the built-in prices
        optimum:
          list-mode: lax
          files: ["**/pkg/optimum/**", "**/test/optimum/**", "**/test/workloads/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: the solver that measures the planner must not share its mistakes
        sdk-client:
          list-mode: lax
          files: ["**/cmd/**", "**/pkg/**", "!**/pkg/upcloud/**", "!$test"]
          deny:
            - pkg: github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/client
              desc: only pkg/upcloud builds an SDK client or inspects HTTP errors
            - pkg: github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/service
              desc: only pkg/upcloud builds an SDK client
        upcloud:
          list-mode: lax
          files: ["**/pkg/upcloud/**", "!$test"]
          allow:
            - sigs.k8s.io/yaml
          deny:
            - pkg: k8s.io
              desc: pkg/upcloud knows nothing of Kubernetes
            - pkg: sigs.k8s.io
              desc: pkg/upcloud knows nothing of Kubernetes
        shipped:
          list-mode: lax
          files: ["**/cmd/**", "**/pkg/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/test
              desc: shipped code never imports test code
            - pkg: github.com/onsi
              desc: shipped code never imports test code
        simulator:
          list-mode: lax
          files: ["**/test/simulator/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: the simulator must not share the product's mistakes
            - pkg: github.com/UpCloudLtd/upcloud-go-api
              desc: the simulator must not share the SDK's mistakes
        test-bed:
          list-mode: lax
          files: ["**/test/cluster/**", "**/test/simulator/**", "!$test"]
          deny:
            - pkg: github.com/onsi
              desc: the demo uses the test bed too, without Ginkgo
