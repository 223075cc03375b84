//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Caps on spend", Ordered, startFirst, func() {
	// Two such servers cost 0.0357 an hour.
	const (
		plan    = "STARTER-2xCPU-4GB"
		onePlan = "{key: node.kubernetes.io/instance-type, operator: In, values: [" + plan + "]}"
	)
	var r *rig
	setCap := func(name, text string) {
		r.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationMaxHourlyCost, text))
	}
	claimsMade := func() (float64, error) {
		metrics, err := r.Controller.Metrics(r.ctx)
		return metrics.Sum("karpenter_nodeclaims_created_total", nil), err
	}
	ready := func(name string) int {
		return lo.CountBy(r.claims(name), func(claim karpv1.NodeClaim) bool {
			return claim.DeletionTimestamp.IsZero() && claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
		})
	}
	replaced := []string{"drift", "interruption", "dearer"}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: lo.Assign(rigAlone(), map[string]string{"MAX_HOURLY_COST": "0.33"}), Set: []string{"settings.featureGates.staticCapacity=true"}})
	})

	It("buy what fits and let the rest wait, with no NodeClaim at the cap, also after a restart", func() {
		for _, name := range replaced {
			r.apply(nodeClass(name), pool{name: name, requirements: onePlan, disruption: rigKeep}.manifest())
			setCap(name, "0.04")
			r.apply(workload{name: name, replicas: 4, selector: inPool(name), apart: true}.manifest())
		}
		r.apply(pool{name: "static", requirements: onePlan, spec: "replicas: 3"}.manifest())
		setCap("static", "0.04")
		r.apply(nodeClass("static"))
		r.startPacked(pool{name: "cheaper"}, fewestNodes)
		r.awaitLarge("cheaper")
		for _, name := range replaced {
			r.awaitNodes(name, 2)
		}
		Eventually(ready).WithArguments("static").Should(Equal(2))
		// The pools cost 0.297 by now, so the cluster's cap leaves room for one more.
		r.scenario(pool{name: "uncapped", class: "interruption", requirements: onePlan}, workload{replicas: 3})
		r.awaitNodes("uncapped", 1)
		r.awaitEvent("SpendCapReached", "^drift-.*: NodePool drift has a spend cap of 0.04 EUR an hour")
		r.awaitEvent("SpendCapReached", "^uncapped-.*: the cluster has a spend cap of 0.33 EUR an hour")
		r.awaitEvent("SpendCapReached", "^static: NodePool static")

		r.restart()
		for _, labels := range [][]string{{"nodepool", "drift"}, {"nodepool", "static"}, {"scope", "cluster"}} {
			Eventually(r.metric("spend_cap_reached", labels...)).Should(Equal(1.0), labels[1])
		}
		Consistently(claimsMade, 5*time.Second).Should(BeZero())
		Expect(r.creations()).To(HaveLen(10))
		Expect(r.metric("spend_cap", "scope", "cluster")()).To(Equal(0.33))
		Expect(r.metric("launch_failures_total")()).To(BeZero())
	})

	It("let a pool over its cap be replaced and get cheaper while pods wait, and grow once there is room", func() {
		old := lo.SliceToMap(replaced, func(name string) (string, []rigNode) { return name, r.awaitNodes(name, 2) })
		for name, text := range map[string]string{"drift": "0", "interruption": "0,50", "dearer": "0.01", "static": "0.01", "cheaper": "0.01"} {
			setCap(name, text)
		}
		// Karpenter does not replace a node whose pod it expects to put on a booting node, and it places pods by age and
		// then UID. So the last pod's node goes second, and its replacement is bought while the first one boots.
		last := slices.MaxFunc(r.running("drift"), func(a, b corev1.Pod) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
		})
		r.patch(&last, fmt.Sprintf(`{"metadata":{"annotations":{%q:"true"}}}`, karpv1.DoNotDisruptAnnotationKey))
		// A restart makes Karpenter forget these replacements, and the waiting pods then take the new nodes.
		r.holdBack(func(s simulator.Server) bool { return poolOf(s) == "drift" })
		r.apply(nodeClass("drift", "timeZone: Europe/Helsinki"))
		Eventually(r.plans).WithArguments("drift").Should(ConsistOf(plan, plan, plan))
		r.patch(&last, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, karpv1.DoNotDisruptAnnotationKey))
		Eventually(r.plans).WithArguments("drift").Should(ConsistOf(plan, plan, plan, plan))
		r.restart()
		r.letJoin()

		r.apply(workload{name: "waiting", replicas: 2, selector: inPool("cheaper"), resources: "requests: {cpu: 20}"}.manifest(),
			nodeClass("static", "timeZone: Europe/Helsinki"), nodeClass("dearer", "storage: {template: "+simulator.UbuntuTemplate+", size: 200}"))
		r.scale("cheaper", 2)
		Expect(r.sim.StopServer(old["interruption"][0].server.UUID)).To(Succeed())

		r.awaitEvent("SpendCapUnreadable", `^interruption: .* is "0,50", which cannot be read`)
		r.awaitEvent("DisruptionBlocked", "dearer-.*: The node's replacement has to wait, as NodePool dearer has a spend cap")
		for name, servers := range map[string]int{"drift": 4, "static": 4, "interruption": 3} {
			Eventually(r.bought).WithArguments(name).Should(HaveLen(servers), name)
			Eventually(r.plans).WithArguments(name).Should(HaveLen(2), name)
			Eventually(ready).WithArguments(name).Should(Equal(2), name)
		}
		Eventually(r.plans).WithArguments("cheaper").Should(ConsistOf(smallPlan))
		// The saving is room under the cluster's cap.
		r.awaitNodes("uncapped", 3)
		Expect(lo.CountValuesBy(r.sim.Launched(), poolOf)).To(Equal(map[string]int{"drift": 4, "static": 4, "interruption": 3, "dearer": 2, "cheaper": 2, "uncapped": 3}))
		Expect(lo.EveryBy(old["dearer"], r.live)).To(BeTrue())
		Expect(linesWith(r.output(), "failed terminating nodes")).To(BeEmpty())
	})
})
