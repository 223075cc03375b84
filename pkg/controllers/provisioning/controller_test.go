package provisioning_test

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

// apart keeps the pods that it is applied to on different nodes.
func apart(pod *corev1.Pod) {
	pod.Labels = map[string]string{"app": "apart"}
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}}
	pod.Spec.Affinity = &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}},
	}
}

func unschedulablePods() float64 {
	for _, family := range lo.Must(metrics.Registry.Gather()) {
		if family.GetName() == "karpenter_scheduler_unschedulable_pods_count" {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	return -1
}

var _ = Describe("A round", func() {
	var r *corerig.Rig
	var controller *provisioning.Controller
	var triggers *provisioning.Triggers

	// run returns the round's log. meanwhile happens after the snapshot has been taken, and before the round has a plan.
	run := func(meanwhile ...func()) string {
		GinkgoHelper()
		var lines strings.Builder
		var mu sync.Mutex
		logger := funcr.New(func(_, line string) {
			mu.Lock()
			defer mu.Unlock()
			lines.WriteString(line + "\n")
			if strings.Contains(line, "computing scheduling decision") {
				lo.ForEach(meanwhile, func(happen func(), _ int) { happen() })
			}
		}, funcr.Options{Verbosity: 1})
		Expect(controller.Provision(log.IntoContext(r.Context, logger))).Error().NotTo(HaveOccurred())
		return lines.String()
	}
	deleting := func(pod *corev1.Pod) func() {
		return func() {
			Expect(r.API.Delete(r.Context, pod)).To(Succeed())
			r.State.DeletePod(client.ObjectKeyFromObject(pod))
		}
	}
	boughtFor := func() []string {
		return lo.FlatMap(r.Bought(), func(claim *karpv1.NodeClaim, _ int) []string {
			record, _ := purchase.Of(claim)
			return record.Pods.First
		})
	}
	start := func(gates coreoptions.FeatureGates) {
		r = corerig.New(gates)
		triggers = provisioning.NewTriggers(batchClock{FakeClock: clocktesting.NewFakeClock(time.Now())}, r.State)
		controller = provisioning.NewController(r.ProvisionerFor(r.API), r.Planner, triggers, r.Events)
	}
	BeforeEach(func() { start(coreoptions.FeatureGates{CapacityBuffer: true}) })

	It("buys its plan, and reports as core does", func() {
		r.Pod("web", "1500m", "")
		huge := r.Pod("huge", "100", "")
		lines := run()
		Expect(boughtFor()).To(ConsistOf("default/web"))
		for _, message := range []string{
			"computing scheduling decision for provisionable pod(s)", "found provisionable pod(s)", "could not schedule pod",
			"computed new nodeclaim(s) to fit pod(s)", "planned a fleet", "created nodeclaim",
		} {
			Expect(strings.Count(lines, message)).To(Equal(1), message)
		}
		Expect(r.Events.Reasons("web")).To(ConsistOf("Nominated"))
		Expect(r.Events.Reasons("huge")).To(ConsistOf("FailedScheduling"))
		Expect(unschedulablePods()).To(BeEquivalentTo(1))
		Expect(r.State.PodSchedulingDecisionTime(client.ObjectKeyFromObject(huge))).NotTo(BeZero())

		By("buying nothing more while that NodeClaim is not launched")
		run()
		Expect(r.Bought()).To(HaveLen(1))
	})

	It("reserves a NodeClaim for its pods, and for those that a later round adds", func() {
		r.Pod("web", "1500m", "")
		run()
		claim := r.Bought()[0]
		Expect(reservation.Of(claim)).To(Equal(reservation.Counts{"default/web": 1}))
		claim.Status.ProviderID = "booting"
		claim.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("2"), "pods": resource.MustParse("9")}
		r.State.UpdateNodeClaim(claim)
		r.Pod("late", "100m", "")
		run()
		Expect(r.Bought()).To(ConsistOf(WithTransform(reservation.Of, Equal(reservation.Counts{"default/web": 1, "default/late": 1}))))
	})

	It("nominates the node that a pod fits on, and resets its gauge when no pod is left", func() {
		node := r.EditNode(r.Node(corerig.Medium), func(*corev1.Node) {})
		web, huge := r.Pod("web", "1", ""), r.Pod("huge", "100", "")
		run()
		Expect(r.Bought()).To(BeEmpty())
		Expect(r.State.IsNodeNominated(node.Spec.ProviderID)).To(BeTrue())
		deleting(web)()
		deleting(huge)()
		run()
		Expect(unschedulablePods()).To(BeZero())
	})

	It("asks for another if it cannot run, as a deleted CapacityBuffer does not", func(SpecContext) {
		r.State.UpdateNodeClaim(r.Claim(r.NodeClass))
		run()
		batch := &coreoptions.Options{BatchIdleDuration: batchDuration, BatchMaxDuration: time.Hour}
		Expect(triggers.Wait(coreoptions.ToContext(r.Context, batch))).To(BeTrue())
	}, SpecTimeout(time.Minute))

	It("takes no snapshot while no pod is pending and no node is leaving", func() {
		node := r.Node(corerig.Medium)
		r.Pod("web", "1", node)
		var lists int
		r.Planner.Kube = interceptor.NewClient(r.API.(client.WithWatch), interceptor.Funcs{
			List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				// Only a snapshot reads these.
				if _, volumes := list.(*corev1.PersistentVolumeList); volumes {
					lists++
				}
				return kube.List(ctx, list, options...)
			},
		})
		run()
		Expect(lists).To(BeZero())
		r.Drain(node)
		run()
		Expect(lists).NotTo(BeZero())
		Expect(boughtFor()).To(ConsistOf("default/web"))
	})

	It("says so if there is no NodePool", func() {
		Expect(r.API.Delete(r.Context, r.NodePool)).To(Succeed())
		r.Pod("web", "1", "")
		Expect(run()).To(ContainSubstring("no dynamic nodepools found"))
	})

	It("tells a NodePool that allows no plan", func() {
		r.EditPool(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.Requirements[0].Values = []string{"none"} })
		r.Pod("web", "1", "")
		run()
		Expect(r.Events.Reasons(r.NodePool.Name)).To(ConsistOf("NoCompatibleInstanceTypes"))
	})

	It("buys nothing over a spend cap, and logs no error for the pods that wait", func() {
		r.Cap("0.001")
		r.Pod("web", "1", "")
		Expect(run()).NotTo(ContainSubstring("could not schedule pod"))
		Expect(r.Bought()).To(BeEmpty())
		Expect(r.Events.Reasons("web")).To(ConsistOf("SpendCapReached"))
		Expect(r.Ledger.WaitingPods()).To(HaveLen(1))
	})

	DescribeTable("sizes a pod that must move", func(predicting bool, cpu string) {
		start(coreoptions.FeatureGates{PredictionEnabled: predicting})
		old := r.Node(corerig.Small)
		r.Pod("db", "500m", old, r.Predict("3"))
		r.Drain(old)
		run()
		requested := HaveKeyWithValue(corev1.ResourceCPU, resource.MustParse(cpu))
		Expect(r.Bought()).To(ConsistOf(HaveField("Spec.Resources.Requests", requested)))
	},
		Entry("by its requests", false, "500m"),
		Entry("by its VerticalPodAutoscaler, with that gate on", true, "3"),
	)

	Describe("buys no spare node", func() {
		It("for a pod that moves while it plans", func() {
			old, replacement := r.Node(corerig.Medium), r.Node(corerig.Medium)
			moving := r.Pod("web-1", "1", old, apart)
			r.Drain(old)
			run(deleting(moving), func() { r.Pod("web-2", "1", replacement, apart) })
			run()
			Expect(r.Bought()).To(BeEmpty())
		})

		It("for a pod that is deleted while it plans", func() {
			r.Pod("stays", "1", "", apart)
			run(deleting(r.Pod("goes", "1", "", apart)))
			run()
			Expect(boughtFor()).To(ConsistOf("default/stays"))
		})

		It("for a pod that is bound while it plans", func() {
			pod := r.Pod("web", "1", "")
			run(func() {
				pod.Spec.NodeName = "elsewhere"
				Expect(r.API.Update(r.Context, pod)).To(Succeed())
			})
			Expect(r.Bought()).To(BeEmpty())
		})

		It("for a pod that fits where a deleted one was planned", func() {
			r.Node(corerig.Medium)
			r.Pod("second", "1200m", "")
			run(deleting(r.Pod("first", "1500m", "")))
			run()
			Expect(r.Bought()).To(BeEmpty())
		})

		It("for a deleted pod that a finalizer keeps", func() {
			deleting(r.Pod("job", "1", "", func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/keep"} }))()
			Expect(run()).NotTo(ContainSubstring("computing scheduling decision"))
			Expect(r.Bought()).To(BeEmpty())
		})

		It("and still buys for the rest if pods go in every round", func() {
			r.Pod("stays", "1", "", apart)
			run(deleting(r.Pod("goes-1", "1", "", apart)))
			run(deleting(r.Pod("goes-2", "1", "", apart)))
			Expect(boughtFor()).To(ConsistOf("default/stays"))
		})
	})

	Describe("tells a CapacityBuffer", func() {
		var buffer *autoscaling.CapacityBuffer
		condition := func(ctx context.Context) *metav1.Condition {
			GinkgoHelper()
			run()
			Expect(r.API.Get(ctx, client.ObjectKeyFromObject(buffer), buffer)).To(Succeed())
			return meta.FindStatusCondition(buffer.Status.Conditions, autoscaling.ProvisioningCondition)
		}
		setStatus := func(ready metav1.ConditionStatus, replicas int32) {
			buffer.Status.Replicas = &replicas
			readiness := metav1.Condition{Type: autoscaling.ReadyForProvisioningCondition, Status: ready}
			meta.SetStatusCondition(&buffer.Status.Conditions, readiness)
			Expect(r.API.Update(r.Context, buffer)).To(Succeed())
			requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("700m")}}
			spec := corev1.PodSpec{Containers: []corev1.Container{{Resources: requests}}}
			r.VirtualPods.UpdateEntry(buffer, corev1.PodTemplateSpec{Spec: spec})
		}
		BeforeEach(func() {
			Expect(r.VirtualPods.GetAll(r.Context)).To(BeEmpty())
			buffer = &autoscaling.CapacityBuffer{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "spare"},
				Spec:       autoscaling.CapacityBufferSpec{PodTemplateRef: &autoscaling.LocalObjectRef{Name: "spare"}},
			}
			Expect(r.API.Create(r.Context, buffer)).To(Succeed())
			setStatus(metav1.ConditionTrue, 2)
		})

		It("that it needs new nodes", func(ctx context.Context) {
			Expect(condition(ctx)).To(And(
				HaveField("Reason", "RequiresNewCapacity"), HaveField("Message", "2/2 virtual pods required new capacity, 0 failed")))
			Expect(r.Bought()).NotTo(BeEmpty())
		})

		It("that it fits, also while pods wait at a cap, and keeps its node", func(ctx context.Context) {
			r.Cap("0")
			Expect(condition(ctx)).To(HaveField("Message", MatchRegexp("^0/2 virtual pods required new capacity, 2 failed: .*spend cap")))
			r.Cap("0.02")
			node := r.EditNode(r.Node(corerig.Medium), func(*corev1.Node) {})
			r.Pod("waits", "3", "")
			Expect(condition(ctx)).To(And(HaveField("Status", metav1.ConditionTrue), HaveField("Reason", "FitsExistingCapacity")))
			Expect(r.State.HasBufferPods(node.Spec.ProviderID)).To(BeTrue())
		})

		It("nothing new while no NodePool is ready, and keeps its node", func(ctx context.Context) {
			node := r.EditNode(r.Node(corerig.Medium), func(*corev1.Node) {})
			Expect(condition(ctx)).To(HaveField("Reason", "FitsExistingCapacity"))
			r.EditPool(func(pool *karpv1.NodePool) {
				pool.StatusConditions().SetFalse(karpv1.ConditionTypeNodeClassReady, "Down", "")
			})
			Expect(condition(ctx)).To(HaveField("Reason", "FitsExistingCapacity"))
			Expect(r.State.HasBufferPods(node.Spec.ProviderID)).To(BeTrue())
		})

		It("that it is empty, or not ready", func(ctx context.Context) {
			setStatus(metav1.ConditionTrue, 0)
			Expect(condition(ctx)).To(HaveField("Reason", "BufferEmpty"))
			setStatus(metav1.ConditionFalse, 2)
			Expect(condition(ctx)).To(HaveField("Reason", "NotReadyForProvisioning"))
		})
	})
})
