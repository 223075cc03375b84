.PHONY: test-upgrade
test-upgrade: ## Upgrade a cluster from the latest release, or FROM=commit, and roll it back (needs git history)
	UPGRADE_FROM='$(FROM)' go test -count=1 -timeout=30m -tags e2e,upgrade ./test/e2e -v -ginkgo.seed=$(SEED) -ginkgo.v -ginkgo.silence-skips -ginkgo.focus='^End to end Upgrade and rollback ' -ginkgo.fail-on-empty

.PHONY: snapshot
snapshot: ## Write the snapshot in test/compat from the latest release (needs git history)
	go test -count=1 -timeout=30m -tags e2e,snapshot ./test/e2e -v -ginkgo.seed=$(SEED) -ginkgo.v -ginkgo.silence-skips -ginkgo.focus='^End to end Snapshot ' -ginkgo.fail-on-empty
