package replacement_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

const (
	drifted        = karpv1.ConditionTypeDrifted
	consolidatable = karpv1.ConditionTypeConsolidatable
)

var _ = Describe("The disruption methods", func() {
	var r *corerig.Rig
	var queue *disruption.Queue
	var backoff *nodepoolbackoff.State
	var methods []disruption.Method

	start := func(gates coreoptions.FeatureGates) {
		r = corerig.New(gates)
		backoff = nodepoolbackoff.NewState(r.Clock)
		provisioner := r.ProvisionerFor(r.API)
		queue = replacement.NewQueue(r.Planner, provisioner, r.Events, backoff)
		methods = replacement.NewMethods(r.Context, replacement.Config{
			Planner: r.Planner, Provisioner: provisioner, ProvisionerFor: r.ProvisionerFor, Queue: queue, Recorder: r.Events,
		}).All
	}
	// pass runs core's controller with the methods, and returns the commands that it has started.
	pass := func() []*disruption.Command {
		GinkgoHelper()
		controller := disruption.NewController(r.Context, r.Clock, r.API, r.ProvisionerFor(r.API), r.Cloud, r.Events, r.State, queue, nil,
			disruption.WithMethods(methods...))
		Expect(controller.Reconcile(r.Context)).Error().NotTo(HaveOccurred())
		return queue.GetCommands()
	}
	// waitAtCap adds pods that the cap has refused a node, and that would use up the NodePool's limit.
	waitAtCap := func() {
		r.Cap("0")
		r.EditPool(func(pool *karpv1.NodePool) {
			pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse("8")}
		})
		refusals := map[*corev1.Pod]error{}
		for _, name := range []string{"waits-1", "waits-2", "waits-3"} {
			refusals[r.Pod(name, "3800m", "")] = &spend.CapError{}
		}
		r.Ledger.PodsWait(refusals)
	}
	records := func() []purchase.Record {
		return lo.Map(r.Bought(), func(claim *karpv1.NodeClaim, _ int) purchase.Record {
			record, _ := purchase.Of(claim)
			return record
		})
	}
	BeforeEach(func() { start(coreoptions.FeatureGates{}) })

	It("are core's in their order, each adapted if it may buy a node, with merging and moves", func() {
		start(coreoptions.FeatureGates{NodeRepair: true})
		Expect(lo.Map(methods, func(method disruption.Method, _ int) string { return fmt.Sprintf("%T", method) })).To(Equal([]string{
			"replacement.repair", "*disruption.Emptiness", "*replacement.repacking", "*replacement.repacking", "replacement.merge",
			"*replacement.consolidation", "*replacement.consolidation", "*replacement.moves",
		}))
	})

	DescribeTable("replace a node while pods wait at a cap", func(plan, condition, reason string) {
		old := r.Node(plan, condition)
		r.Pod("web", "1500m", old)
		waitAtCap()
		Expect(pass()).To(HaveLen(1))
		Expect(records()).To(ConsistOf(And(
			HaveField("Reason", reason), HaveField("Replaces.First", ConsistOf(old)), HaveField("Pods.First", ConsistOf("default/web")),
		)))
	},
		Entry("that has drifted", corerig.Medium, drifted, "Drifted"),
		Entry("that is too large", corerig.Large, consolidatable, "Underutilized"),
	)

	It("size a replacement for pending pods that wait at no cap", func() {
		r.Pod("web", "1500m", r.Node(corerig.Large, consolidatable))
		r.Pod("new", "3500m", "")
		Expect(pass()).To(BeEmpty())
	})

	DescribeTable("handle drift over a cap, while the pod of another leaving node has no place,", func(cpu string, replaced int) {
		old, leaving := r.Node(corerig.Medium, drifted), r.Node(corerig.Medium)
		r.Pod("web", cpu, old)
		r.Pod("stuck", "1500m", leaving)
		r.Drain(leaving)
		r.Cap("0")
		Expect(pass()).To(HaveLen(replaced))
		Expect(r.Bought()).To(HaveLen(replaced))
		Expect(slices.Contains(r.Events.Reasons(old), "DisruptionBlocked")).To(Equal(replaced == 0))
	},
		Entry("by replacing a node at the same price", "1500m", 1),
		Entry("by keeping a node whose own pod needs a dearer one", "3500m", 0),
	)

	It("split a node into cheaper ones", func() {
		r.EditPool(func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.Requirements[0].Values = []string{corerig.Small, corerig.Large}
		})
		r.Edit(r.NodeClass, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Packing.Split = true })
		old := r.Node(corerig.Large, consolidatable)
		r.Pod("one", "700m", old)
		r.Pod("two", "700m", old)
		Expect(pass()).To(HaveLen(1))
		Expect(records()).To(And(HaveLen(2), HaveEach(HaveField("Replaces.First", ConsistOf(old)))))
	})

	DescribeTable("split a node whose pod would go to another", func(conditions []string, commands int) {
		r.Edit(r.NodeClass, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Packing.Split = true })
		methods = methods[len(methods)-1:]
		r.Pod("web", "1", r.Node(corerig.Large, consolidatable))
		r.Node(corerig.Medium, conditions...)
		Expect(pass()).To(HaveLen(commands))
	},
		Entry("that is ready", nil, 1),
		Entry("but not to one that is being rebooted", []string{karpv1.ConditionTypeRebooting}, 0),
	)

	It("keep a node with a grown disk rather than buy its plan again, with FewestNodes", func() {
		r.Edit(r.NodeClass, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Storage.Size = 300 })
		grown := r.Node(corerig.Medium, consolidatable)
		r.Edit(r.NodeClass, func(spec *v1alpha1.UpCloudNodeClassSpec) {
			spec.Storage.Size, spec.Packing.Mode = 0, v1alpha1.PackingFewestNodes
		})
		other := r.Node(corerig.Small, consolidatable)
		r.Pod("web", "1200m", grown)
		r.Pod("side", "300m", other)
		Expect(pass()).To(ConsistOf(HaveField("Candidates", HaveLen(1))))
	})

	DescribeTable("size a drifted node's replacement", func(predicting bool, cpu string) {
		start(coreoptions.FeatureGates{PredictionEnabled: predicting})
		r.Pod("db", "500m", r.Node(corerig.Small, drifted), r.Predict("3"))
		Expect(pass()).To(HaveLen(1))
		requested := HaveKeyWithValue(corev1.ResourceCPU, resource.MustParse(cpu))
		Expect(r.Bought()).To(ConsistOf(HaveField("Spec.Resources.Requests", requested)))
	},
		Entry("by its pods' requests", false, "500m"),
		Entry("by their VerticalPodAutoscaler, with that gate on", true, "3"),
	)

	It("replace a full node at once whose pod's VerticalPodAutoscaler asks for less", func() {
		start(coreoptions.FeatureGates{PredictionEnabled: true})
		r.Pod("db", "3500m", r.Node(corerig.Large, consolidatable), r.Predict("500m"))
		Expect(pass()).To(HaveLen(1))
	})

	It("leave a NodePool's drifted nodes alone while core backs off", func() {
		start(coreoptions.FeatureGates{NodePoolDriftBackoff: true})
		r.Pod("web", "1", r.Node(corerig.Medium, drifted))
		backoff.Fail(r.NodePool, r.Clock.Now())
		Expect(pass()).To(BeEmpty())
		r.Clock.Step(time.Hour)
		Expect(pass()).To(HaveLen(1))
	})

	fault := func(node string) {
		r.EditNode(node, func(node *corev1.Node) {
			node.Status.Conditions[0].Status = corev1.ConditionFalse
			node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(r.Clock.Now())
		})
		r.Clock.Step(time.Hour)
	}

	DescribeTable("delete a full static NodePool's node first", func(gates coreoptions.FeatureGates, plan string, commands int) {
		gates.StaticCapacity = true
		start(gates)
		if gates.NodeRepair {
			fault(r.Node(corerig.Medium))
		} else {
			r.Node(corerig.Medium, drifted)
		}
		r.Cap("0.02")
		r.EditPool(func(pool *karpv1.NodePool) {
			pool.Spec.Replicas = new(int64(1))
			pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("1")}
			pool.Spec.Template.Spec.Requirements[0].Values = []string{plan}
		})
		Expect(pass()).To(HaveLen(commands))
		Expect(r.Bought()).To(BeEmpty())
	},
		Entry("for drift", coreoptions.FeatureGates{TerminateFirstDrift: true}, corerig.Medium, 1),
		Entry("for repair", coreoptions.FeatureGates{NodeRepair: true, TerminateFirstRepair: true}, corerig.Medium, 1),
		Entry("but not without the gate", coreoptions.FeatureGates{NodeRepair: true}, corerig.Medium, 0),
		Entry("nor if the cap would refuse the refill after drift", coreoptions.FeatureGates{TerminateFirstDrift: true}, corerig.Large, 0),
		Entry("nor after repair", coreoptions.FeatureGates{NodeRepair: true, TerminateFirstRepair: true}, corerig.Large, 0),
	)

	It("let core record why it has not repaired a node", func() {
		start(coreoptions.FeatureGates{NodeRepair: true})
		r.EditPool(func(pool *karpv1.NodePool) {
			pool.Spec.Disruption.Budgets[0].Nodes = "0"
			pool.Spec.Disruption.Budgets[0].Reasons = []karpv1.DisruptionReason{karpv1.DisruptionReasonUnhealthy}
		})
		fault(r.Node(corerig.Medium))
		Expect(pass()).To(BeEmpty())
		Expect(r.State.DeepCopyNodes()[0].RepairBlockedReason()).To(Equal("budget"))
	})

	// A wrapper hides each optional interface of a method that it does not pass on.
	It("know every interface that core may look for on a method", func(ctx SpecContext) {
		source, err := exec.CommandContext(ctx, "go", "doc", "-u", "-all", "sigs.k8s.io/karpenter/pkg/controllers/disruption").Output()
		Expect(err).NotTo(HaveOccurred())
		declared := regexp.MustCompile(`(?m)^type (\w+) interface`).FindAllStringSubmatch(string(source), -1)
		Expect(lo.Map(declared, func(match []string, _ int) string { return match[1] })).
			To(ConsistOf("Method", "NodePoolTotalsSetter", "passObserver", "Evaluator", "Validator"))
	})

	// After a refusal, consolidation skips the candidates that come earlier in the slice, as core has tried them.
	It("rely on core's single-node consolidation leaving its candidates in the order in which it tries them", func() {
		shared := disruption.MakeConsolidation(r.Clock, r.State, r.API, nil, r.Cloud, r.Events, queue)
		core := disruption.NewSingleNodeConsolidation(shared)
		given := lo.Map([]float64{3, 1, 4, 2}, func(cost float64, _ int) *disruption.Candidate {
			return &disruption.Candidate{NodePool: r.NodePool, DisruptionCost: cost, Price: cost * cost, RescheduleDisruptionCost: cost}
		})
		tried := core.SortCandidates(r.Context, slices.Clone(given))
		Expect(given).NotTo(Equal(tried))
		Expect(core.ComputeCommands(r.Context, nil, given...)).To(BeEmpty())
		Expect(given).To(Equal(tried))
	})
})
