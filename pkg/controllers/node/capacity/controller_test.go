package capacity_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A node that lacks something", func() {
	DescribeTable("costs one launch, whichever plan comes next", func(storage v1alpha1.Storage, requests corev1.ResourceList, lack flaw) {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{Storage: storage})
		first := w.buy("", requests, lack)
		Expect(resources.Fits(requests, first.Status.Allocatable)).To(BeFalse(), "the first node is too small")
		claim := &karpv1.NodeClaim{}
		Expect(w.Kube.Get(w.ctx, client.ObjectKeyFromObject(first), claim)).To(Succeed())
		Expect(w.DriftReason(w.ctx, claim)).To(BeEmpty())
		w.remove(first)
		w.restart()
		for _, wait := range []time.Duration{0, 2 * time.Hour} {
			w.after(wait)
			next := w.buy("", requests, lack)
			Expect(resources.Fits(requests, next.Status.Allocatable)).To(BeTrue(), "after %s", wait)
			w.remove(next)
		}
	},
		Entry("reserved CPU", v1alpha1.Storage{}, list(cpu, "1800m"), reserves(cpu, "250m")),
		Entry("a core", v1alpha1.Storage{}, list(cpu, "1800m"), loses(cpu, "1")),
		Entry("reserved memory", v1alpha1.Storage{}, list(memory, "5Gi"), reserves(memory, "6Gi")),
		Entry("memory that the kernel keeps", v1alpha1.Storage{}, list(memory, "2500Mi"), loses(memory, "600Mi")),
		Entry("over half of its memory", v1alpha1.Storage{}, list(memory, "2500Mi"), loses(memory, "2000Mi")),
		Entry("huge pages", v1alpha1.Storage{}, list(memory, "2500Mi"), hasHugePages("1Gi")),
		Entry("reserved disk", v1alpha1.Storage{}, list(disk, "20G"), reserves(disk, "15G")),
		Entry("reserved disk, on a disk that may grow", v1alpha1.Storage{MaxSize: 500}, list(disk, "100G"), reserves(disk, "20G")),
	)

	DescribeTable("rules out every plan if a larger one would have no more", func(name corev1.ResourceName, request, limit string) {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		w.buy("", list(name, request), has(name, limit))
		claim := w.Claim(w.class)
		claim.Spec.Resources.Requests = list(name, request)
		Expect(w.Cloud.Create(w.ctx, claim)).Error().To(Satisfy(cloudprovider.IsInsufficientCapacityError))
		Expect(w.offers(larger, name)).To(Equal(milli(list(name, limit), name)))
	},
		Entry("a limit on pods", pods, "40", "20"),
		Entry("a file system that was not grown", disk, "30G", "9G"),
	)

	It("is believed over older nodes when it is too small for its pods", func() {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		for _, name := range []string{plan, plan, plan, sameSize} {
			w.buy(name, nil)
		}
		w.buy(plan, list(cpu, "1800m"), reserves(cpu, "250m"))
		Expect([]int64{w.offers(plan, cpu), w.offers(sameSize, cpu)}).To(HaveEach(BeEquivalentTo(1680)))

		By("a later node that lacks nothing")
		w.buy(larger, nil)
		Expect([]int64{w.offers(plan, cpu), w.offers(sameSize, cpu)}).To(HaveEach(BeEquivalentTo(1930)))
	})

	It("is outvoted by the sound nodes that were bought with it", func() {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		for _, flaws := range [][]flaw{nil, nil, {has(pods, "5")}} {
			w.buy(plan, list(pods, "40"), flaws...)
			w.Clock.Step(-time.Minute)
		}
		Expect([]int64{w.offers(plan, pods), w.offers(larger, pods)}).To(HaveEach(milli(list(pods, "110"), pods)))
	})

	It("says nothing of another class, or of its own once that is edited", func() {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		w.buy(plan, list(cpu, "1800m"), reserves(cpu, "250m"))
		w.Edit(w.class, func(s *v1alpha1.UpCloudNodeClassSpec) { s.Kubelet.SystemReserved = v1alpha1.Reservation{"cpu": "250m"} })
		w.after(0)
		Expect(w.offers(plan, cpu)).To(BeEquivalentTo(1680))
		w.class = w.Class(v1alpha1.UpCloudNodeClassSpec{UserData: "#!/bin/sh"})
		Expect(w.offers(plan, cpu)).To(BeEquivalentTo(1930))
	})

	It("leaves small plans usable when large ones reserve more than those have", func() {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		before := w.offers(plan, memory)
		w.buy("PREMIUM-8xCPU-32GB", list(memory, "27Gi"), reserves(memory, "4Gi"))
		Expect(before - w.offers(plan, memory)).To(Equal(milli(list(memory, "512Mi"), memory)))
	})

	It("holds other sizes to the memory that two plans have both lost", func() {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		before := w.offers(larger, memory)
		w.buy(plan, nil, loses(memory, "600Mi"))
		Expect(w.offers(larger, memory)).To(Equal(before))
		w.buy(sameSize, nil, loses(memory, "600Mi"))
		Expect(before - w.offers(larger, memory)).To(Equal(milli(list(memory, "456Mi"), memory)))
	})

	It("does not count huge pages twice once a NodeOverlay declares them", func() {
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		node := w.buy(plan, nil, hasHugePages("1Gi"))
		learned := w.instanceType(plan)
		overlaid := &cloudprovider.InstanceType{Capacity: learned.Capacity, Overhead: learned.Overhead}
		overlaid.ApplyCapacityOverlay(list(hugePages, "1Gi"))
		Expect([]int64{w.offers(plan, memory), milli(overlaid.Allocatable(), memory)}).To(HaveEach(milli(node.Status.Allocatable, memory)))
	})

	It("learns no GPUs for a class with time slices, and teaches no other class from it", func() {
		const twoGPUs, gpu = "GPU-12xCPU-128GB-2xL4", v1alpha1.ResourceNVIDIAGPU
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{Zones: []string{"fi-hel2"}})
		w.Simulator.AddPlan(simulator.Plan{Name: twoGPUs, Cores: 12, MemoryMiB: 128 << 10, GPUs: 2, GPUModel: "NVIDIA L4", Price: 120})
		w.Refresh()
		whole, sliced := w.class, w.Class(v1alpha1.UpCloudNodeClassSpec{Zones: []string{"fi-hel2"}, GPU: v1alpha1.GPU{TimeSlices: 4}})
		w.class = sliced
		w.buy(twoGPUs, list(gpu, "8"), has(gpu, "1"))
		Expect(w.offers(twoGPUs, gpu)).To(BeEquivalentTo(8000))
		w.class = whole
		Expect(w.offers(twoGPUs, gpu)).To(BeEquivalentTo(2000))
		w.buy(twoGPUs, list(gpu, "2"), has(gpu, "1"))
		Expect(w.offers(twoGPUs, gpu)).To(BeEquivalentTo(1000))
		w.class = sliced
		Expect(w.offers(twoGPUs, gpu)).To(BeEquivalentTo(8000))
	})

	It("learns too few GPUs, but not that they have yet to appear", func() {
		const twoGPUs, gpu = "GPU-12xCPU-128GB-2xL4", v1alpha1.ResourceNVIDIAGPU
		w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
		w.Simulator.AddPlan(simulator.Plan{Name: twoGPUs, Cores: 12, MemoryMiB: 128 << 10, GPUs: 2, GPUModel: "NVIDIA L4", Price: 120})
		w.Refresh()
		w.buy(twoGPUs, list(gpu, "2"))
		node := w.buy(twoGPUs, list(gpu, "2"), has(gpu, "0"))
		Expect(w.offers(twoGPUs, gpu)).To(BeEquivalentTo(2000))
		w.change(node, has(gpu, "1"))
		Expect(w.offers(twoGPUs, gpu)).To(BeEquivalentTo(1000))
	})
})

var _ = DescribeTableSubtree("One node with odd figures", func(name corev1.ResourceName, odd flaw) {
	var w *world
	BeforeEach(func() { w = newWorld(v1alpha1.UpCloudNodeClassSpec{}) })

	It("changes nothing beside a sound one, even if its pods no longer fit", func() {
		w.buy(plan, nil)
		sound, other := w.offers(plan, name), w.offers(sameSize, name)
		w.change(w.buy(plan, corev1.ResourceList{name: w.instanceType(plan).Allocatable()[name]}), odd)
		w.restart()
		Expect(w.offers(plan, name)).To(Equal(sound))
		Expect(w.offers(sameSize, name)).To(Equal(other))
	})

	It("is outvoted by the next node, and says nothing of other sizes", func() {
		estimate, other := w.offers(plan, name), w.offers(larger, name)
		w.buy(plan, nil, odd)
		Expect(w.offers(plan, name)).To(BeNumerically("<", estimate))
		Expect(w.offers(larger, name)).To(Equal(other))
		w.buy(plan, nil)
		Expect(w.offers(plan, name)).To(BeNumerically(">=", estimate))
	})

	It("is forgotten hours after it has gone, and after a month if a second agreed", func() {
		estimate := w.offers(plan, name)
		w.remove(w.buy(plan, nil, odd))
		w.after(8 * time.Hour)
		Expect(w.offers(plan, name)).To(Equal(estimate))

		w.remove(w.buy(plan, nil, odd))
		w.after(29 * 24 * time.Hour)
		w.restart()
		Expect(w.offers(plan, name)).To(BeNumerically("<", estimate))
		w.after(2 * 24 * time.Hour)
		Expect(w.offers(plan, name)).To(Equal(estimate))
	})
},
	Entry("in memory capacity", memory, loses(memory, "1500Mi")), Entry("in reserved memory", memory, reserves(memory, "1500Mi")),
	Entry("in huge pages", memory, hasHugePages("1500Mi")), Entry("in CPU", cpu, reserves(cpu, "1")),
	Entry("in disk", disk, reserves(disk, "10G")), Entry("in pods", pods, has(pods, "5")),
)

var _ = DescribeTable("A report that cannot be the plan's is ignored", func(amount string) {
	w := newWorld(v1alpha1.UpCloudNodeClassSpec{})
	estimate := w.offers(plan, memory)
	w.buy(plan, nil, has(memory, amount))
	Expect(w.offers(plan, memory)).To(Equal(estimate))
}, Entry("nothing yet", "0"), Entry("a server that was halved", "2000Mi"), Entry("more than the plan has", "4097Mi"))
