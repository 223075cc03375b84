.PHONY: soak
soak: ## Run 1,000 launches under random faults and kills (SEED=n gives another series)
	go test -count=1 -timeout=0 -tags e2e,soak ./test/e2e -v -ginkgo.seed=$(SEED) -ginkgo.v -ginkgo.silence-skips -ginkgo.focus='^End to end Soak ' -ginkgo.fail-on-empty

.PHONY: mutants
mutants: ## Break the disk, launch, ownership and Lease guarantees in turn, and fail unless e2e notices
	hack/mutants.sh
