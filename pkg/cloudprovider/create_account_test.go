package cloudprovider_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A trial account", func() {
	var r *rig.Rig
	BeforeEach(func() { r = rig.New(simulator.Config{Trial: true}) })
	condition := func(class *v1alpha1.UpCloudNodeClass, name string) string {
		r.Resolve(class)
		c := class.StatusConditions().Get(name)
		return string(c.Status) + " " + c.Reason + ": " + c.Message
	}

	It("is named when it may not turn the firewall off, with a fix that works", func(ctx SpecContext) {
		class := r.Class(spec{})
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(And(beReleased, MatchError(MatchRegexp("TRIAL_FIREWALL.*trial account.*set spec.firewall to true"))))
		Expect(r.Simulator.CallsTo("POST", "/server")).To(HaveLen(1))
		Expect(condition(class, v1alpha1.ConditionValidationSucceeded)).To(MatchRegexp("^False TrialAccount: .*first payment"))
		r.Edit(class, func(s *spec) { s.Firewall = new(true) })
		Expect(r.Launch(r.Claim(class)).Firewall).To(BeTrue())
	})

	It("launches as any other if it may", func(ctx SpecContext) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.TrialFirewallOffAccepted = true })
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
		Expect(r.Launch(r.Claim(r.Class(spec{}))).Firewall).To(BeFalse())
	})

	It("is named when it refuses a plan, and gets the next one", func() {
		class := r.Class(spec{Firewall: new(true)})
		r.Simulator.Inject(simulator.Fault{Method: "POST", Path: "/server", Status: 403, Code: "TRIAL_PLAN", Times: 1})
		Expect(r.Launch(r.Claim(class)).Plan).To(Equal("PREMIUM-1xCPU-1GB"))
		Expect(condition(class, v1alpha1.ConditionLaunchesHealthy)).To(MatchRegexp("^False TrialAccount: .*STARTER-1xCPU-1GB"))
	})

	DescribeTable("is named at a quota, and a paid account is not", func(ctx SpecContext, trial bool, naming OmegaMatcher) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Trial = trial })
		r.Simulator.SetQuota(simulator.QuotaCores, 0)
		class := r.Class(spec{Firewall: new(true)})
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(And(beReleased, MatchError(naming)))
		Expect(condition(class, v1alpha1.ConditionLaunchesHealthy)).To(And(MatchRegexp("^False QuotaExceeded: .*CORE_LIMIT"), naming))
		r.Clock.Step(5 * time.Minute)
		Expect(condition(class, v1alpha1.ConditionLaunchesHealthy)).To(And(ContainSubstring("has no room"), naming))
	},
		Entry(nil, true, ContainSubstring("trial account")), Entry(nil, false, Not(ContainSubstring("trial"))),
	)

	It("buys no server for a class with rules, through an outage too, until the trial ends", func(ctx SpecContext) {
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
		class := r.Class(spec{FirewallRules: []v1alpha1.FirewallRule{{Direction: "in", Action: "drop"}}})
		mend := r.Simulator.Inject(simulator.Fault{Path: "/account", Drop: true})
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).NotTo(Succeed())
		Expect(condition(class, v1alpha1.ConditionValidationSucceeded)).To(MatchRegexp("^False TrialAccount: .*remove spec.firewallRules"))
		mend()
		r.Simulator.Configure(func(c *simulator.Config) { c.Trial = false })
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
		Expect(condition(class, "Ready")).To(HavePrefix("True"))
	})
})

var _ = It("launches below zero on an account that may run into debt", func(ctx SpecContext) {
	r := rig.New(simulator.Config{MaxDebt: 5000})
	r.Simulator.SetCredits(-100)
	Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
	class := r.Class(spec{})
	r.Launch(r.Claim(class))
	r.Simulator.SetCredits(-5000)
	Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(MatchError(ContainSubstring("INSUFFICIENT_CREDITS")))
})
