package cloudprovider_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A refused disk tier", func() {
	const small, large = "CLOUDNATIVE-2xCPU-4GB", "CLOUDNATIVE-4xCPU-8GB"
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	BeforeEach(func() {
		r = rig.New(simulator.Config{Facts: simulator.Facts{CloudNativeRefusesMaxIOPS: true, StarterRefusesMaxIOPS: true}})
		class = r.Class(spec{})
	})
	posts := func() []simulator.Call { return r.Simulator.CallsTo("POST", "/server") }
	claimFor := func(class *v1alpha1.UpCloudNodeClass, plans ...string) *karpv1.NodeClaim {
		return r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, plans...))
	}
	tierOf := func(class *v1alpha1.UpCloudNodeClass, plan string) string {
		return r.Launch(claimFor(class, plan)).Disks[0].Tier
	}
	offered := func(ctx context.Context, plan string) float64 {
		types := lo.Must(r.Cloud.GetInstanceTypes(ctx, r.Pool(class)))
		found, _ := lo.Find(types, func(t *core.InstanceType) bool { return t.Name == plan })
		Expect(found.Offerings.Available()).To(HaveLen(1))
		return found.Offerings[0].Price
	}
	// In cents: the plan, an address and 50 GB.
	priced := func(plan string, perGB float64) OmegaMatcher {
		return BeNumerically("~", (r.Simulator.Price(plan, "fi-hel1")+0.4812+50*perGB)/100, 1e-9)
	}
	const maxIOPS, standard = 0.0306, 0.0160
	addPlan := func(name string, refused ...string) {
		r.Simulator.AddPlan(simulator.Plan{Name: name, Family: "other", Cores: 2, MemoryMiB: 4096, Price: 0.01, RefusedTiers: refused})
		r.Refresh()
	}

	It("is not assumed: Cloud Native gets MaxIOPS where UpCloud takes it", func(ctx SpecContext) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts = simulator.Facts{} })
		Expect(tierOf(class, small)).To(Equal("maxiops"))
		Expect(offered(ctx, small)).To(priced(small, maxIOPS))
	})

	DescribeTable("is replaced for the same claim, and for the whole family from then on", func(ctx SpecContext, refusal simulator.Refusal) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.TierRefusal = refusal })
		Expect(offered(ctx, large)).To(priced(large, maxIOPS))
		claim := claimFor(class, small)
		Expect(r.Launch(claim).Disks).To(HaveExactElements(HaveField("Tier", "standard")))
		Expect(claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHourlyPrice, "0.0351"))
		Expect(offered(ctx, large)).To(priced(large, standard))
		Expect(tierOf(r.Class(spec{}), large)).To(Equal("standard"))
		Expect(tierOf(class, "PREMIUM-2xCPU-4GB")).To(Equal("maxiops"))
		Expect(posts()).To(HaveLen(4))
		r.Resolve(class)
		Expect(class.StatusConditions().IsTrue("Ready", v1alpha1.ConditionLaunchesHealthy)).To(BeTrue())
	},
		Entry("with the reported code", simulator.Refusal{}),
		Entry("with the documented one", simulator.Refusal{Status: 409, Code: "STORAGE_TIER_ILLEGAL"}),
		Entry("with a 403", simulator.Refusal{Status: 403, Code: "PLAN_TIER_FORBIDDEN"}),
	)

	It("is remembered over a restart, for a month, and drifts no node", func(ctx SpecContext) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.CloudNativeRefusesMaxIOPS = false })
		before, after := claimFor(class, small), claimFor(class, small)
		r.Launch(before)
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.CloudNativeRefusesMaxIOPS = true })
		r.Launch(after)
		r.Resolve(class)
		version := class.ResourceVersion
		r.Resolve(class)
		r.Restart()
		r.Refresh()
		r.Resolve(class)
		Expect(class.ResourceVersion).To(Equal(version))
		Expect(offered(ctx, small)).To(priced(small, standard))
		r.Simulator.ResetCalls()
		Expect(tierOf(class, large)).To(Equal("standard"))
		Expect(posts()).To(HaveLen(1))
		Expect(r.DriftReason(ctx, before)).To(BeEmpty())
		Expect(r.DriftReason(ctx, after)).To(BeEmpty())

		r.Clock.Step(30 * 24 * time.Hour)
		r.Resolve(class)
		Expect(class.Status.RefusedTiers).To(BeEmpty())
		Expect(offered(ctx, small)).To(priced(small, maxIOPS))
		Expect(r.DriftReason(ctx, after)).To(BeEmpty())
	})

	DescribeTable("is never replaced when it is not of our choosing", func(ctx SpecContext, storage func() v1alpha1.Storage) {
		Expect(tierOf(class, small)).To(Equal("standard"))
		r.Simulator.ResetCalls()
		fixed := r.Class(spec{Storage: storage()})
		claim := claimFor(fixed, small, large, "CLOUDNATIVE-1xCPU-4GB", "CLOUDNATIVE-1xCPU-8GB", "CLOUDNATIVE-2xCPU-8GB", "PREMIUM-8xCPU-16GB")
		Expect(r.Launch(claim)).To(And(HaveField("Plan", "PREMIUM-8xCPU-16GB"), HaveField("Disks", HaveExactElements(HaveField("Tier", "maxiops")))))
		Expect(r.Cloud.Create(ctx, claimFor(fixed, small))).Error().To(beReleased)
		Expect(posts()).To(HaveLen(2))
	},
		Entry("the user's", func() v1alpha1.Storage { return v1alpha1.Storage{Tier: "maxiops"} }),
		Entry("a private template's", func() v1alpha1.Storage {
			return v1alpha1.Storage{Template: r.Simulator.AddTemplate("fi-hel1", "golden", nil)}
		}),
	)

	It("costs Starter and Developer plans nothing, even one that lists no tier", func() {
		r.Simulator.AddPlan(simulator.Plan{Name: "DEV-2xCPU-4GB", Family: "developer", Cores: 2, MemoryMiB: 4096, StorageGB: 60, Price: 2})
		r.Refresh()
		Expect([]string{tierOf(class, "STARTER-2xCPU-4GB"), tierOf(class, "DEV-2xCPU-4GB")}).To(HaveEach("standard"))
		Expect(posts()).To(HaveLen(2))
	})

	It("leads to HDD only for a plan that has itself refused the others", func() {
		addPlan("ODD-A", "maxiops", "standard")
		addPlan("ODD-B", "maxiops")
		Expect([]string{tierOf(class, "ODD-A"), tierOf(class, "ODD-B")}).To(Equal([]string{"hdd", "standard"}))
	})

	It("leads to the next plan when every tier is refused", func() {
		addPlan("ODD-A", "maxiops", "standard", "hdd")
		for range 2 {
			Expect(r.Launch(claimFor(class, "ODD-A", "PREMIUM-2xCPU-4GB")).Plan).To(Equal("PREMIUM-2xCPU-4GB"))
		}
		Expect(posts()).To(HaveLen(5))
	})
})
