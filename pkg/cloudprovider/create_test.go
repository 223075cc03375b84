package cloudprovider_test

import (
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type spec = v1alpha1.UpCloudNodeClassSpec

var beReleased = MatchError(core.IsInsufficientCapacityError, "IsInsufficientCapacityError")

var _ = Describe("Create", func() {
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	posts := func() []simulator.Call { return r.Simulator.CallsTo("POST", "/server") }
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		class = r.Class(spec{Zones: []string{"fi-hel1", "fi-hel2"}})
	})

	It("launches the cheapest plan that fits in one call, and describes it", func() {
		claim := r.Claim(class)
		claim.Spec.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("2Gi")}
		r.Simulator.ResetCalls()
		server := r.Launch(claim)
		Expect(r.Simulator.Calls()).To(HaveLen(1))
		Expect(claim.Labels).To(Equal(map[string]string{
			"node.kubernetes.io/instance-type": "STARTER-2xCPU-4GB", "topology.kubernetes.io/zone": "fi-hel1", "topology.kubernetes.io/region": "fi-hel1",
			"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "karpenter.sh/capacity-type": "on-demand",
			"karpenter.k8s.upcloud/instance-cpu": "2", "karpenter.k8s.upcloud/instance-memory": "4096", "karpenter.k8s.upcloud/instance-family": "starter",
			"karpenter.k8s.upcloud/instance-storage-size": "30", "karpenter.k8s.upcloud/instance-storage-tier": "standard",
			"karpenter.k8s.upcloud/instance-gpu-count": "0", "karpenter.k8s.upcloud/instance-public-traffic-out": "0",
		}))
		Expect(claim.Annotations).To(And(
			HaveKeyWithValue(v1alpha1.AnnotationRootDisk, server.Disks[0].UUID), HaveKeyWithValue(v1alpha1.AnnotationHourlyPrice, "0.0179"),
		))
		Expect(claim.Status.Capacity.Memory().String()).To(Equal("3788Mi"))
		Expect(server.CreateRequest).To(And(ContainSubstring(`"password_delivery":"none"`), Not(ContainSubstring(`"tier"`))))
	})

	Describe("of a spot-only claim that names an on-demand plan", func() {
		claimIn := func(pool *karpv1.NodePool) *karpv1.NodeClaim {
			claim := r.Claim(class, rig.In(karpv1.CapacityTypeLabelKey, "spot"), rig.In(corev1.LabelInstanceTypeStable, "STARTER-4xCPU-8GB"))
			if pool != nil {
				claim.Labels = map[string]string{karpv1.NodePoolLabelKey: pool.Name}
			}
			return claim
		}
		It("launches it when the pool allows on-demand", func() {
			claim := claimIn(r.Pool(class))
			Expect(r.Launch(claim).Plan).To(Equal("STARTER-4xCPU-8GB"))
			Expect(claim.Labels).To(HaveKeyWithValue(karpv1.CapacityTypeLabelKey, "on-demand"))
		})
		It("does not when the pool asks for spot, or there is no pool", func(ctx SpecContext) {
			Expect(r.Cloud.Create(ctx, claimIn(r.Pool(class, rig.In(karpv1.CapacityTypeLabelKey, "spot"))))).Error().To(beReleased)
			Expect(r.Cloud.Create(ctx, claimIn(nil))).Error().To(beReleased)
			Expect(posts()).To(BeEmpty())
		})
	})

	It("walks past sold-out offerings in one call, and remembers them for three minutes", func() {
		r.Simulator.SetSoldOut("STARTER-1xCPU-1GB", "", true)
		Expect(r.Launch(r.Claim(class)).Plan).To(Equal("PREMIUM-1xCPU-1GB"))
		Expect(posts()).To(HaveLen(3))
		r.Simulator.SetSoldOut("STARTER-1xCPU-1GB", "", false)
		Expect(r.Launch(r.Claim(class)).Plan).To(Equal("PREMIUM-1xCPU-1GB"))
		r.Clock.Step(3 * time.Minute)
		Expect(r.Launch(r.Claim(class)).Plan).To(Equal("STARTER-1xCPU-1GB"))
	})

	DescribeTable("keeps an explicit tier, and learns that a family refuses it", func(refusal simulator.Refusal) {
		r.Simulator.Configure(func(c *simulator.Config) {
			c.Facts = simulator.Facts{StarterRefusesMaxIOPS: true, TierRefusal: refusal}
		})
		fast := r.Class(spec{Storage: v1alpha1.Storage{Tier: "maxiops"}})
		for range 2 {
			server := r.Launch(r.Claim(fast, rig.In(v1alpha1.LabelInstanceCPU, "2")))
			Expect(server).To(And(HaveField("Plan", HavePrefix("PREMIUM")), HaveField("Disks", HaveExactElements(HaveField("Tier", "maxiops")))))
		}
		Expect(posts()).To(HaveLen(3))
		Expect(r.Launch(r.Claim(class)).Plan).To(HavePrefix("STARTER"))
	},
		Entry("with the documented code", simulator.Refusal{Status: 409, Code: "STORAGE_TIER_ILLEGAL"}),
		Entry("with a vague one", simulator.Refusal{Status: 400, Code: "VALIDATION_ERROR"}),
		Entry("with an unknown one", simulator.Refusal{Status: 409, Code: "SOMETHING_NEW"}),
		Entry("with an unknown 403", simulator.Refusal{Status: 403, Code: "SOMETHING_NEW"}),
		Entry("with a code that names the plan", simulator.Refusal{Status: 400, Code: "PLAN_STORAGE_TIER_INVALID"}),
	)

	It("makes one attempt at a quota, and then offers only what fits", func(ctx SpecContext) {
		r.Simulator.SetQuota(simulator.QuotaCores, 1)
		Expect(r.Cloud.Create(ctx, r.Claim(class, rig.In(v1alpha1.LabelInstanceCPU, "8")))).Error().To(And(beReleased, MatchError(ContainSubstring("raise the account's limit"))))
		Expect(r.Cloud.Create(ctx, r.Claim(class, rig.In(v1alpha1.LabelInstanceCPU, "2", "4")))).Error().To(beReleased)
		Expect(posts()).To(HaveLen(1))
		Expect(r.Launch(r.Claim(class)).Cores).To(Equal(1))
	})

	DescribeTable("takes a class out of use for a stated time", func(ctx SpecContext, status int, code, reason string, attempts int, othersToo bool) {
		other := r.Class(spec{})
		mend := r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Status: status, Code: code})
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(beReleased)
		Expect(posts()).To(HaveLen(attempts))
		mend()
		r.Resolve(class)
		r.Resolve(other)
		Expect(class.StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)).To(And(HaveField("Reason", reason), HaveField("Message", ContainSubstring("until 20"))))
		Expect(other.StatusConditions().Root().IsFalse()).To(Equal(othersToo))

		r.Clock.Step(3 * time.Minute)
		r.Resolve(class)
		Expect(r.Launch(r.Claim(class)).Plan).To(Equal("STARTER-1xCPU-1GB"))
	},
		Entry("without credits", 402, "INSUFFICIENT_CREDITS", "InsufficientCredits", 1, true),
		Entry("with bad credentials", 401, "AUTHENTICATION_FAILED", "AuthenticationFailed", 1, true),
		Entry("without permission", 403, "STORAGE_FORBIDDEN", "PermissionDenied", 1, false),
		Entry("with a bad setting", 409, "INVALID_USERNAME", "ConfigurationRefused", 1, false),
		Entry("when a vague refusal follows it from plan to plan", 400, "VALIDATION_ERROR", "ConfigurationRefused", 4, false),
	)

	DescribeTable("adopts the server of a lost answer", func(fault simulator.Fault) {
		fault.Method, fault.Path, fault.After, fault.Times = "POST", "/server", true, 1
		r.Simulator.Inject(fault)
		r.Simulator.Configure(func(c *simulator.Config) { c.Delays.Listing = 20 * time.Second })
		claim := r.Claim(class)
		server := r.Launch(claim)
		Expect(posts()).To(HaveLen(1))
		Expect(claim.Annotations).To(And(HaveKeyWithValue(v1alpha1.AnnotationRootDisk, server.Disks[0].UUID), HaveKeyWithValue(v1alpha1.AnnotationHash, class.Hash())))
	},
		Entry("after a dropped connection", simulator.Fault{Drop: true}),
		Entry("after a proxy's 502", simulator.Fault{Status: 502, Format: simulator.NotJSON}),
		Entry("after an answer too large to read", simulator.Fault{Oversize: 17 << 20}),
	)

	It("gives a claim up after an unclear failure, never sends it again, and benches nothing", func(ctx SpecContext) {
		r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Status: 503, Times: 1})
		claim, began := r.Claim(class), r.Clock.Now()
		for range 2 {
			Expect(r.Cloud.Create(ctx, claim)).Error().To(beReleased)
		}
		Expect(r.Clock.Since(began)).To(Equal(30 * time.Second))
		Expect(posts()).To(HaveLen(1))
		Expect(r.Launch(r.Claim(class))).To(And(HaveField("Plan", "STARTER-1xCPU-1GB"), HaveField("Zone", "fi-hel1")))
	})

	It("never sends a claim that an earlier leader left, and lets an adopted server drift if its class has changed", func(ctx SpecContext) {
		sent, unsent := r.Claim(class), r.Claim(class)
		Expect(r.Cloud.Create(ctx, sent)).NotTo(BeNil())
		r.Edit(class, func(s *spec) { s.UserData = "#!/bin/sh\n" })
		r.Restart()
		r.Refresh()
		r.Launch(sent)
		Expect(r.Cloud.Create(ctx, unsent)).Error().To(beReleased)
		Expect(posts()).To(HaveLen(1))
		Expect(r.DriftReason(ctx, sent)).To(BeEquivalentTo("NodeClassDrift"))
	})

	It("buys nothing for a claim that is gone or could not register in time", func(ctx SpecContext) {
		gone, late := r.Claim(class), r.Claim(class)
		Expect(r.Kube.Delete(ctx, gone)).To(Succeed())
		Expect(r.Cloud.Create(ctx, gone)).Error().To(beReleased)
		r.Clock.Step(11 * time.Minute)
		Expect(r.Cloud.Create(ctx, late)).Error().To(beReleased)
		Expect(posts()).To(BeEmpty())
	})

	It("refuses a class that is not ready, and waits for one that has not been checked since its last edit", func(ctx SpecContext) {
		Expect(r.Cloud.Create(ctx, r.Claim(r.Class(spec{Zones: []string{"nowhere"}})))).Error().To(MatchError(core.IsNodeClassNotReadyError, "IsNodeClassNotReadyError"))
		class.Generation++
		Expect(r.Kube.Update(ctx, class)).To(Succeed())
		_, err := r.Cloud.Create(ctx, r.Claim(class))
		failure, _ := errors.AsType[*core.CreateError](err)
		Expect(failure).To(HaveField("ConditionReason", "NodeClassReadinessUnknown"))
	})
})
