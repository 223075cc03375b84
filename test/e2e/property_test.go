//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// longScenarios is how many scenarios make test-long draws for each SEED.
const longScenarios = 12

var _ = Describe("Random workloads", Ordered, ContinueOnFailure, startFirst, func() {
	var r *rig
	BeforeAll(func() { r = startTightRig() })

	for _, seed := range []int64{1, 2, 3} {
		It(fmt.Sprintf("run with Cheapest as with FewestNodes, in scenario %d", seed), func() {
			r.startComparison(seed).expectNoWorse()
		})
	}
})

var _ = Describe("More random workloads", long, func() {
	for i := range int64(longScenarios) {
		seed := 100*envSeed() + i
		It(fmt.Sprintf("run with Cheapest as with FewestNodes, also after drift, in scenario %d", seed), func() {
			c := startTightRig().startComparison(seed)
			c.expectNoWorse()
			// A pool at its limit has no room for a replacement.
			if c.Limits == nil {
				c.replaceNodes()
				c.expectNoWorse()
			}
		})
	}
})

// comparison is one scenario in two NodePools, one for each packing mode. Each pool has a class and a namespace of its name.
type comparison struct {
	*rig
	workloads.Scenario
	cheapest, fewest string
}

func (r *rig) startComparison(seed int64) comparison {
	GinkgoHelper()
	c := comparison{rig: r, Scenario: workloads.Constrained(seed)}
	c.cheapest, c.fewest = fmt.Sprint("cheapest-", seed), fmt.Sprint("fewest-", seed)
	replay := fmt.Sprintf("replay with make test SEED=%d FOCUS='in scenario %d$'", max(seed/100, 1), seed)
	AddReportEntry(replay, c.String(), ReportEntryVisibilityFailureOrVerbose)
	DeferCleanup(func() { AddReportEntry("pods by node", c.placement(), ReportEntryVisibilityFailureOrVerbose) })

	r.Nodes.SetJoinSpread(6*time.Second, seed)
	r.Nodes.SetDriverDelay(2 * time.Second)
	c.start()
	return c
}

func (c comparison) expectNoWorse() {
	GinkgoHelper()
	c.awaitSettled()
	for _, poolName := range []string{c.cheapest, c.fewest} {
		c.expectWithinLimits(poolName)
		Eventually(c.missingDaemonSetPods).WithArguments(poolName).Should(BeEmpty(), "DaemonSet pods that do not run in %s", poolName)
	}
	Eventually(c.lostPods).Should(BeEmpty(), "pods that run with FewestNodes but not with Cheapest")
}

// replaceNodes drifts every node of the pool with Cheapest. The other pool goes on showing which pods can run.
// Karpenter itself keeps a node if its scheduler finds no other place for one of the pods, as can happen with affinity.
func (c comparison) replaceNodes() {
	GinkgoHelper()
	By("replacing the nodes of\n" + c.placement())
	old := rigNames(c.claims(c.cheapest))
	c.patch(c.class(c.cheapest), `{"spec":{"timeZone":"Europe/Helsinki"}}`)
	Eventually(func() []string {
		blocked := strings.Join(c.events("DisruptionBlocked"), "\n")
		return lo.Reject(lo.Intersect(old, rigNames(c.claims(c.cheapest))), func(name string, _ int) bool {
			return strings.Contains(blocked, name+": Not all pods would schedule")
		})
	}).WithTimeout(10 * time.Minute).Should(BeEmpty())
}

// start gives each pool its first pods in one batch, and the late ones before any of its servers has joined.
func (c comparison) start() {
	GinkgoHelper()
	c.apply(fmt.Sprintf("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: 1000}",
		workloads.HighPriorityClass))
	late, first := lo.FilterReject(c.Services, func(service workloads.Service, _ int) bool { return service.Late })
	for _, poolName := range []string{c.cheapest, c.fewest} {
		c.create(poolName, first...)
		for i, pod := range c.DaemonSets {
			Expect(c.Client.Create(c.ctx, pod.Object(poolName, daemonSetName(i)))).To(Succeed())
		}
	}
	c.awaitTried(first)

	c.Nodes.BlockJoining(len(late) > 0)
	defer c.Nodes.BlockJoining(false)
	c.addPool(c.cheapest, "packing: {mode: Cheapest}")
	c.addPool(c.fewest, fewestNodes)
	c.awaitPools(c.cheapest, c.fewest)
	if len(late) > 0 {
		c.awaitRound()
		c.create(c.cheapest, late...)
		c.create(c.fewest, late...)
		c.awaitTried(c.Services)
	}
}

func daemonSetName(i int) string { return fmt.Sprint("daemon-", i) }

func (c comparison) addPool(name, packing string) {
	GinkgoHelper()
	p := pool{name: name, disruption: rigKeep}
	families := strings.Join(c.Catalogue.Families, ", ")
	p.requirements = fmt.Sprintf("{key: %s, operator: In, values: [%s]}", v1alpha1.LabelInstanceFamily, families)
	if c.Limits != nil {
		p.spec = "limits: " + string(lo.Must(json.Marshal(c.Limits)))
	}
	c.apply(tightClass(name, packing, fmt.Sprintf("zones: [%s]", strings.Join(c.Zones, ", "))), p.manifest())
}

// awaitTried waits until kube-scheduler has found no node for any pod of the services, in both pools.
func (c comparison) awaitTried(services []workloads.Service) {
	GinkgoHelper()
	count := lo.SumBy(services, func(service workloads.Service) int { return service.Count })
	Eventually(func() int {
		return lo.CountBy(c.podsIn(c.cheapest, c.fewest), func(pod corev1.Pod) bool { return podutils.FailedToSchedule(&pod) })
	}).Should(Equal(2*count), "waiting pods")
}

// awaitSettled waits until every node is initialized and every bound pod runs. If pods still wait, the controller must also have
// looked at them since, and bought nothing.
func (c comparison) awaitSettled() {
	GinkgoHelper()
	count := 2 * lo.SumBy(c.Services, func(service workloads.Service) int { return service.Count })
	Eventually(func(g Gomega) {
		before := c.placement()
		for _, claim := range slices.Concat(c.claims(c.cheapest), c.claims(c.fewest)) {
			g.Expect(claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)).To(BeTrue(), "%s is initialized", claim.Name)
		}
		pods := lo.Reject(c.podsIn(c.cheapest, c.fewest), func(pod corev1.Pod, _ int) bool { return podutils.IsOwnedByDaemonSet(&pod) })
		g.Expect(rigNames(pods)).To(HaveLen(count), "pods")
		waiting := lo.Filter(pods, func(pod corev1.Pod, _ int) bool { return pod.Status.Phase != corev1.PodRunning })
		for _, pod := range waiting {
			g.Expect(pod.Spec.NodeName+pod.Status.NominatedNodeName).To(BeEmpty(), "%s has a node, but does not run", pod.Name)
		}
		if len(waiting) > 0 {
			c.awaitRound()
		}
		g.Expect(c.placement()).To(Equal(before))
	}).WithTimeout(5 * time.Minute).Should(Succeed())
}

// expectWithinLimits counts each node as it was expected to be. A plan that has not been seen before may turn out to have more memory.
func (c comparison) expectWithinLimits(poolName string) {
	GinkgoHelper()
	claims := c.claims(poolName)
	used := resources.Merge(lo.Map(claims, func(claim karpv1.NodeClaim, _ int) corev1.ResourceList { return claim.Status.Capacity })...)
	used[resources.Node] = *resource.NewQuantity(int64(len(claims)), resource.DecimalSI)
	for name, limit := range c.Limits {
		Expect(limit.Cmp(used[name])).To(BeNumerically(">=", 0), "%s is over its limit of %s", poolName, name)
	}
}

// missingDaemonSetPods counts the nodes on which each DaemonSet does not run.
func (c comparison) missingDaemonSetPods(poolName string) map[string]int {
	nodes, running := len(c.claims(poolName)), c.runningByApp(poolName)
	missing := map[string]int{}
	for i := range c.DaemonSets {
		if name := daemonSetName(i); running[name] < nodes {
			missing[name] = nodes - running[name]
		}
	}
	return missing
}

func (c comparison) runningByApp(poolName string) map[string]int {
	running := lo.Filter(c.podsIn(poolName), func(pod corev1.Pod, _ int) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp.IsZero()
	})
	return lo.CountValuesBy(running, func(pod corev1.Pod) string { return pod.Labels["app"] })
}

// lostPods counts how many fewer pods of each service run with Cheapest. Under a limit that cannot hold every pod the modes may leave
// out different ones, so nothing counts as lost if Cheapest runs more of another service instead.
func (c comparison) lostPods() map[string]int {
	cheapest, fewest := c.runningByApp(c.cheapest), c.runningByApp(c.fewest)
	lost := map[string]int{}
	for _, service := range c.Services {
		switch difference := fewest[service.Name] - cheapest[service.Name]; {
		case difference > 0:
			lost[service.Name] = difference
		case difference < 0 && c.Limits != nil:
			return nil
		}
	}
	return lost
}

// placement describes each NodeClaim with its pods, and the pods that have no node.
func (c comparison) placement() string {
	var lines []string
	for _, poolName := range []string{c.cheapest, c.fewest} {
		byNode := lo.GroupBy(c.podsIn(poolName), func(pod corev1.Pod) string { return pod.Spec.NodeName })
		apps := func(nodeName string) map[string]int {
			return lo.CountValuesBy(byNode[nodeName], func(pod corev1.Pod) string { return pod.Labels["app"] })
		}
		lines = append(lines, fmt.Sprintf("%s waiting: %v", poolName, apps("")))
		delete(byNode, "")
		for _, claim := range c.claims(poolName) {
			plan, zone := claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone]
			lines = append(lines, fmt.Sprintf("%s %s %s: %v", claim.Name, plan, zone, apps(claim.Status.NodeName)))
		}
	}
	return strings.Join(lines, "\n")
}
