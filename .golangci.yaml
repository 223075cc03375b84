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
        layer-0:
          list-mode: lax
          files:
            - "**/pkg/apis/**"
            - "**/pkg/metrics/**"
            - "**/pkg/upcloud/**"
            - "!$test"
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: layer 0 imports no other package of ours
        layer-1:
          list-mode: lax
          files:
            - "**/pkg/kubelet/**"
            - "**/pkg/lookup/**"
            - "**/pkg/providers/**"
            - "!**/pkg/providers/instance/**"
            - "!**/pkg/providers/instancetype/**"
            - "!**/pkg/providers/join/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/lookup
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/lastgood
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: layer 1 imports only layer 0, lookup and lastgood
        bounded:
          list-mode: lax
          files: ["**/pkg/internal/bounded/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: bounded imports only the API types
        layer-1-bootstrap:
          list-mode: lax
          files:
            - "**/pkg/internal/lastgood/**"
            - "**/pkg/internal/learned/**"
            - "**/pkg/bootstrap/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/lookup
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/kubelet
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bounded
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: bootstrap, lastgood and learned import only layer 0, lookup, bounded and kubelet
        layer-1-join:
          list-mode: lax
          files:
            - "**/pkg/providers/join/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/lookup
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/kubelet
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bounded
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: join imports only layer 0, lookup, bounded, bootstrap and kubelet
        layer-2:
          list-mode: lax
          files:
            - "**/pkg/providers/instancetype/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/lookup
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/kubelet
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/lastgood
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/learned
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: instancetype imports only layers 0 and 1
        layer-3:
          list-mode: lax
          files:
            - "**/pkg/providers/instance/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/lookup
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/kubelet
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/spend
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: instance imports only layers 0 to 2 and spend
        layer-4:
          list-mode: lax
          files:
            - "**/pkg/cloudprovider/**"
            - "**/pkg/controllers/*/**"
            - "**/pkg/internal/drift/**"
            - "**/pkg/internal/lifecycle/**"
            - "**/pkg/internal/protection/**"
            - "**/pkg/internal/servingcert/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/lookup
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/kubelet
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/daemons
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/drift
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/fate
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/lifecycle
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/protection
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/lastgood
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/learned
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bounded
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/mistakes
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/spend
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bill
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: layer 4 imports only layers 0 to 3; controllers see the cloud provider through core's interface
        fate:
          list-mode: lax
          files: ["**/pkg/internal/fate/**", "!$test"]
          deny:
            - pkg: context
              desc: fate decides, and makes no call
            - pkg: k8s.io/utils/clock
              desc: fate is told the time
        binpack:
          list-mode: lax
          files:
            - "**/pkg/internal/binpack/**"
            - "**/pkg/internal/daemons/**"
            - "**/pkg/internal/slim/**"
            - "!$test"
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: binpack, daemons and slim import no other package of ours
        backoff:
          list-mode: lax
          files:
            - "**/pkg/internal/advice/**"
            - "**/pkg/internal/backoff/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: advice and backoff import only layer 0 and instancetype
        mistakes:
          list-mode: lax
          files: ["**/pkg/internal/mistakes/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/advice
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bounded
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: mistakes imports only the API types, advice, bounded and instancetype
        spend:
          list-mode: lax
          files: ["**/pkg/internal/spend/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/advice
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: spend imports only layer 0, advice, instancetype and pricing
        packing:
          list-mode: lax
          files:
            - "**/pkg/internal/packing/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/lookup
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/binpack
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/daemons
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/spend
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/purchase
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: the planner imports only layers 0 to 2, binpack, daemons and spend
        bill:
          list-mode: lax
          files: ["**/pkg/internal/bill/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/packing
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/slim
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/spend
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: bill imports only layer 0, instancetype, slim, spend and the planner
        buying:
          list-mode: lax
          files:
            - "**/pkg/internal/provisioner/**"
            - "**/pkg/internal/replacement/**"
            - "!$test"
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/packing
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/spend
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/purchase
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: the wrappers of core's purchases import only layer 0, spend and the planner
        nodegroups:
          list-mode: lax
          files: ["**/pkg/internal/nodegroups/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/kubelet
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bounded
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: nodegroups imports only layer 0, kubelet and bounded
        purchase:
          list-mode: lax
          files: ["**/pkg/internal/purchase/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: purchase imports only the API types
        why:
          list-mode: lax
          files: ["**/pkg/internal/why/**", "!$test"]
          allow:
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers
            - github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: why sees the operator only through dryrun
        optimum:
          list-mode: lax
          files: ["**/test/optimum/**", "**/test/workloads/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg
              desc: the solver that measures the planner must not share its mistakes
        layer-5:
          list-mode: lax
          files: ["**/pkg/operator/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/commands
              desc: the operator imports only layers 0 to 4
        subcommands:
          list-mode: lax
          files: ["**/pkg/**", "!**/pkg/commands/**", "!**/pkg/internal/estimate/**", "!**/pkg/internal/why/**", "!$test"]
          deny:
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/published
              desc: the controller never uses the built-in prices
            - pkg: github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/dryrun
              desc: only subcommands work on a copy of the cluster
        options:
          list-mode: lax
          files: ["**/pkg/**", "!**/pkg/operator/**", "!**/pkg/commands/**", "!**/pkg/internal/dryrun/**", "!$test"]
          deny:
            - pkg: sigs.k8s.io/karpenter/pkg/operator/options
              desc: only layers 5 and 6 read options; pass values down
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
