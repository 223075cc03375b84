# Debian packages that test-join needs.
JOIN_PACKAGES := busybox-static cloud-init containernetworking-plugins debian-archive-keyring debootstrap dpkg-dev iproute2 shellcheck

.PHONY: test-join
test-join: ## Join a real kubelet with real cloud-init, and time it (needs root and test-join-packages; takes FOCUS)
	go run ./hack/program etcd kube-apiserver kube-scheduler kube-controller-manager kubelet kubeadm helm kwok talosctl
	go build -o /dev/null ./cmd/controller
	hack/join-image.sh .cache/join-image
	go test -v -count=1 -tags join -timeout 20m -exec 'unshare --net --mount' ./test/join -ginkgo.seed=$(SEED) \
		-ginkgo.fail-on-empty -ginkgo.focus='$(subst ','\'',$(value FOCUS))'
	go test -count=1 -tags join ./test/join/talosctl -ginkgo.seed=$(SEED)
	cd test/join/talos && go test -count=1 ./...

.PHONY: test-join-packages
test-join-packages: ## Install the Debian packages that test-join needs
	dpkg -s $(JOIN_PACKAGES) >/dev/null 2>&1 || { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(JOIN_PACKAGES); }
