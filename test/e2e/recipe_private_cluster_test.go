//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Recipe: private-cluster", long, func() {
	It("launches a node that has no public address and is told to pull through the mirror", func() {
		// This cluster's node groups are not private, so only the class keeps the public interface off.
		r := startUKSRecipe("private-cluster", "fi-hel1")
		r.sim.SetQuota(simulator.QuotaPublicIPv4, 0)
		r.applyFiles("pool.yaml", "workload.yaml")

		node := r.awaitNode("private-cluster")
		Expect(node.server.Interfaces).To(HaveExactElements(HaveField("Network", r.managed.Network), HaveField("Type", simulator.NetworkUtility)))
		for registry, project := range map[string]string{"registry.k8s.io": "k8s", "docker.io": "docker", "quay.io": "quay", "ghcr.io": "ghcr"} {
			Expect(node.server.UserData).To(MatchRegexp(`/etc/containerd/certs.d/%s/hosts.toml.*\n\[host."https://mirror.example.com/v2/%s"\]`, registry, project))
		}
		Expect(node.server.UserData).To(MatchRegexp(`(?m)^configure_containerd .*mirror.example.com/k8s/pause:`))
	})
})
