package packing_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// summary is all that a caller acts on in a fleet.
func summary(fleet packing.Fleet) []string {
	names := func(pods []*corev1.Pod) []string {
		return slices.Sorted(slices.Values(lo.Map(pods, func(pod *corev1.Pod, _ int) string { return pod.Name })))
	}
	lines := []string{fmt.Sprint(fleet.Price, names(lo.Keys(fleet.PodErrors)))}
	for _, claim := range fleet.NewNodeClaims {
		lines = append(lines, fmt.Sprint(claim.NodePoolName, first(claim).Name, claim.Annotations, names(claim.Pods)))
	}
	for _, node := range fleet.ExistingNodes {
		lines = append(lines, fmt.Sprint(node.Name(), names(node.Pods)))
	}
	return lines
}

// karpenterMetrics returns the series of core and of the provider.
func karpenterMetrics() []string {
	families, err := crmetrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	var series []string
	for _, family := range families {
		if strings.HasPrefix(family.GetName(), "karpenter_") {
			series = append(series, family.String())
		}
	}
	return series
}

func unschedulable(pods []*corev1.Pod) []*corev1.Pod {
	for _, pod := range pods {
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}
	}
	return pods
}

var _ = Describe("A snapshot", func() {
	var w *world
	planOn := func(snapshot *packing.Snapshot, request packing.Request) packing.Plan {
		GinkgoHelper()
		plan, err := snapshot.Plan(context.Background(), request)
		Expect(err).NotTo(HaveOccurred())
		Expect(plan.Fallback).NotTo(HaveOccurred())
		return plan
	}
	BeforeEach(func() { w = newSpecWorld(simulator.Config{Quotas: simulator.RealQuotas()}) })

	DescribeTable("gives the same plan whatever happens afterwards, with no call and no trace", func(clusterCap string, devices bool) {
		w.add(pool{class: "storage: {maxSize: 500}", spec: `limits: {cpu: "60"}`})
		w.create(decode[storagev1.StorageClass](w.g, "metadata: {name: block}, provisioner: storage.csi.upcloud.com"))
		w.create(decode[corev1.PersistentVolumeClaim](w.g, "metadata: {name: data, namespace: default}, spec: {storageClassName: block}"))
		w.ClusterCap = spend.ClusterCap(clusterCap)
		w.ctx = coreoptions.ToContext(w.ctx, &coreoptions.Options{IgnoreDRARequests: !devices})
		request := packing.Request{PodsWait: true, Pods: slices.Concat(
			w.pods("web", 30, web, ""), w.pods("large", 3, "cpu: 3, memory: 6Gi", ""), w.pods("apart", 3, web, apartFrom("apart")),
			w.pods("scratch", 1, "ephemeral-storage: 300G", ""), w.pods("huge", 1, "cpu: 999", ""),
			w.pods("db", 1, web, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"),
		)}
		given := lo.Map(request.Pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return pod.DeepCopy() })
		snapshot := w.snapshot()
		expected := summary(planOn(snapshot, request).Chosen)
		Expect(len(expected)).To(BeNumerically(">", 2))

		w.launch("later", w.core(w.pods("other", 20, web, "")).NewNodeClaims[0])
		w.addDaemonSet("later", "cpu: 1", "")
		w.sim.SetPrice("STARTER-4xCPU-8GB", "fi-hel1", 500)
		Expect(w.prices.Refresh(w.ctx)).To(Succeed())
		w.clock.Step(time.Hour)
		w.disconnected = true
		calls, metrics := len(w.sim.Calls()), karpenterMetrics()

		plan := planOn(snapshot, request)
		Expect(summary(plan.Chosen)).To(Equal(expected))
		Expect(w.refused).To(BeEmpty())
		Expect(w.sim.Calls()).To(HaveLen(calls))
		Expect(karpenterMetrics()).To(Equal(metrics))
		Expect(request.Pods).To(Equal(given))
		for _, claim := range plan.Chosen.NewNodeClaims {
			server, _ := snapshot.Market().Server(claim)
			Expect(server.Price).To(BeNumerically("~", snapshot.Market().Price(claim), 1e-9))
		}
	},
		Entry("with no cap", "", false),
		Entry("with a cap that leaves pods out", "0.2", false),
		Entry("with dynamic resource allocation", "", true),
	)

	Context("of two nodes, each with room for more", func() {
		var kube *memclient.Client
		var db *corev1.Pod
		BeforeEach(func() {
			w.add(pool{requirements: onlyPlan("PREMIUM-4xCPU-8GB")})
			claims := slices.Concat(w.core(w.pods("db", 1, web, apartFrom("db"))).NewNodeClaims,
				w.core(w.pods("web", 1, web, "")).NewNodeClaims)
			db = claims[0].Pods[0]
			kube = w.run(claims)
		})

		It("counts a pod once although its successor appears during planning", func() {
			w.Cluster.MarkForDeletion("node-0")
			snapshot := w.snapshot()
			successor := unschedulable(w.pods("db", 2, web, apartFrom("db")))[1]
			pods, err := snapshot.PodsToSchedule(w.ctx, []*corev1.Pod{successor.DeepCopy()}, dryrun.NoEvents{})
			Expect(err).NotTo(HaveOccurred())
			Expect(pods).To(ConsistOf(HaveField("Name", db.Name)))

			successor.Spec.NodeName = "node-1"
			Expect(errors.Join(kube.Add(w.ctx, successor), w.Cluster.UpdatePod(w.ctx, successor))).To(Succeed())
			Expect(nodeCount(planOn(snapshot, packing.Request{Pods: pods}).Chosen.Results)).To(BeZero())
			Expect(nodeCount(planOn(w.snapshot(), packing.Request{Pods: pods}).Chosen.Results)).To(Equal(1))
		})

		It("has the pending pods that it saw", func() {
			pending := unschedulable(w.pods("pending", 1, web, ""))
			Expect(kube.Add(w.ctx, pending[0])).To(Succeed())
			Expect(w.snapshot().PodsToSchedule(w.ctx, pending, dryrun.NoEvents{})).To(Equal(pending))
		})

		It("keeps a new pod away from a running one whose anti-affinity selects it, and leaves core's count of nodes alone", func() {
			metrics := karpenterMetrics()
			plan := planOn(w.snapshot(), packing.Request{Pods: w.pods("db", 2, web, "")[1:]})
			Expect(summary(plan.Chosen)[1:]).To(Equal([]string{"node-0[]", "node-1[db-1]"}))
			Expect(karpenterMetrics()).To(Equal(metrics))
		})

		DescribeTable("buys", func(nodes int, request packing.Request) {
			request.Pods = w.pods("new", 1, web, "")
			Expect(nodeCount(planOn(w.snapshot(), request).Chosen.Results)).To(Equal(nodes))
		},
			Entry("nothing for a small pod", 0, packing.Request{}),
			Entry("nothing without one of them", 0, packing.Request{Without: sets.New("node-0")}),
			Entry("a node without both", 1, packing.Request{Without: sets.New("node-0", "node-1")}),
			Entry("a node if both count as full", 1, packing.Request{Full: func(*state.StateNode) bool { return true }}),
		)
	})

	It("reserves what a DaemonSet's running pod requests, which admission may have raised", func() {
		w.add(pool{})
		set := &appsv1.DaemonSet{}
		Expect(w.Kube.Get(w.ctx, client.ObjectKey{Namespace: "default", Name: "agent"}, set)).To(Succeed())
		running := w.pods("agent", 1, "cpu: 2", "")[0]
		running.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: set.Name, UID: set.UID, Controller: new(true)}}
		w.create(running)
		Expect(w.Cluster.UpdateDaemonSet(w.ctx, set)).To(Succeed())
		Expect(w.plan(w.pods("app", 1, "cpu: 1", "")).Chosen.NewNodeClaims[0].Spec.Resources.Requests.Cpu().Value()).To(BeEquivalentTo(3))
	})

	It("has the Services that core's default spread needs", func() {
		w.add(pool{})
		w.create(decode[corev1.Service](w.g, "metadata: {name: web, namespace: default}, spec: {selector: {app: web}}"))
		w.ctx = coreoptions.ToContext(w.ctx, decode[coreoptions.Options](w.g, "IgnoreDRARequests: true, SchedulerConfig: "+
			"{podTopologySpread: {defaultConstraints: "+
			"[{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]}}"))
		Expect(perNode(w.plan(w.pods("web", 3, web, "")).Chosen, "web")).To(Equal([]int{1, 1, 1}))
	})

	It("returns core's events about NodePools for the caller to publish", func() {
		w.add(pool{requirements: families("unheard-of")})
		Expect(w.plan(w.pods("web", 1, web, "")).Events).
			To(ConsistOf(HaveField("InvolvedObject", BeAssignableToTypeOf(&karpv1.NodePool{}))))
	})
})
