package cloudprovider_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A class with GPU time slices", func() {
	const oneGPU, twoGPUs = "GPU-8xCPU-64GB-1xL4", "GPU-12xCPU-128GB-2xL4"
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	gpus := func(list corev1.ResourceList) int64 { return new(list[v1alpha1.ResourceNVIDIAGPU]).Value() }
	typeOf := func(ctx SpecContext, plan string) *core.InstanceType {
		GinkgoHelper()
		types, err := r.Cloud.GetInstanceTypes(ctx, r.Pool(class))
		Expect(err).NotTo(HaveOccurred())
		return lo.KeyBy(types, func(t *core.InstanceType) string { return t.Name })[plan]
	}
	launch := func() *karpv1.NodeClaim {
		claim := r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, oneGPU))
		r.Launch(claim)
		return claim
	}
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		r.Simulator.AddPlan(simulator.Plan{Name: twoGPUs, Cores: 12, MemoryMiB: 128 << 10, GPUs: 2, GPUModel: "NVIDIA L4", Price: 120})
		r.Refresh()
		class = r.Class(spec{Zones: []string{"fi-hel2"}, GPU: v1alpha1.GPU{TimeSlices: 4}})
	})

	It("offers slices of each GPU, and follows an edit", func(ctx SpecContext) {
		Expect(gpus(typeOf(ctx, twoGPUs).Allocatable())).To(BeEquivalentTo(8))
		Expect(typeOf(ctx, twoGPUs).Requirements.Get(v1alpha1.LabelInstanceGPUCount).Values()).To(ConsistOf("2"))
		Expect(typeOf(ctx, "STARTER-2xCPU-4GB").Capacity).NotTo(HaveKey(v1alpha1.ResourceNVIDIAGPU))
		r.Edit(class, func(s *spec) { s.GPU.TimeSlices = 0 })
		Expect(gpus(typeOf(ctx, twoGPUs).Allocatable())).To(BeEquivalentTo(2))
	})

	It("counts whole GPUs against the account's quota", func(ctx SpecContext) {
		r.Simulator.SetGPUStock(twoGPUs, "fi-hel2", 5)
		r.Simulator.SetQuota(simulator.QuotaGPUs, 2)
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
		Expect(typeOf(ctx, twoGPUs).Offerings.Available()).To(HaveLen(1))
		launch()
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
		Expect(typeOf(ctx, twoGPUs).Offerings.Available()).To(BeEmpty())
		Expect(typeOf(ctx, oneGPU).Offerings.Available()).To(HaveLen(1))
	})

	It("gives a claim slices and the label of whole GPUs, also after a restore", func(ctx SpecContext) {
		claim := launch()
		Expect(gpus(claim.Status.Capacity)).To(BeEquivalentTo(4))
		whole := HaveField("Labels", HaveKeyWithValue(v1alpha1.LabelInstanceGPUCount, "1"))
		Expect(r.Cloud.Get(ctx, claim.Status.ProviderID)).To(whole)
		Expect(r.Cloud.List(ctx)).To(ConsistOf(whole))

		Expect(r.Kube.Delete(ctx, claim)).To(Succeed())
		r.Clock.Step(90 * time.Minute)
		restored := &karpv1.NodeClaim{Spec: claim.Spec, ObjectMeta: metav1.ObjectMeta{Name: claim.Name, UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(r.Clock.Now())}}
		Expect(r.Kube.Create(ctx, restored)).To(Succeed())
		r.Restart()
		r.Refresh()
		r.Launch(restored)
		Expect(restored).To(And(whole, HaveField("Status.ProviderID", claim.Status.ProviderID)))
		Expect(gpus(restored.Status.Allocatable)).To(BeEquivalentTo(4))
	})

	It("drifts a node only when the number of slices changes", func(ctx SpecContext) {
		r.Edit(class, func(s *spec) { s.GPU.TimeSlices = 0 })
		claim := launch()
		r.Edit(class, func(s *spec) { s.GPU.TimeSlices = 1 })
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())
		r.Edit(class, func(s *spec) { s.GPU.TimeSlices = 2 })
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(v1alpha1.DriftNodeClass))
	})
})
