//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Recipe: web", long, func() {
	It("takes nodes out of the load balancer before their servers stop, and keeps two pods running", func() {
		r := startUKSRecipe("web", "fi-hel1")
		r.apply(workload{name: "other", replicas: 1}.manifest())
		r.applyFiles("pool.yaml", "workload.yaml")
		nodes := r.awaitNodes("web", 3)
		Expect(lo.UniqBy(r.running("web"), func(pod corev1.Pod) string { return pod.Spec.NodeName })).To(HaveLen(3))
		for _, node := range nodes {
			Expect(node.claim.Spec.ExpireAfter.Duration).To(BeNil())
			// The cloud controller manager does not look at a Node again for a label that is added after it registers.
			Expect(node.server.UserData).To(ContainSubstring("karpenter.sh/nodepool=web"))
			Expect(r.node(node.name()).Labels).NotTo(HaveKey(corev1.LabelNodeExcludeBalancers))
		}
		Expect(r.checkReport()).To(MatchRegexp(`(?m)^ok +load balancers +web/web: the members are in one zone *$`))

		// KWOK runs no hooks, so each pod is told to take a third of its preStop sleep to stop.
		var delay time.Duration
		for _, app := range []string{"web", "drain-delay"} {
			var sleep time.Duration
			for _, pod := range r.awaitRunning(app, 3) {
				Expect(pod.Spec.Containers[0].Lifecycle).To(HaveField("PreStop.Sleep.Seconds", BeNumerically("<", *pod.Spec.TerminationGracePeriodSeconds)))
				sleep = time.Duration(pod.Spec.Containers[0].Lifecycle.PreStop.Sleep.Seconds) * time.Second / 3
				r.patch(&pod, fmt.Sprintf(`{"metadata":{"annotations":{"pod-delete.stage.kwok.x-k8s.io/delay":%q}}}`, sleep))
			}
			delay += sleep
		}

		Expect(r.pods()).To(ConsistOf(HaveField("Spec.NodeName", BeEmpty())), "another workload's pod")
		Expect(r.bought("web")).To(HaveLen(3))

		By("deleting two nodes while no replacement can join")
		r.Nodes.BlockJoining(true)
		leaving, start := nodes[:2], time.Now()
		for _, node := range leaving {
			r.remove(new(node.claim))
		}
		stopped := func() int {
			Expect(len(r.running("web"))).To(BeNumerically(">=", 2), "running pods")
			return lo.CountBy(leaving, func(node rigNode) bool {
				server, _ := r.sim.Server(node.server.UUID)
				return server.State != simulator.StateStarted
			})
		}
		for _, node := range leaving {
			Eventually(func() map[string]string { return r.node(node.name()).Labels }).Should(HaveKey(corev1.LabelNodeExcludeBalancers))
		}
		Expect(stopped()).To(BeZero())
		Eventually(stopped).Should(Equal(1))
		Expect(time.Since(start)).To(BeNumerically(">=", delay))

		By("moving the second pod once the first runs again")
		r.Nodes.BlockJoining(false)
		Eventually(func() int {
			pods := r.running("web")
			Expect(len(pods)).To(BeNumerically(">=", 2), "running pods")
			return lo.CountBy(pods, func(pod corev1.Pod) bool {
				return !slices.ContainsFunc(leaving, func(node rigNode) bool { return node.name() == pod.Spec.NodeName })
			})
		}).Should(Equal(3), "pods on nodes that stay")
	})
})
