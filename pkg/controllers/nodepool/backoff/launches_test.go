package backoff_test

import (
	"context"
	"math"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/backoff"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// demand is a pod that needs a node of its own, in any zone unless it names one.
type demand struct {
	zone  string
	claim *karpv1.NodeClaim
	runs  bool
}

// world stands in for core around the real launcher and controller, a minute at a time. A good server is ready after
// one minute, and a broken one is deleted after 15.
type world struct {
	*rig.Rig
	controller *backoff.Controller
	events     *record.FakeRecorder
	class      *v1alpha1.UpCloudNodeClass
	pool       *karpv1.NodePool
	broken     func(plan, zone string) bool

	pods []*demand
	// wasted holds the hourly price of each broken server, which is billed for one hour.
	wasted []float64
}

func newWorld(broken func(plan, zone string) bool, zones ...string) *world {
	w := &world{Rig: rig.New(simulator.Config{}), broken: broken, events: record.NewFakeRecorder(1000)}
	w.Clock.SetTime(w.Clock.Now().Truncate(time.Second).Add(time.Second))
	w.class = w.Class(v1alpha1.UpCloudNodeClassSpec{Zones: zones})
	w.pool = w.Pool(w.class, rig.In(v1alpha1.LabelInstanceFamily, "premium"))
	w.restart()
	return w
}

func (w *world) restart() {
	w.Resolve(w.class)
	w.Restart()
	w.Refresh()
	w.controller = backoff.NewController(backoff.Config{
		Kube: w.Kube, Recorder: events.NewRecorder(w.events), Clock: w.Clock, Availability: w.InstanceTypes.Availability,
		HasBufferPods: func(string) bool { return true },
	})
	w.Cloud = cloudprovider.New(cloudprovider.Config{
		Servers: w.Servers, Launcher: w.Launcher, Adopter: w.Adopter, Deleter: w.Deleter, Ledger: w.Ledger, Joins: w.Joins,
		Clock: w.Clock, Kube: w.Kube, InstanceTypes: w.InstanceTypes, Guard: w.controller,
	})
	w.Resolve(w.class)
	for _, pod := range w.pods {
		if pod.claim != nil {
			w.controller.Observe(pod.claim.DeepCopy())
		}
	}
}

func (w *world) add(count int, zone string) []*demand {
	pods := lo.Times(count, func(int) *demand { return &demand{zone: zone} })
	w.pods = append(w.pods, pods...)
	return pods
}

func (w *world) run(ctx context.Context, length time.Duration) {
	GinkgoHelper()
	for range length / time.Minute {
		w.Clock.Step(time.Minute - time.Second)
		for _, pod := range w.pods {
			w.age(ctx, pod)
		}
		Expect(w.controller.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(w.pool)})).Error().To(Succeed())
		w.Clock.Step(time.Second)
		for _, pod := range w.pods {
			if pod.claim == nil && w.offers(ctx, pod.zone) {
				w.launch(ctx, pod)
			}
		}
	}
}

func (w *world) offers(ctx context.Context, zone string) bool {
	return lo.SomeBy(lo.Must(w.Cloud.GetInstanceTypes(ctx, w.pool)), func(t *core.InstanceType) bool {
		return lo.SomeBy(t.Offerings.Available(), func(o *core.Offering) bool { return zone == "" || o.Zone() == zone })
	})
}

func (w *world) launch(ctx context.Context, pod *demand) {
	claim := w.Claim(w.class, w.pool.Spec.Template.Spec.Requirements...)
	claim.Labels = map[string]string{karpv1.NodePoolLabelKey: w.pool.Name}
	if pod.zone != "" {
		claim.Spec.Requirements = append(claim.Spec.Requirements, rig.In(corev1.LabelTopologyZone, pod.zone))
	}
	created, err := w.Cloud.Create(ctx, claim)
	if err != nil {
		Expect(core.IsInsufficientCapacityError(err)).To(BeTrue(), "%v", err)
		w.remove(ctx, claim)
		return
	}
	pod.claim = lifecycle.PopulateNodeClaimDetails(claim, created)
	w.controller.Observe(pod.claim.DeepCopy())
	if plan, zone := offeringOf(pod); w.broken(plan, zone) {
		w.wasted = append(w.wasted, w.Simulator.Price(plan, zone))
	}
}

func (w *world) age(ctx context.Context, pod *demand) {
	switch {
	case pod.claim == nil, pod.runs:
	case !w.broken(offeringOf(pod)):
		pod.runs = true
		pod.claim.Status.Conditions = []status.Condition{{
			Type: karpv1.ConditionTypeInitialized, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.Clock.Now()),
		}}
		w.controller.Observe(pod.claim.DeepCopy())
	case w.Clock.Since(pod.claim.CreationTimestamp.Time) > 14*time.Minute:
		w.remove(ctx, pod.claim)
		pod.claim = nil
	}
}

func (w *world) remove(ctx context.Context, claim *karpv1.NodeClaim) {
	Expect(w.Kube.Delete(ctx, claim)).To(Succeed())
	claim.DeletionTimestamp = new(metav1.NewTime(w.Clock.Now()))
	w.controller.Observe(claim)
}

func offeringOf(pod *demand) (plan, zone string) {
	return pod.claim.Labels[corev1.LabelInstanceTypeStable], pod.claim.Labels[corev1.LabelTopologyZone]
}

func allRun(pods []*demand) bool { return lo.EveryBy(pods, func(pod *demand) bool { return pod.runs }) }

var _ = Describe("Launches while some servers never join", func() {
	const first, second, third, smallest = "fi-hel1", "fi-hel2", "de-fra1", "PREMIUM-1xCPU-1GB"
	inFirstZone := func(_, zone string) bool { return zone == first }

	DescribeTable("move to what works after one round", func(ctx context.Context, broken func(plan, zone string) bool, zones ...string) {
		w := newWorld(broken, zones...)
		pods := w.add(4, "")
		w.run(ctx, 19*time.Minute)
		Expect(allRun(pods)).To(BeTrue())
		Expect(w.events.Events).To(Receive(ContainSubstring("NodesNotJoining")))

		w.restart()
		later := w.add(2, "")
		w.run(ctx, 2*time.Minute)
		Expect(allRun(later)).To(BeTrue())
		Expect(w.wasted).To(HaveLen(4))
	},
		Entry("from a zone", inFirstZone, first, second),
		Entry("from a plan", func(plan, _ string) bool { return plan == smallest }, first),
	)

	It("slow down in a bad zone whatever the good one does, and never wait in the good one", func(ctx context.Context) {
		w := newWorld(inFirstZone, first, second)
		w.add(3, first)
		for range 12 {
			good := w.add(1, second)
			w.run(ctx, 2*time.Minute)
			Expect(allRun(good)).To(BeTrue())
			w.run(ctx, 13*time.Minute)
		}
		// Without a pause, the three pods would get 36 servers.
		Expect(len(w.wasted)).To(BeNumerically("<=", 3+7))
		Expect(lo.Mean(w.wasted)).To(BeNumerically("<", 1.5*w.wasted[0]))

		w.broken = func(string, string) bool { return false }
		w.run(ctx, 65*time.Minute)
		Expect(allRun(w.pods)).To(BeTrue())
	})

	// If the whole pool is paused at its first timeout, 5 pods get 5 servers and then 12 trials in 12 hours.
	DescribeTable("waste little more than that if all fail", func(ctx context.Context, restarts bool, zones ...string) {
		const oneOffering = 5 + 12
		w := newWorld(func(string, string) bool { return true }, zones...)
		w.add(5, "")
		wastedBeforePause := math.MaxInt
		for minute := 1; minute <= 12*60; minute++ {
			w.run(ctx, time.Minute)
			if pauses := w.InstanceTypes.Availability.PoolPauses(w.class, w.pool); len(pauses) > 0 && pauses[0].Strikes > 0 {
				wastedBeforePause = min(wastedBeforePause, len(w.wasted))
			}
			if restarts && minute%37 == 0 {
				w.restart()
			}
		}
		Expect(wastedBeforePause).To(BeNumerically("<=", 5+2))
		GinkgoWriter.Printf("%d servers, for the price of %.1f of the cheapest\n", len(w.wasted), lo.Sum(w.wasted)/w.wasted[0])
		Expect(len(w.wasted)).To(BeNumerically("<=", oneOffering+2))
		Expect(lo.Sum(w.wasted)).To(BeNumerically("<=", 1.5*oneOffering*w.wasted[0]))
	},
		Entry("in one zone", false, first),
		Entry("in three zones", false, first, second, third),
		Entry("in three zones, through restarts", true, first, second, third),
	)
})
