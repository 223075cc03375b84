//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

var _ = Describe("Learned capacity", long, func() {
	It("buys one server too small when k3s user data reserves CPU", func() {
		b := startBed(cluster.BedOptions{Set: []string{"bootstrap.k3s.enabled=true"}, Env: map[string]string{"DISABLE_LEADER_ELECTION": "true"}})
		version, err := b.Clientset.Discovery().ServerVersion()
		Expect(err).NotTo(HaveOccurred())
		release, _, _ := strings.Cut(version.GitVersion, "-")
		b.apply(
			"{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {ports: [{port: 53}]}}",
			nodeClass("k3s", fmt.Sprintf(`bootstrap: {k3s: {serverURL: "https://172.16.0.2:6443", version: %s+k3s1}}`, release),
				fmt.Sprintf("userData: %q", "#!/bin/sh\necho 'kubelet-arg: [system-reserved=cpu=250m]' >/etc/rancher/k3s/config.yaml\n")),
			pool{name: "k3s"}.manifest(), workload{name: "web", replicas: 1, resources: "requests: {cpu: 1800m}"}.manifest(),
		)
		b.awaitRunning("web", 1)
		Eventually(b.claims).WithArguments("k3s").Should(HaveLen(1))
		Consistently(b.Simulator.Launched, "20s").Should(HaveExactElements(HaveField("Cores", 2), HaveField("Cores", BeNumerically(">", 2))))
	})
})
