# Variables given on make's command line reach hack/release.sh through the environment.

.PHONY: image
image: ## Build and push the image for amd64 and arm64 (IMAGE=registry/path, VERSION=1.2.3)
	@hack/release.sh image

.PHONY: binaries
binaries: ## Write the kubectl plugin for Linux and macOS to dist/, with checksums (PLATFORMS=darwin/arm64 narrows it)
	hack/release.sh binaries

.PHONY: push-charts
push-charts: package ## Push both charts (CHARTS=oci://registry/path)
	hack/release.sh push-charts

.PHONY: test-image
test-image: ## Push the image and charts to a loopback registry, pull them, and launch a node
	go test -tags image -count=1 -timeout=60m ./test/image -ginkgo.seed=$(SEED)
