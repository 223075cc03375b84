//go:build join

package join

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The images that a class lists", func() {
	const (
		stalled = "registry.invalid/" + stalledRepository + ":1"
		missing = "registry.invalid/" + missingRepository + ":1"
		pulls   = "journalctl -u karpenter-pull -o cat"
	)
	// The length of this one needs both bytes of each field in the request.
	long := "registry.invalid/" + strings.Repeat("a", 200) + ":" + strings.Repeat("b", 100)

	DescribeTable("reach a real node through the class's mirror, and a stalled or missing one holds nothing up", func(mode string) {
		s := startSite(cluster.BedOptions{Set: []string{"bootstrap." + mode + ".enabled=true", "settings.cloudControllerManager=false"}})
		fields := fmt.Sprintf("  host: {prePullImages: [%s, %s, 'app:1', %s], registryMirrors: ["+
			"{registry: registry.invalid, endpoints: [%q]}, {registry: docker.io, endpoints: ['%[4]s/v2/hub']}]}\n",
			stalled, missing, long, internetURL)
		if mode == "uks" {
			fields += fmt.Sprintf("  bootstrap: {uks: {clusterID: %s}}\n", s.addUKS(false))
		} else {
			s.kubeadmInit()
			fields += fmt.Sprintf("  bootstrap: {kubeadm: {}}\n  storage: {template: %s}\n", simulator.UbuntuTemplate)
		}
		server := s.launch(fields)
		m := boot(server, debianWithContainerd, s.completeImage())
		Expect(m.awaitJoin()).To(HaveSuffix("join finished\n"))

		Eventually(m.shell).WithArguments("ctr -n k8s.io images check -q").Should(And(
			ContainSubstring("docker.io/library/app:1\n"), ContainSubstring(long+"\n")))
		Expect(s.internet.requests()).To(ContainElements(
			gateway+"/v2/hub/library/app/manifests/1", gateway+"/v2/"+stalledRepository+"/manifests/1"))
		Eventually(m.shell).WithArguments(pulls).Should(ContainSubstring("could not pull " + missing + ": grpc-message: failed to pull"))
		Eventually(s.node).WithArguments(server.Hostname).Should(HaveField("Name", server.Hostname))
		Expect(m.shell("systemctl is-active karpenter-pull")).To(Equal("active\n"))
	}, Entry("kubeadm", "kubeadm"), Entry("uks", "uks"))

	DescribeTable("are pulled once the agent starts its containerd, on an image with no curl behind a proxy", func(name string) {
		startInternet()
		node := &bootstrap.Node{Hostname: "node", Kubelet: kubelet.Resolve(v1alpha1.Kubelet{}, 2, 4096), Host: v1alpha1.Host{
			Proxy: &v1alpha1.Proxy{URL: internetURL}, PrePullImages: []v1alpha1.ImageReference{stalled, "registry.invalid/app:1"},
		}}
		const socket = "/run/k3s/containerd/containerd.sock"
		files := installedAgent(name, "ExecStart=sh -c 'until test -e /run/go; do sleep 0.1; done; exec containerd --address "+socket+"'")
		const userData = "#!/bin/sh\nsystemctl disable --now containerd\ndpkg --remove curl\n"
		m := boot(serverFor(node, agentFor(name), userData), debianWithContainerd, files)
		Expect(m.awaitJoin()).To(HaveSuffix("join finished\n"))

		m.shell("touch /run/go")
		Eventually(m.shell).WithArguments(pulls).Should(And(
			ContainSubstring("installing curl"), ContainSubstring("karpenter: pulled registry.invalid/app:1")))
		Expect(m.shell("ctr --address " + socket + " -n k8s.io images check -q")).To(ContainSubstring("registry.invalid/app:1\n"))
	}, Entry("k3s", "k3s"), Entry("rke2", "rke2"))
})
