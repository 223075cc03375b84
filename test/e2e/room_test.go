//go:build e2e

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// agent is a DaemonSet whose pods are labelled app=agent. spec holds more fields of the pod's spec.
func agent(resources, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, `+
		`template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: pause, resources: {%s}}], `+
		`%s}}}}`, resources, spec)
}

var _ = Describe("A DaemonSet", func() {
	It("gets room on a full fleet when it is added and when it grows, with no node replaced", long, func() {
		r := startTightRig()
		r.apply(workload{name: "web", replicas: 21, resources: "requests: {cpu: 500m}"}.manifest(),
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, "+
				"spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}")
		r.awaitWaiting("web", 21)
		r.apply(tightClass("default"), pool{name: "default", requirements: onlyPlans(smallPlan),
			disruption: `consolidateAfter: 0s, budgets: [{nodes: "1"}]`}.manifest())
		first := r.awaitRunning("web", 21)
		full := rigNames(r.claims("default"))
		Expect(full).To(HaveLen(3))

		everywhere := func(cpu string) func() int {
			return func() int {
				Expect(len(r.running("web"))).To(BeNumerically(">=", 20))
				return lo.CountBy(r.running("agent"), func(pod corev1.Pod) bool {
					return pod.Spec.Containers[0].Resources.Requests.Cpu().String() == cpu
				})
			}
		}
		r.apply(agent("requests: {cpu: 600m}", "nodeSelector: {"+inPool("default")+"}"))
		Eventually(everywhere("600m")).WithTimeout(3 * time.Minute).Should(Equal(4))
		Expect(lo.Without(rigNames(first), rigNames(r.awaitRunning("web", 21))...)).To(HaveLen(3), "evicted pods")

		r.apply(agent("requests: {cpu: 1200m}", "nodeSelector: {"+inPool("default")+"}"))
		Eventually(everywhere("1200m")).WithTimeout(5 * time.Minute).Should(Equal(5))
		r.awaitRunning("web", 21)
		Expect(r.bought("default")).To(HaveLen(5))
		Expect(rigNames(r.claims("default"))).To(ContainElements(full))
		for _, claim := range r.claims("default") {
			Eventually(r.node).WithArguments(claim.Status.NodeName).Should(HaveField("Spec.Unschedulable", BeFalse()))
		}
	})

	It("with a term for each NodePool is counted in both", func() {
		r := startTightRig()
		term := func(name string) string {
			return "{matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [" + name + "]}]}"
		}
		r.apply(agent("requests: {cpu: 600m}", "priorityClassName: system-node-critical, affinity: {nodeAffinity: "+
			"{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: ["+term("batch")+", "+term("default")+"]}}}"))
		r.apply(tightClass("default"), pool{name: "default", spec: "weight: 10"}.manifest(),
			pool{name: "batch", class: "default"}.manifest())
		r.awaitPools("default", "batch")
		r.apply(workload{name: "job", replicas: 1, selector: inPool("batch"), resources: "requests: {cpu: 1600m}"}.manifest())
		r.awaitRunning("job", 1)
		r.awaitRunning("agent", 1)
		Expect(r.creations()).To(HaveLen(1))
	})
})
