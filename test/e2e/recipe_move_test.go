//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// moveRecipe declares the recipe's spec inside the container of the demo's cluster, to save starting another. It needs
// that cluster as the demo leaves it, and puts it back that way.
func moveRecipe(demo func() *bed) {
	Describe("Recipe: moving from node groups", func() {
		It("moves a group's pods to the imported pool and back, and leaves no server behind", func() {
			const groupNodes = "workload=data,!karpenter.sh/nodepool"
			r := &rig{bed: demo(), sim: demo().Simulator}
			controller := func(args ...string) string {
				GinkgoHelper()
				stdout, stderr, err := r.Controller.Exec(r.ctx, args...)
				Expect(err).NotTo(HaveOccurred(), "%s%s", stdout, stderr)
				return stdout
			}
			serverStates := func() map[string]string {
				return lo.SliceToMap(r.sim.Servers(), func(s simulator.Server) (string, string) { return s.UUID, s.State })
			}
			groupServers, earlier := serverStates(), len(r.sim.Launched())

			By("pricing the move")
			pools := filepath.Join(GinkgoT().TempDir(), "pools.yaml")
			Expect(controller("estimate")).To(ContainSubstring("payments"))
			Expect(os.WriteFile(pools, []byte(controller("import")), 0o600)).To(Succeed())
			Expect(controller("estimate", "-f", pools)).To(MatchRegexp(`(?m)^data +`))
			controller("check", "-f", pools)

			By("moving there")
			r.kubectl("create", "-f", pools)
			r.awaitPools("general", "data")
			Consistently(r.sim.Launched, "3s").Should(HaveLen(earlier))
			outages := r.watchOutages()
			r.kubectl("annotate", "node", "-l", groupNodes, "karpenter.k8s.upcloud/evacuate=true")
			Eventually(func() int { return strings.Count(r.says("check"), "/node-groups/data/") }).Should(Equal(2))
			moved := r.awaitRunning("cache", 2)
			for _, pod := range moved {
				Expect(r.node(pod.Spec.NodeName).Labels).To(And(HaveKeyWithValue(karpv1.NodePoolLabelKey, "data"), HaveKeyWithValue("workload", "data")))
			}
			Expect(outages()).To(BeEmpty())
			marked := strings.Fields(lo.Must(r.Kubectl(r.ctx, "get", "nodes", "-l", groupNodes, "-o", "name")))
			cordoned := strings.Fields(lo.Must(r.Kubectl(r.ctx, "get", "nodes", "--field-selector=spec.unschedulable=true", "-o", "name")))
			Expect(cordoned).To(And(HaveLen(2), ConsistOf(marked)), "neither the other group's nodes nor the new ones are cordoned")
			node := moved[0].Spec.NodeName
			Expect(controller("plans", "--nodepool", "data")).To(ContainSubstring("CLOUDNATIVE-"))
			Expect(controller("cost")).To(ContainSubstring(node))
			Expect(controller("why", "node/"+node)).To(ContainSubstring(node))

			By("moving back")
			bought := r.sim.Launched()[earlier:]
			r.kubectl("annotate", "node", "-l", groupNodes, "karpenter.k8s.upcloud/evacuate-")
			r.kubectl("delete", "-f", pools, "--timeout=2m")
			Expect(serverStates()).To(Equal(groupServers))
			for _, server := range bought {
				Expect(r.exists(server.Disks[0].UUID)).To(BeFalse(), "the root disk of %s is left", server.Hostname)
			}
			for _, pod := range r.awaitRunning("cache", 2) {
				Expect(r.node(pod.Spec.NodeName).Labels).NotTo(HaveKey(karpv1.NodePoolLabelKey))
			}
		})
	})
}
