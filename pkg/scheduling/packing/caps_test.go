package packing_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Under a cap on spend", func() {
	// Two of these fill a STARTER-4xCPU-8GB, at 0.0298 an hour. One needs a STARTER-2xCPU-4GB, at 0.0179.
	const half = "cpu: 1500m, memory: 2Gi"
	var w *world
	BeforeEach(func() { w = newWorld(Default, GinkgoT(), simulator.Config{}) })

	setCap := func(name, text string) {
		nodePool := &karpv1.NodePool{}
		Expect(w.Kube.Get(w.ctx, client.ObjectKey{Name: name}, nodePool)).To(Succeed())
		nodePool.Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: text}
		Expect(w.Kube.Update(w.ctx, nodePool)).To(Succeed())
	}
	capped := func(p pool, text string) {
		w.add(p)
		setCap(lo.CoalesceOrEmpty(p.name, "default"), text)
	}
	// placed counts the pods on new nodes by NodePool and app.
	placed := func(plan packing.Plan) map[string]int {
		return lo.CountValues(lo.FlatMap(plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) []string {
			return lo.Map(claim.Pods, func(pod *corev1.Pod, _ int) string { return claim.NodePoolName + "/" + pod.Labels["app"] })
		}))
	}
	// waiting counts the pods that are left out by the NodePool whose cap is to blame.
	waiting := func(plan packing.Plan) map[string]int {
		return lo.CountValuesBy(lo.Values(plan.Chosen.PodErrors), func(err error) string {
			if refusal, ok := errors.AsType[*spend.CapError](err); ok {
				return lo.CoalesceOrEmpty(refusal.Budget.Pool, "cluster")
			}
			return "no cap"
		})
	}
	type counts = map[string]int

	It("a fleet that fits is the same as without one", func() {
		capped(pool{}, "0.09")
		plan := w.plan(w.pods("a", 6, half, ""))
		Expect(plans(plan.Chosen)).To(Equal(counts{"STARTER-4xCPU-8GB": 3}))
		Expect(waiting(plan)).To(BeEmpty())
	})

	DescribeTable("the part that fits is bought", func(p pool, timeout time.Duration) {
		capped(p, "0.08")
		w.Timeout = timeout
		plan := w.plan(w.pods("a", 40, half, ""))
		Expect(plan.Changed).To(BeTrue())
		Expect(plan.Chosen.Price).To(BeNumerically("<=", 0.08))
		Expect(placed(plan)).To(Equal(counts{"default/a": 5}))
		Expect(waiting(plan)).To(Equal(counts{"default": 35}))
	},
		Entry("when packing for price", pool{}, time.Minute),
		Entry("in FewestNodes", pool{class: "packing: {mode: FewestNodes}"}, time.Minute),
		Entry("when the search for a cheaper fleet times out", pool{}, time.Nanosecond),
		Entry("with minValues", pool{requirements: "{key: node.kubernetes.io/instance-type, operator: Exists, minValues: 20}"}, time.Minute),
	)

	DescribeTable("nothing is bought", func(text string) {
		capped(pool{}, text)
		plan := w.plan(w.pods("a", 3, half, ""), w.pods("impossible", 1, "cpu: 900", ""))
		Expect(plan.Changed).To(BeTrue())
		Expect(nodeCount(plan.Chosen.Results)).To(BeZero())
		Expect(waiting(plan)).To(Equal(counts{"default": 3, "no cap": 1}))
	}, Entry("at 0", "0"), Entry("if only plans that are too small fit", "0.01"), Entry("if the cap cannot be read", "a lot"))

	It("FewestNodes buys for as many pods as packing for price", func() {
		capped(pool{class: "packing: {mode: FewestNodes}"}, "0.24")
		Expect(placed(w.plan(w.pods("a", 40, half, "")))).To(Equal(counts{"default/a": 16}))
	})

	It("FewestNodes then keeps to its limits, whichever plans its NodeClaims fall back on", func() {
		capped(pool{class: "packing: {mode: FewestNodes}", spec: "limits: {cpu: 64}"}, "0.24")
		plan := w.plan(w.pods("a", 40, half, ""))
		Expect(placed(plan)).To(Equal(counts{"default/a": 16}))
		Expect(lo.SumBy(plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim) int64 {
			return lo.Max(lo.Map(claim.InstanceTypeOptions, func(each *cloudprovider.InstanceType, _ int) int64 { return each.Capacity.Cpu().Value() }))
		})).To(BeNumerically("<=", 64))
	})

	It("a pod that is too dear keeps no others waiting", func() {
		capped(pool{class: "storage: {maxSize: 2000}"}, "0.06")
		plan := w.plan(w.pods("large", 1, "cpu: 30", ""), w.pods("disk", 2, "cpu: 10m, ephemeral-storage: 1500Gi", "priority: 9"), w.pods("a", 4, half, ""))
		Expect(placed(plan)).To(Equal(counts{"default/a": 4}))
		Expect(waiting(plan)).To(Equal(counts{"default": 3}))
	})

	It("pods of higher priority come first", func() {
		capped(pool{}, "0.03")
		Expect(placed(w.plan(w.pods("cheap", 30, "cpu: 500m, memory: 1Gi", ""), w.pods("urgent", 1, "cpu: 3500m", "priority: 9")))).To(Equal(counts{"default/urgent": 1}))
	})

	It("the rest goes to a NodePool that has room", func() {
		capped(pool{name: "first", spec: "weight: 10"}, "0.06")
		w.add(pool{name: "second"})
		plan := w.plan(w.pods("a", 10, half, ""), w.pods("own", 2, half, "nodeSelector: {karpenter.sh/nodepool: second}"))
		Expect(placed(plan)).To(HaveKeyWithValue("first/a", 4))
		Expect(placed(plan)).To(And(HaveKeyWithValue("second/a", 6), HaveKeyWithValue("second/own", 2)))
		Expect(waiting(plan)).To(BeEmpty())
	})

	It("the cluster's cap counts running servers, and holds for all NodePools", func() {
		w.add(pool{name: "first"})
		w.add(pool{name: "second"})
		in := func(name string) []*corev1.Pod {
			return w.pods(name, 2, half, "nodeSelector: {karpenter.sh/nodepool: "+name+"}")
		}
		running := in("first")
		w.launch("running", w.plan(running).Chosen.NewNodeClaims[0])
		w.ClusterCap = spend.ClusterCap("0.05")
		plan := w.plan(running, in("second"))
		Expect(placed(plan)).To(Equal(counts{"second/second": 1}))
		Expect(waiting(plan)).To(Equal(counts{"cluster": 1}))
	})

	It("the part that is bought keeps a spread over zones", func() {
		capped(pool{class: "zones: [fi-hel1, fi-hel2]"}, "0.06")
		plan := w.plan(w.pods("a", 20, half, "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, "+
			"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: a}}}]"))
		Expect(lo.Map(plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) string {
			return fmt.Sprint(claim.Requirements.Get(corev1.LabelTopologyZone).Values(), len(claim.Pods))
		})).To(ConsistOf("[fi-hel1] 2", "[fi-hel2] 2"))
	})

	DescribeTable("nodes that were bought one by one, and expire together, are all replaced", func(p pool, nodeLimit, nodes, each int, requests string) {
		w.add(p)
		w.NodeLimit = nodeLimit
		var pods []*corev1.Pod
		for i := range nodes {
			name := fmt.Sprint("old-", i)
			own := w.pods(name, each, requests, "")
			planned := w.core(own)
			Expect(nodeCount(planned)).To(Equal(1))
			w.launch(name, planned.NewNodeClaims[0])
			w.Cluster.DeleteNodeClaim(name)
			old := &karpv1.NodeClaim{}
			Expect(w.Kube.Get(w.ctx, client.ObjectKey{Name: name}, old)).To(Succeed())
			old.Finalizers = []string{karpv1.TerminationFinalizer}
			Expect(w.Kube.Update(w.ctx, old)).To(Succeed())
			Expect(w.Kube.Delete(w.ctx, old)).To(Succeed())
			pods = append(pods, own...)
		}
		setCap("default", "0")
		Expect(lo.Sum(lo.Values(placed(w.plan(pods))))).To(Equal(len(pods)))
	},
		Entry("when packing for price", pool{}, 0, 10, 30, "cpu: 100m, memory: 128Mi"),
		Entry("when that takes the reserve of the limit on nodes", pool{}, 16, 8, 2, half),
		Entry("when that takes the reserve of the NodePool's limits", pool{spec: "limits: {cpu: 32}"}, 0, 8, 2, half),
		Entry("in FewestNodes", pool{class: "packing: {mode: FewestNodes}"}, 0, 5, 7, "cpu: 500m, memory: 700Mi"),
	)

	DescribeTable("a replacement is bought for its predecessor's pods alone", func(deleted bool) {
		w.add(pool{})
		own := w.pods("own", 2, half, "")
		w.launch("old", w.plan(own).Chosen.NewNodeClaims[0])
		old := &karpv1.NodeClaim{}
		Expect(w.Kube.Get(w.ctx, client.ObjectKey{Name: "old"}, old)).To(Succeed())
		old.Finalizers, old.Status.NodeName = []string{karpv1.TerminationFinalizer}, "old"
		old.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
		Expect(w.Kube.Update(w.ctx, old)).To(Succeed())
		w.create(decode[corev1.Node](w.g, `metadata: {name: old}, status: {conditions: [{type: Ready, status: "True"}]}`))
		w.Cluster.DeleteNodeClaim("old")
		setCap("default", "0")
		request := packing.Request{Replaces: []string{"old"}}
		own[0].Spec.NodeName, own[1].Spec.NodeName = "old", "old"
		if deleted {
			Expect(w.Kube.Delete(w.ctx, old)).To(Succeed())
			request.Replaces, own[1].Spec.NodeName, own[1].CreationTimestamp = nil, "", metav1.Now()
		}
		request.Pods = slices.Concat(own, w.pods("waiting", 10, "cpu: 100m", "priority: 9"), w.pods("more", 4, half, ""))
		plan := w.ask(request)
		Expect(placed(plan)).To(Equal(counts{"default/own": 2}))
		Expect(plans(plan.Chosen)).To(Equal(counts{"STARTER-4xCPU-8GB": 1}))
		Expect(plan.Chosen.NewNodeClaims[0].Annotations).To(HaveKeyWithValue(spend.AnnotationReplaces, `{"old":0}`))
	}, Entry("before it goes", false), Entry("after it was deleted", true))
})
