package backoff_test

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/backoff"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator/slim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
)

func nodeNameOf(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }

var _ = Describe("The controller", func() {
	var (
		config     backoff.Config
		controller *backoff.Controller
		clock      *clocktesting.FakeClock
		recorder   *record.FakeRecorder
		buffered   map[string]bool
		class      *v1alpha1.UpCloudNodeClass
		pool       *karpv1.NodePool
	)
	ctx := context.Background()
	meta := func() metav1.ObjectMeta {
		uid := uuid.NewUUID()
		return metav1.ObjectMeta{Name: string(uid), UID: uid, Generation: 1, CreationTimestamp: metav1.NewTime(clock.Now())}
	}
	restart := func() {
		config.Availability = availability.NewRecord(clock)
		controller = backoff.NewController(config)
	}
	// after lets time pass, and reviews the pool with the claims as they are then.
	after := func(wait time.Duration, claims ...*karpv1.NodeClaim) {
		GinkgoHelper()
		clock.Step(wait)
		for _, claim := range claims {
			controller.Observe(claim.DeepCopy())
		}
		Expect(controller.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pool)})).Error().NotTo(HaveOccurred())
		Expect(config.Kube.Get(ctx, client.ObjectKeyFromObject(pool), pool)).To(Succeed())
	}
	blocks := func() []availability.Block { return config.Availability.PoolBlocks(class, pool) }
	condition := func() *status.Condition {
		return pool.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy)
	}
	launch := func() *karpv1.NodeClaim {
		GinkgoHelper()
		clock.Step(time.Second)
		claim := &karpv1.NodeClaim{ObjectMeta: meta()}
		claim.Labels = map[string]string{karpv1.NodePoolLabelKey: pool.Name}
		Expect(config.Kube.Create(ctx, claim)).To(Succeed())
		Expect(controller.Launching(ctx, claim, pool, class, "", "")).To(Succeed())
		claim.Status.ProviderID = claim.Name
		after(0, claim)
		return claim
	}
	reach := func(claim *karpv1.NodeClaim, conditions ...string) {
		GinkgoHelper()
		clock.Step(10 * time.Second)
		claim.Status.NodeName = claim.Name
		for _, reached := range conditions {
			claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{
				Type: reached, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(clock.Now()),
			})
		}
		after(0, claim)
	}
	ready := func(claim *karpv1.NodeClaim) {
		reach(claim, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized)
	}
	end := func(claim *karpv1.NodeClaim, wait time.Duration) {
		GinkgoHelper()
		claim.DeletionTimestamp = new(metav1.NewTime(clock.Now().Add(wait)))
		after(wait, claim)
	}
	addPod := func(node string, owners ...metav1.OwnerReference) {
		GinkgoHelper()
		pod := &corev1.Pod{ObjectMeta: meta(), Spec: corev1.PodSpec{NodeName: node}}
		pod.OwnerReferences = owners
		if node != "" {
			pod.Status.Phase = corev1.PodRunning
		}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		Expect(config.Kube.Create(ctx, pod)).To(Succeed())
	}

	BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
		recorder = record.NewFakeRecorder(100)
		buffered = map[string]bool{}
		class, pool = &v1alpha1.UpCloudNodeClass{ObjectMeta: meta()}, &karpv1.NodePool{ObjectMeta: meta()}
		pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: class.Name}
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
		kube := fake.NewClientBuilder().WithObjects(class, pool).WithStatusSubresource(pool).
			WithIndex(&corev1.Pod{}, "spec.nodeName", nodeNameOf).Build()
		config = backoff.Config{Kube: kube, Recorder: events.NewRecorder(recorder), Clock: clock}
		config.HasBufferPods = func(providerID string) bool { return buffered[providerID] }
		restart()
		addPod("")
	})

	Describe("with a server that never registered", func() {
		BeforeEach(func() { end(launch(), 15*time.Minute) })

		It("pauses the pool and says why, but leaves it Ready", func() {
			Expect(blocks()).To(HaveExactElements(HaveField("Kind", notJoining)))
			Expect(condition()).To(And(HaveField("Reason", "NodesNotJoining"), HaveField("Message", blocks()[0].Message())))
			Expect(recorder.Events).To(Receive(ContainSubstring("cloud-init log")))
			Expect(pool.StatusConditions().Root().IsTrue()).To(BeTrue())
			Expect(config.Availability.ClassBlocks(class)).To(BeEmpty())
		})

		It("then lets one server through, and all once it works, across restarts", func() {
			restart()
			after(time.Minute)
			Expect(blocks()).To(HaveLen(1))
			after(time.Minute)
			Expect(blocks()).To(BeEmpty())
			Expect(condition().Message).To(ContainSubstring("more than one server"))

			trial := launch()
			Expect(controller.Launching(ctx, &karpv1.NodeClaim{ObjectMeta: meta()}, pool, class, "", "")).To(Succeed())
			Expect(blocks()).To(HaveExactElements(HaveField("Trial", trial.UID)))
			restart()
			after(time.Minute, trial)
			Expect(blocks()).To(HaveExactElements(HaveField("Trial", trial.UID)))

			ready(trial)
			Expect(blocks()).To(BeEmpty())
			Expect(condition().IsTrue()).To(BeTrue())
			Expect(pool.Annotations).To(BeEmpty())
		})

		It("allows another trial if the first got no server", func() {
			after(2 * time.Minute)
			trial := launch()
			trial.Status.ProviderID = ""
			end(trial, time.Second)
			Expect(blocks()).To(BeEmpty())
		})

		It("makes no trial of a claim that is gone", func() {
			after(2 * time.Minute)
			Expect(controller.Launching(ctx, &karpv1.NodeClaim{ObjectMeta: meta()}, pool, class, "", "")).To(Succeed())
			Expect(blocks()).To(BeEmpty())
		})

		It("keeps the pause through a shorter one for another reason", func() {
			other := blocks()[0]
			other.Source = availability.SourceRefusal
			other.Kind, other.Until = availability.KindPoolInvalid, clock.Now().Add(time.Second)
			config.Availability.Set(other)
			after(time.Minute)
			Expect(blocks()).To(HaveExactElements(HaveField("Kind", notJoining)))
		})

		It("accepts a trial that runs a pod, though it is never initialised", func() {
			after(2 * time.Minute)
			trial := launch()
			reach(trial, karpv1.ConditionTypeRegistered)
			Expect(blocks()).To(HaveLen(1))
			addPod(trial.Name)
			after(time.Second)
			Expect(blocks()).To(BeEmpty())
		})

		DescribeTable("ends the pause at an edit", func(edited func() client.Object) {
			edited().SetGeneration(2)
			Expect(config.Kube.Update(ctx, edited())).To(Succeed())
			after(time.Second)
			Expect(config.Availability.Select(func(availability.Block) bool { return true })).To(BeEmpty())
			Expect(condition().IsTrue()).To(BeTrue())
		},
			Entry("of the pool", func() client.Object { return pool }),
			Entry("of the class", func() client.Object { return class }),
		)
	})

	Describe("with four time slices on two GPUs", func() {
		const gpu, missing = v1alpha1.ResourceNVIDIAGPU, availability.KindSlicesMissing
		gpus := func(count int64) corev1.ResourceList {
			return corev1.ResourceList{gpu: *resource.NewQuantity(count, resource.DecimalSI)}
		}
		reports := func(claim *karpv1.NodeClaim, capacity, allocatable int64) {
			GinkgoHelper()
			node := &corev1.Node{}
			Expect(config.Kube.Get(ctx, client.ObjectKey{Name: claim.Name}, node)).To(Succeed())
			node.Status.Capacity, node.Status.Allocatable = gpus(capacity), gpus(allocatable)
			Expect(config.Kube.Status().Update(ctx, node)).To(Succeed())
		}
		// register returns a claim whose Node has no GPU yet.
		register := func(claim *karpv1.NodeClaim) *karpv1.NodeClaim {
			GinkgoHelper()
			claim.Labels[v1alpha1.LabelInstanceGPUCount], claim.Spec.Resources.Requests = "2", gpus(8)
			claim.Annotations = map[string]string{v1alpha1.AnnotationHash: class.Hash()}
			reach(claim, karpv1.ConditionTypeRegistered)
			Expect(config.Kube.Update(ctx, claim)).To(Succeed())
			Expect(config.Kube.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}})).To(Succeed())
			return claim
		}
		start := func(claim *karpv1.NodeClaim, slices int64) *karpv1.NodeClaim {
			GinkgoHelper()
			reports(claim, slices, slices)
			addPod(claim.Name)
			reach(claim, karpv1.ConditionTypeInitialized)
			return claim
		}
		buy := func(slices int64) *karpv1.NodeClaim { return start(register(launch()), slices) }
		remove := func(claim *karpv1.NodeClaim) {
			GinkgoHelper()
			Expect(config.Kube.Delete(ctx, claim)).To(Succeed())
			end(claim, 0)
		}
		setSlices := func(slices int32) {
			GinkgoHelper()
			class.Spec.GPU.TimeSlices = slices
			class.Generation++
			Expect(config.Kube.Update(ctx, class)).To(Succeed())
		}
		BeforeEach(func() { setSlices(4) })

		It("pauses for as long as a node has too few, whatever older nodes have, and ends when it has them all", func() {
			buy(8)
			short := buy(2)
			Expect(condition()).To(And(HaveField("Reason", "GPUSlicesMissing"), HaveField("Message", And(
				ContainSubstring("node %s reports 2 nvidia.com/gpu where spec.gpu.timeSlices promises 8", short.Name),
				ContainSubstring("restart the plugin"),
			))))
			restart()
			for _, wait := range []time.Duration{0, 5 * time.Minute, 24 * time.Hour} {
				after(wait)
				Expect(blocks()).To(HaveExactElements(And(HaveField("Kind", missing), HaveField("Trial", BeEmpty()))))
			}
			reports(short, 8, 8)
			after(time.Second)
			Expect(blocks()).To(BeEmpty())
			Expect(condition().IsTrue()).To(BeTrue())
		})

		It("stops a launch that comes before the next review, and ends a fresh pause at once", func() {
			short := register(launch())
			reports(short, 2, 2)
			Expect(controller.Launching(ctx, &karpv1.NodeClaim{ObjectMeta: meta()}, pool, class, "", "")).To(Succeed())
			Expect(blocks()).To(HaveExactElements(HaveField("Kind", missing)))
			reports(short, 8, 8)
			after(time.Second)
			Expect(blocks()).To(BeEmpty())
			Expect(pool.Annotations).To(BeEmpty())
		})

		It("tries one server after ever longer pauses when such nodes are removed", func() {
			for _, pause := range []time.Duration{2 * time.Minute, 4 * time.Minute} {
				remove(buy(2))
				restart()
				after(pause - time.Second)
				Expect(blocks()).To(HaveExactElements(HaveField("Kind", missing)))
				after(time.Second)
				Expect(blocks()).To(BeEmpty())
			}
			trial := launch()
			Expect(blocks()).To(HaveExactElements(HaveField("Trial", trial.UID)))
			start(register(trial), 8)
			Expect(condition().IsTrue()).To(BeTrue())
		})

		It("names the slices when a node is deleted without ever having reported any", func() {
			claim := register(launch())
			claim.StatusConditions().SetUnknownWithReason(karpv1.ConditionTypeInitialized, "ResourceNotRegistered", "")
			after(30*time.Minute, claim)
			Expect(condition()).To(BeNil())
			remove(claim)
			Expect(blocks()).To(HaveExactElements(HaveField("Kind", missing)))
		})

		DescribeTable("does not pause", func(happen func()) {
			happen()
			after(time.Second)
			Expect(condition()).To(BeNil())
		},
			Entry("for a slow plugin", func() {
				claim := register(launch())
				after(25 * time.Minute)
				start(claim, 8)
			}),
			Entry("for more slices", func() { buy(16) }),
			Entry("for a GPU that fails", func() { reports(buy(8), 8, 4) }),
			Entry("for one odd node of a round", func() {
				good, odd := launch(), launch()
				start(register(good), 8)
				start(register(odd), 4)
			}),
			Entry("for a node from before the slices were raised", func() { buy(8); setSlices(8) }),
			Entry("a class without slices", func() { setSlices(1); buy(1) }),
		)

		It("outlasts an edit that leaves the node as it is, but not one that drifts it", func() {
			short := buy(2)
			pool.Generation++
			Expect(config.Kube.Update(ctx, pool)).To(Succeed())
			after(time.Second)
			Expect(blocks()).To(HaveLen(1))
			short.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted)
			Expect(config.Kube.Update(ctx, short)).To(Succeed())
			after(time.Second)
			Expect(blocks()).To(BeEmpty())
		})
	})

	It("counts a server that expires before it could register", func() {
		claim := launch()
		claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("1m")
		end(claim, time.Minute)
		Expect(condition()).To(HaveField("Reason", "NodesNotJoining"))
	})

	It("honours the pause that the previous release stored", func() {
		pool.UID, class.UID = "pool-uid", "class-uid"
		pool.Annotations = map[string]string{v1alpha1.AnnotationBackoff: `{"version":"1582dfdae901cca9cf3aa60c","joining":{` +
			`"first":"2025-12-31T23:40:00Z","roundEnd":"2025-12-31T23:55:00Z","rounds":3,"pauses":3,"until":"2026-01-01T00:03:00Z"}}`}
		Expect(controller.Launching(ctx, &karpv1.NodeClaim{ObjectMeta: meta()}, pool, class, "", "")).To(Succeed())
		Expect(blocks()).To(HaveExactElements(And(
			HaveField("Kind", notJoining), HaveField("Strikes", 3), HaveField("Until", BeTemporally("==", clock.Now().Add(3*time.Minute))),
		)))
	})

	Describe("with pods that come and go between two reviews", func() {
		began := func() corev1.ContainerState {
			return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(clock.Now())}}
		}
		endedBy := func(reason string) []corev1.PodCondition {
			return []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason}}
		}
		// visit passes a pod through its states on a node, and then removes it.
		visit := func(claim *karpv1.NodeClaim, states ...corev1.PodStatus) {
			pod := &corev1.Pod{ObjectMeta: meta(), Spec: corev1.PodSpec{NodeName: claim.Name}}
			for _, pod.Status = range states {
				slim.Pod(pod)
				controller.ObservePod(pod.DeepCopy())
			}
			pod.DeletionTimestamp = new(metav1.NewTime(clock.Now()))
			controller.ObservePod(pod)
		}
		running := corev1.PodStatus{Phase: corev1.PodRunning}

		DescribeTable("counts only one that really ran", func(ran bool, last func() corev1.PodStatus) {
			for range 3 {
				claim := launch()
				ready(claim)
				visit(claim, corev1.PodStatus{Phase: corev1.PodPending}, last())
				after(time.Minute, claim)
				end(claim, time.Minute)
			}
			Expect(condition().IsFalse()).To(Equal(!ran))
		},
			Entry("a short Job", true, func() corev1.PodStatus { return corev1.PodStatus{Phase: corev1.PodSucceeded} }),
			Entry("a Job that failed", true, func() corev1.PodStatus {
				return corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: began()}}}
			}),
			Entry("a pod that ran and was scaled away", true, func() corev1.PodStatus { return running }),
			Entry("a pod that was only bound", false, func() corev1.PodStatus { return corev1.PodStatus{Phase: corev1.PodPending} }),
			Entry("a pod that the kubelet rejected", false, func() corev1.PodStatus {
				never := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown"}}
				return corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: never}}}
			}),
			Entry("a pod that the kubelet preempted", false, func() corev1.PodStatus {
				return corev1.PodStatus{Phase: corev1.PodRunning, Conditions: endedBy(corev1.PodReasonTerminationByKubelet)}
			}),
		)

		It("pauses after three nodes on which a pod started and was preempted, though each successor is a new pod", func() {
			Expect(config.Kube.DeleteAllOf(ctx, &corev1.Pod{})).To(Succeed())
			for range 3 {
				Expect(blocks()).To(BeEmpty())
				claim := launch()
				ready(claim)
				preempted := corev1.PodStatus{Phase: corev1.PodRunning, Conditions: endedBy(corev1.PodReasonPreemptionByScheduler)}
				visit(claim, running, preempted)
				after(2*time.Second, claim)
			}
			Expect(blocks()).To(HaveExactElements(HaveField("Kind", unused)))
		})

		It("does not hold a slow image pull against a node", func() {
			for range 3 {
				claim := launch()
				Expect(config.Kube.Create(ctx, &corev1.Pod{ObjectMeta: meta(), Spec: corev1.PodSpec{NodeName: claim.Name}})).To(Succeed())
				ready(claim)
				after(10 * time.Minute)
			}
			Expect(condition()).To(BeNil())
		})

		It("does not take nodes for unused whose Jobs ran before a restart", func() {
			var claims []*karpv1.NodeClaim
			for range 3 {
				claim := launch()
				ready(claim)
				visit(claim, corev1.PodStatus{Phase: corev1.PodSucceeded})
				after(time.Minute, claim)
				claims = append(claims, claim)
			}
			restart()
			after(time.Minute, claims...)
			Expect(condition()).To(BeNil())
		})
	})

	It("does not take a CapacityBuffer's nodes for unused before the first round after a restart", func() {
		var claims []*karpv1.NodeClaim
		for range 3 {
			claim := launch()
			buffered[claim.Status.ProviderID] = true
			ready(claim)
			after(time.Minute)
			claims = append(claims, claim)
		}
		clear(buffered)
		restart()
		after(time.Second, claims...)
		Expect(condition()).To(BeNil())
	})

	DescribeTable("counts nodes that are deleted before they are initialised", func(deadline time.Duration) {
		for range 2 {
			claim := launch()
			reach(claim, karpv1.ConditionTypeRegistered)
			end(claim, deadline)
		}
		Expect(condition()).To(HaveField("Reason", "NodesNotJoining"))
	}, Entry("after a minute", time.Minute), Entry("after an hour", time.Hour))

	DescribeTable("judges nodes that come and go while a pod waits", func(wasted bool, use func(*karpv1.NodeClaim)) {
		for range 3 {
			claim := launch()
			use(claim)
			ready(claim)
			after(time.Minute)
			end(claim, time.Minute)
		}
		if wasted {
			Expect(condition()).To(HaveField("Reason", "NodesUnused"))
		} else {
			Expect(condition()).To(BeNil())
		}
	},
		Entry("with no pod", true, func(*karpv1.NodeClaim) {}),
		Entry("with only a daemon", true, func(claim *karpv1.NodeClaim) {
			addPod(claim.Name, metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet"})
		}),
		Entry("with only a static pod", true, func(claim *karpv1.NodeClaim) {
			addPod(claim.Name, metav1.OwnerReference{APIVersion: "v1", Kind: "Node"})
			claim.Status.LastPodEventTime = metav1.NewTime(clock.Now())
		}),
		Entry("with a pod that core did not record", false, func(claim *karpv1.NodeClaim) { addPod(claim.Name) }),
		Entry("as headroom", false, func(claim *karpv1.NodeClaim) { buffered[claim.Status.ProviderID] = true }),
		Entry("as room for an evacuation", false, func(claim *karpv1.NodeClaim) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationRoom, `{"for":"Evacuation"}`)
		}),
		Entry("in a static pool", false, func(*karpv1.NodeClaim) {
			pool.Spec.Replicas = new(int64(1))
			Expect(config.Kube.Update(ctx, pool)).To(Succeed())
		}),
	)
})
