//go:build e2e

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/hack/demo/rehearsal"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Recipe: CI runners", long, func() {
	It("grows a disk for a job, reuses the paid node, keeps to the cap and lets a running job finish", func() {
		const (
			name, app = "ci-runners", "ci-build"
			folder    = "examples/recipes/ci-runners/"
			hourlyCap = 0.50
		)
		r := startRig(cluster.BedOptions{Set: rehearsal.ChartValues(), Env: rigAlone()})
		Expect(rehearsal.Prepare(r.ctx, r.Bed)).To(Succeed())
		kubectl := func(args ...string) {
			GinkgoHelper()
			Expect(r.Kubectl(r.ctx, args...)).Error().NotTo(HaveOccurred())
		}

		By("buying a small plan with a large disk")
		kubectl("apply", "-f", folder)
		r.awaitRunning(app, 1)
		node := ciRunnersAwaitNodes(r, name)[0]
		Expect(node.server.Disks[0].SizeGB).To(BeNumerically(">", 200))
		Expect(node.server.MemoryMiB).To(BeNumerically("<=", 16*1024), "%s was bought for its bundled disk", node.server.Plan)
		Expect(r.node(node.name()).Spec.Taints).To(ContainElement(corev1.Taint{Key: "dedicated", Value: name, Effect: corev1.TaintEffectNoSchedule}))

		By("giving the next job the node that is paid for")
		Eventually(func() map[string]string { return r.node(node.name()).Annotations }).Should(HaveKey(v1alpha1.AnnotationPaidUntil))
		kubectl("-n", name, "delete", "job", "build", "--cascade=foreground", "--timeout=2m")
		Expect(r.node(node.name()).Annotations).To(HaveKeyWithValue(karpv1.DoNotDisruptAnnotationKey, "true"))
		kubectl("apply", "-f", folder+"job.yaml")
		job := r.awaitRunning(app, 1)[0]
		Expect(job.Spec.NodeName).To(Equal(node.name()))

		By("growing only as far as the cap")
		kubectl("-n", name, "patch", "job", "build", "-p", `{"spec":{"parallelism":10}}`)
		r.awaitEvent("SpendCapReached", "^build-.*: NodePool ci-runners has a spend cap")
		Eventually(func() int { return len(r.running(app)) }).Should(BeNumerically(">", 1))
		var bought []string
		for _, n := range ciRunnersAwaitNodes(r, name) {
			bought = append(bought, n.server.UUID, n.server.Disks[0].UUID)
		}
		Expect(lo.SumBy(r.sim.Bill(), func(charge simulator.Charge) float64 {
			return lo.Ternary(lo.Contains(bought, charge.UUID), charge.Cents/float64(charge.Hours)/100, 0)
		})).To(And(BeNumerically(">", 0), BeNumerically("<=", hourlyCap)))
		Expect(len(r.running(app))).To(BeNumerically("<", 10))

		By("draining a node, as expiry does, only after its job has finished")
		Expect(node.claim.Spec.TerminationGracePeriod).To(HaveField("Duration", BeNumerically(">",
			time.Duration(*job.Spec.ActiveDeadlineSeconds+*job.Spec.TerminationGracePeriodSeconds)*time.Second)))
		r.remove(new(node.claim))
		Eventually(func() []corev1.Taint { return r.node(node.name()).Spec.Taints }).Should(ContainElement(HaveField("Key", karpv1.DisruptedTaintKey)))
		Consistently(func() []string { return rigNames(r.running(app)) }, "8s").Should(ContainElement(job.Name))
		Expect(r.Client.Status().Patch(r.ctx, &job, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`)))).To(Succeed())
		Eventually(r.exists).WithArguments(node.server.UUID).Should(BeFalse())
	})
})

// ciRunnersAwaitNodes waits until a pool has NodeClaims and all are initialised. How many it buys is up to the planner.
func ciRunnersAwaitNodes(r *rig, poolName string) []rigNode {
	GinkgoHelper()
	var claims []karpv1.NodeClaim
	Eventually(func() []bool {
		claims = r.claims(poolName)
		return lo.Map(claims, func(claim karpv1.NodeClaim, _ int) bool {
			return claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
		})
	}).Should(HaveEach(BeTrue()), "the NodeClaims of %s are initialised", poolName)
	return lo.Map(claims, func(claim karpv1.NodeClaim, _ int) rigNode { return rigNode{claim: claim, server: r.serverOf(&claim)} })
}
