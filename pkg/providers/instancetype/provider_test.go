package instancetype_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type spec = v1alpha1.UpCloudNodeClassSpec

var _ = Describe("Instance types", func() {
	var r *rig.Rig
	BeforeEach(func() { r = rig.New(simulator.Config{}) })
	list := func(class *v1alpha1.UpCloudNodeClass, requirements ...karpv1.NodeSelectorRequirementWithMinValues) map[string]*cloudprovider.InstanceType {
		GinkgoHelper()
		types, err := r.Cloud.GetInstanceTypes(context.Background(), r.Pool(class, requirements...))
		Expect(err).NotTo(HaveOccurred())
		return lo.KeyBy(types, func(t *cloudprovider.InstanceType) string { return t.Name })
	}
	beAvailable := func(available bool) OmegaMatcher {
		return HaveField("Offerings", HaveExactElements(HaveField("Available", available)))
	}

	It("define every well-known key, with legal values", func() {
		r.Simulator.AddPlan(simulator.Plan{Name: "GPU-ODD", Cores: 1, MemoryMiB: 4096, GPUs: 1, GPUModel: " NVIDIA RTX PRO™ 6000 (Server) ", Price: 1})
		r.Simulator.AddPlan(simulator.Plan{Name: "NOT A LABEL", Cores: 1, MemoryMiB: 4096, Price: 1})
		r.Refresh()
		types := list(r.Class(spec{}))
		Expect(types).To(HaveLen(len(r.Simulator.Plans()) - 1))
		for _, t := range types {
			for key := range karpv1.WellKnownLabels.Clone().Delete(karpv1.NodePoolLabelKey) {
				Expect(t.Requirements).To(HaveKey(key))
				for _, value := range t.Requirements[key].Values() {
					Expect(validation.IsValidLabelValue(value)).To(BeEmpty())
				}
			}
		}
		Expect(types["GPU-ODD"].Requirements.Get(v1alpha1.LabelInstanceGPUModel).Values()).To(ConsistOf("NVIDIA-RTX-PRO-6000-Server"))
	})

	DescribeTable("are priced as whole nodes, in cents an hour", func(plan string, storage v1alpha1.Storage, interfaces []v1alpha1.Interface, cents float64) {
		offering := list(r.Class(spec{Storage: storage, Network: v1alpha1.Network{Interfaces: interfaces}}))[plan].Offerings[0]
		Expect(offering.Price * 100).To(BeNumerically("~", cents, 1e-9))
	},
		Entry("a bundle", "STARTER-2xCPU-4GB", v1alpha1.Storage{}, nil, 1.7857),
		Entry("a disk smaller than the bundle", "PREMIUM-2xCPU-8GB", v1alpha1.Storage{Size: 60}, nil, 5.6547),
		Entry("a disk beyond the bundle, in full", "PREMIUM-2xCPU-8GB", v1alpha1.Storage{Size: 120}, nil, 9.3267),
		Entry("a small disk of another tier than the bundle", "PREMIUM-2xCPU-8GB", v1alpha1.Storage{Size: 20, Tier: "standard"}, nil, 5.6547+20*0.0160),
		Entry("a disk of another tier than the bundle", "STARTER-2xCPU-4GB", v1alpha1.Storage{Size: 80, Tier: "maxiops"}, nil, 1.7857+80*0.0306),
		Entry("no bundle", "CLOUDNATIVE-2xCPU-4GB", v1alpha1.Storage{}, nil, 2.2321+50*0.0306+0.4812),
		Entry("no public IPv4", "CLOUDNATIVE-2xCPU-4GB", v1alpha1.Storage{Tier: "standard"},
			[]v1alpha1.Interface{{Type: "utility"}, {Type: "public", IPFamilies: []v1alpha1.IPFamily{"IPv6"}}}, 2.2321+50*0.0160),
	)

	It("are unavailable without a price for the plan or for an extra", func() {
		r.Simulator.SetPrice("STARTER-2xCPU-4GB", "", 0)
		r.Simulator.SetItemPrice("storage_maxiops", "fi-hel1", -1)
		r.Refresh()
		types := list(r.Class(spec{}))
		Expect(types["STARTER-2xCPU-4GB"]).To(beAvailable(false))
		Expect(types["CLOUDNATIVE-2xCPU-4GB"]).To(beAvailable(false))
		Expect(types["PREMIUM-2xCPU-4GB"]).To(beAvailable(true))
	})

	It("offer a discontinued plan only to a pool that names it or its family", func() {
		class := r.Class(spec{})
		Expect(list(class)["2xCPU-4GB"]).To(beAvailable(false))
		Expect(list(class, rig.In(corev1.LabelInstanceTypeStable, "2xCPU-4GB"))["2xCPU-4GB"]).To(beAvailable(true))
		Expect(list(class, rig.In(v1alpha1.LabelInstanceFamily, "general"))["2xCPU-4GB"]).To(beAvailable(true))
	})

	It("leave out a Developer plan for an explicit MaxIOPS disk", func() {
		const plan = "DEV-1xCPU-1GB-10GB"
		r.Simulator.SetPrice(plan, "", 0.4)
		r.Refresh()
		family := rig.In(v1alpha1.LabelInstanceFamily, "dev")
		Expect(list(r.Class(spec{}), family)[plan]).To(beAvailable(true))
		Expect(list(r.Class(spec{Storage: v1alpha1.Storage{Tier: "maxiops"}}), family)[plan]).To(beAvailable(false))
	})

	It("keep a retired plan that a node uses, also after a restart, so that core does not drift it", func() {
		class := r.Class(spec{})
		plan := r.Launch(r.Claim(class)).Plan
		before := list(class)[plan]
		r.Simulator.RetirePlan(plan)
		for _, restart := range []bool{false, true} {
			if restart {
				r.Restart()
			}
			r.Refresh()
			Expect(list(class)[plan]).To(And(beAvailable(false), HaveField("Requirements", Equal(before.Requirements))))
		}
	})

	It("keep an offering in a zone that is not usable, but do not spread over it", func() {
		template := r.Simulator.AddTemplate("fi-hel2", "golden", nil)
		t := list(r.Class(spec{Zones: []string{"fi-hel1", "fi-hel2"}, Storage: v1alpha1.Storage{Template: template}}))["PREMIUM-2xCPU-4GB"]
		Expect(t.Offerings).To(HaveExactElements(HaveField("Available", false), HaveField("Available", true)))
		Expect(t.Requirements.Get(corev1.LabelTopologyZone).Values()).To(ConsistOf("fi-hel2"))
	})

	It("take their ephemeral storage from each class's disk", func() {
		for size, capacity := range map[int]string{0: "46G", 80: "76G"} {
			t := list(r.Class(spec{Storage: v1alpha1.Storage{Size: size}}))["CLOUDNATIVE-2xCPU-4GB"]
			Expect(t.Capacity.StorageEphemeral().String()).To(Equal(capacity))
		}
	})

	It("leave room for RKE2's kube-proxy", func() {
		allocatable := list(r.Class(spec{Bootstrap: &v1alpha1.Bootstrap{RKE2: &v1alpha1.AgentBootstrap{}}}))["PREMIUM-2xCPU-4GB"].Allocatable()
		Expect([]string{allocatable.Cpu().String(), allocatable.Pods().String()}).To(Equal([]string{"1680m", "109"}))
	})

	It("come from memory, stay the same objects until something changes, and survive a failed refresh", func(ctx SpecContext) {
		class := r.Class(spec{})
		before := list(class)["STARTER-2xCPU-4GB"]
		r.Refresh()
		mend := r.Simulator.Forbid("GET", "")
		Expect(r.InstanceTypes.RefreshPlans(ctx, nil)).NotTo(Succeed())
		Expect(r.Pricing.Refresh(ctx)).NotTo(Succeed())
		mend()
		r.Simulator.ResetCalls()
		r.Clock.Step(time.Hour)
		Expect(list(class)["STARTER-2xCPU-4GB"]).To(BeIdenticalTo(before))
		Expect(r.Simulator.Calls()).To(BeEmpty())

		r.Simulator.SetPrice("STARTER-2xCPU-4GB", "", 9)
		r.Refresh()
		Expect(list(class)["STARTER-2xCPU-4GB"].Offerings[0].Price).To(BeNumerically("~", 0.09))
		Expect(before.Offerings[0].Price).To(BeNumerically("~", 0.017857))
	})
})
