export GOTOOLCHAIN := go1.27.3

TOOL := go tool -modfile=go.tools.mod
# Each e2e process runs a control plane of its own, and mostly waits.
PROCS ?= 6
# Fixes the order of the specs, and the faults of the storm and the soak.
export SEED ?= 1
# Gomega's own default of a second is too short for a busy machine.
export GOMEGA_DEFAULT_EVENTUALLY_TIMEOUT := 1m

E2E = go tool ginkgo --tags e2e --procs=$(PROCS) --seed=$(SEED) --fail-on-empty
# With FOCUS, a target runs the specs that match, whether or not they are labelled long.
e2e-filter = $(if $(value FOCUS),--focus='$(subst ','\'',$(value FOCUS))',--label-filter='$(1)')

.DEFAULT_GOAL := help

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/controller
	go build -o bin/controller ./cmd/controller

.PHONY: programs
programs: ## Install the control plane that the tests run, which they otherwise do on first use
	go run ./hack/program etcd kube-apiserver kube-scheduler kube-controller-manager kubectl helm kwok

.PHONY: test
test: $(if $(value FOCUS),,test-packages) ## Run the package tests, then the quick e2e specs (FOCUS=regexp runs only the e2e specs that match)
	$(E2E) $(call e2e-filter,!long) ./test/e2e

# The slowest packages mostly wait for an API server, so they start first, and more run at once than a small machine has cores.
.PHONY: test-packages
test-packages: ## Run the package tests alone
	go test -p $(PROCS) ./test/... ./... -ginkgo.seed=$(SEED)

.PHONY: test-long
test-long: ## Run the e2e specs that make test leaves out (SEED=n changes their order and the storm's faults)
	$(E2E) $(call e2e-filter,long) ./test/e2e

.PHONY: lint
lint: ## Check the length of lines, and run golangci-lint and actionlint
	go run ./hack/linelength
	$(TOOL) golangci-lint run ./...
	go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12 .github/workflows/*.yaml

.PHONY: vulncheck
vulncheck: ## Look for known vulnerabilities in the code that the controller calls (needs vuln.go.dev)
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./cmd/...

.PHONY: generate
generate: ## Write the deepcopy code, the CRDs and the CRD chart
	hack/generate.sh

.PHONY: verify
verify: ## Fail if a generated file is out of date
	hack/verify.sh

.PHONY: demo
demo: ## Watch the controller scale a local cluster on a simulated account (KEEP=1 leaves it up)
	@hack/demo/progress.sh "1/3 Compiling the demo, which takes minutes the first time" go build -o bin/demo ./hack/demo
	@hack/demo/progress.sh "2/3 Compiling the controller" go build -buildvcs=false -o .cache/controller ./cmd/controller
	@hack/demo/progress.sh "3/3 Fetching the control plane and compiling KWOK" sh -c 'make --silent programs >/dev/null'
	@exec bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

.PHONY: package
package: ## Write both charts to dist/ (VERSION and IMAGE are stamped into them)
	hack/release.sh package

-include hack/make/*.mk
