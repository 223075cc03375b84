//go:build e2e

package e2e

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Documented scheduling", Ordered, ContinueOnFailure, long, func() {
	const (
		oneGPU       = "limits: {nvidia.com/gpu: 1}"
		l4, spotL4   = "GPU-8xCPU-64GB-1xL4", "GPU-SPOT-8xCPU-64GB-1xL4"
		h100         = "GPU-12xCPU-240GB-1xH100"
		spotH100     = "GPU-SPOT-12xCPU-240GB-1xH100"
		startupTaint = "example.com/starting"
	)
	var r *rig
	zones := []string{"fi-hel1", "fi-hel2", "se-sto1"}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"bootstrap.kubeadm.enabled=true"}})
		// The examples expect what a kubeadm cluster on private networks has.
		for _, zone := range zones {
			r.sim.AddNetwork(simulator.Network{Name: "kubernetes", Zone: zone})
		}
		r.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, `+
			`data: {kubeconfig: "{apiVersion: v1, kind: Config, clusters: [{name: '', cluster: {server: 'https://172.16.0.2:6443'}}]}"}}`,
			"{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {ports: [{port: 53}]}}")
		r.holdBack(func(s simulator.Server) bool { return poolOf(s) == "zonal-spread" && s.Zone != zones[0] })
		r.sim.SetSoldOut(spotH100, "", true)

		r.apply(nodeClass("default", "zones: [fi-hel2]"), daemonSet("daemons", "1"),
			pool{name: "spike", class: "default", requirements: onlyPlans("STARTER-2xCPU-4GB")}.manifest())
		r.applyExamples("weighted-pools", "gpu", "headroom", "zonal-spread")
		r.awaitPools("base", "overflow")
		r.apply(
			workload{name: "spike", replicas: 2, selector: inPool("spike"), resources: "requests: {cpu: 700m}"}.manifest(),
			workload{name: "weighted", replicas: 3, spec: inAnyPool("base, overflow"), resources: "requests: {cpu: 3}"}.manifest(),
			workload{name: "gpu", replicas: 1, selector: inPool("gpu"), resources: oneGPU, spec: "tolerations: [{key: nvidia.com/gpu, operator: Exists}]"}.manifest(),
		)
		r.scenario(pool{name: "sold-out", requirements: onlyPlans(spotH100 + ", " + h100)}, workload{resources: oneGPU})
		r.scenario(pool{name: "daemons"}, workload{resources: "requests: {cpu: 1500m}"})
		r.scenario(pool{name: "tainted", template: "taints: [{key: dedicated, effect: NoSchedule}]"}, workload{})
		r.scenario(pool{name: "starting", template: "startupTaints: [{key: " + startupTaint + ", effect: NoSchedule}]"}, workload{})
	})

	It("spreads over minDomains zones, though one zone's node joins first", func() {
		DeferCleanup(r.letJoin)
		podZones := func() []string {
			return lo.Map(r.running("zonal-spread"), func(pod corev1.Pod, _ int) string { return r.node(pod.Spec.NodeName).Labels[corev1.LabelTopologyZone] })
		}
		// kube-scheduler folds a pod's later events into its first, so only the condition is sure to have this.
		Eventually(func(g Gomega) []corev1.PodCondition {
			pods := &corev1.PodList{}
			g.Expect(r.Client.List(r.ctx, pods, client.MatchingLabels{"app": "zonal-spread"})).To(Succeed())
			return lo.FlatMap(pods.Items, func(pod corev1.Pod, _ int) []corev1.PodCondition { return pod.Status.Conditions })
		}).Should(ContainElement(HaveField("Message", ContainSubstring("didn't match pod topology spread constraints"))))
		Eventually(podZones).Should(ConsistOf(zones[0]))
		r.letJoin()
		Eventually(podZones).Should(ConsistOf(zones))
		Expect(r.launchedFor("zonal-spread")).To(HaveLen(len(zones)))
	})

	It("starts a pod in the headroom without waiting for a node, and then refills it", func() {
		Eventually(r.claims).WithArguments("headroom").Should(ConsistOf(HaveField("Status.NodeName", Not(BeEmpty()))))
		spare := r.claims("headroom")[0].Status.NodeName
		r.holdBack(func(s simulator.Server) bool { return poolOf(s) == "headroom" })
		DeferCleanup(r.letJoin)
		r.apply(workload{name: "urgent", replicas: 1, selector: inPool("headroom"), resources: "requests: {cpu: 2}"}.manifest())
		Expect(r.awaitRunning("urgent", 1)[0].Spec.NodeName).To(Equal(spare))
		Eventually(r.bought).WithArguments("headroom").Should(HaveLen(2))
	})

	It("fills the pool with the highest weight up to its limit, and then the next", func() {
		r.awaitRunning("weighted", 3)
		Expect(r.bought("base")).To(ConsistOf("STARTER-4xCPU-8GB", "STARTER-4xCPU-8GB"))
		Expect(r.bought("overflow")).To(HaveLen(1))
	})

	It("launches a tainted node only for a pod that tolerates it", func() {
		r.awaitEvent("FailedScheduling", "^tainted-.*did not tolerate.*dedicated")
		Expect(r.bought("tainted")).To(BeEmpty())
		r.apply(workload{name: "tolerant", replicas: 1, selector: inPool("tainted"), spec: "tolerations: [{key: dedicated, operator: Exists}]"}.manifest())
		Expect(r.node(r.awaitRunning("tolerant", 1)[0].Spec.NodeName).Spec.Taints).To(ContainElement(HaveField("Key", "dedicated")))
		Expect(r.running("tainted")).To(BeEmpty())
	})

	It("waits for a startup taint to be removed, and launches nothing more meanwhile", func() {
		Eventually(r.claims).WithArguments("starting").Should(ConsistOf(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Type", karpv1.ConditionTypeInitialized), HaveField("Reason", "StartupTaintsExist"),
		)))))
		// Karpenter looks at a pending pod again every 10 s.
		Consistently(r.running, 12*time.Second).WithArguments("starting").Should(BeEmpty())
		Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
			node := r.node(r.claims("starting")[0].Status.NodeName)
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == startupTaint })
			return r.Client.Update(r.ctx, node)
		})).To(Succeed())
		r.awaitNode("starting")
		Expect(r.bought("starting")).To(HaveLen(1))
	})

	It("leaves room for a DaemonSet, though the pod alone would fit on two CPUs", func() {
		node := r.awaitNode("daemons")
		Expect(r.awaitRunning("daemons-agent", 1)[0].Spec.NodeName).To(Equal(node.name()))
		Expect(r.bought("daemons")).To(ConsistOf("STARTER-4xCPU-8GB"))
	})

	It("falls back to an on-demand GPU when spot is sold out", func() {
		node := r.awaitNode("sold-out")
		Expect(r.bought("sold-out")).To(ConsistOf(h100))
		Expect(r.node(node.name()).Labels).To(HaveKeyWithValue(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
	})

	It("buys a spot GPU, and after a reclaim the next cheapest, within a limit of one GPU", func() {
		spot := r.awaitNode("gpu")
		Expect(r.node(spot.name()).Labels).To(HaveKeyWithValue(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
		Expect(r.sim.ReclaimServer(spot.server.UUID)).To(Succeed())
		r.awaitReplaced(spot)
		// An on-demand L4 costs less than the spot L40S that the pool also allows.
		Expect(r.bought("gpu")).To(HaveExactElements(spotL4, l4))
	})

	It("adds a node for a load spike, and removes one when the load falls", func() {
		r.awaitRunning("spike", 2)
		Expect(r.bought("spike")).To(HaveLen(1))
		// The bed has no metrics API and no HPA controller, so this writes the scale subresource as an HPA would.
		r.scale("spike", 4)
		r.awaitRunning("spike", 4)
		Expect(r.plans("spike")).To(HaveLen(2))

		r.scale("spike", 2)
		Eventually(r.plans).WithArguments("spike").Should(HaveLen(1))
		r.awaitRunning("spike", 2)
		Expect(lo.Map(r.launchedFor("spike"), func(s simulator.Server, _ int) bool { return r.exists(s.UUID) })).To(ConsistOf(true, false))
	})
})
