verify: apidiff

.PHONY: apidiff
apidiff: ## Fail if a change under pkg/ breaks a program written against the release (part of verify)
	hack/apidiff.sh
