package firewall_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/firewall"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestFirewall(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Firewall")
}

func newController(r *rig.Rig) *firewall.Controller {
	return recordingTo(r, &record.FakeRecorder{})
}

func recordingTo(r *rig.Rig, recorder *record.FakeRecorder) *firewall.Controller {
	return &firewall.Controller{
		Kube: r.Kube, Recorder: events.NewRecorder(recorder), Clock: r.Clock, Client: r.Client, Servers: r.Servers,
		Availability: r.InstanceTypes.Availability,
	}
}

var _ = DescribeTable("A class whose rules get an error", func(ctx SpecContext, status int, code string, staysReady bool) {
	r := rig.New(simulator.Config{})
	controller := newController(r)
	class := r.Class(v1alpha1.UpCloudNodeClassSpec{FirewallRules: []v1alpha1.FirewallRule{{Direction: "in", Action: "drop"}}})
	claim := r.Claim(class)
	r.Launch(claim)
	readyAfter := func(wait time.Duration) bool {
		Expect(controller.Reconcile(ctx, claim)).Error().NotTo(HaveOccurred())
		r.Clock.Step(wait)
		r.Resolve(class)
		return class.StatusConditions().Root().IsTrue()
	}

	mend := r.Simulator.Inject(simulator.Fault{Method: "PUT", Path: "/server/*/firewall_rule", Status: status, Code: code})
	Expect(readyAfter(16*time.Minute)).To(Equal(staysReady), "once core has given up on the claim")
	Expect(controller.Registered(ctx, claim)).NotTo(BeZero())

	mend()
	Expect(readyAfter(0)).To(BeTrue())
	Expect(controller.Registered(ctx, claim)).To(BeZero())
},
	Entry("buys no more servers while they are invalid", 400, "FIREWALL_RULE_INVALID", false),
	Entry("buys no more servers while they are forbidden", 403, "ACCESS_DENIED", false),
	Entry("carries on while a server is busy", 409, "SERVER_STATE_ILLEGAL", true),
)

var _ = Describe("A new node with rules", func() {
	type spec = v1alpha1.UpCloudNodeClassSpec
	var (
		r      *rig.Rig
		class  *v1alpha1.UpCloudNodeClass
		claim  *karpv1.NodeClaim
		server simulator.Server
	)
	launch := func(delaySeconds int32, applyAfter time.Duration) {
		r = rig.New(simulator.Config{Delays: simulator.Delays{FirewallRules: applyAfter}})
		class = r.Class(spec{FirewallDelaySeconds: delaySeconds, FirewallRules: []v1alpha1.FirewallRule{{Direction: "in", Action: "drop"}}})
		claim = r.Claim(class)
		server = r.Launch(claim)
	}
	// takesPods uses a new controller and the stored NodeClaim each time, so the result cannot depend on in-memory
	// state.
	takesPods := func(ctx SpecContext, after time.Duration) bool {
		GinkgoHelper()
		r.Clock.Step(after)
		Expect(newController(r).Reconcile(ctx, claim)).Error().NotTo(HaveOccurred())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		result, err := newController(r).Registered(ctx, claim)
		Expect(err).NotTo(HaveOccurred())
		return result.RequeueAfter == 0
	}
	exposed := func() bool {
		return r.Simulator.Admits(server.UUID, packet("in", "tcp", "203.0.113.7", 40000, "192.0.2.10", 10250))
	}

	DescribeTable("takes pods as soon as they are set, by default", func(ctx SpecContext, applyAfter time.Duration) {
		launch(0, applyAfter)
		Expect(takesPods(ctx, 0)).To(BeTrue())
		Expect(exposed()).To(Equal(applyAfter > 0))
		Expect(claim.Annotations).NotTo(HaveKey(v1alpha1.AnnotationFirewallSettles))
	}, Entry("if they apply at once", time.Duration(0)), Entry("if they apply late", 2*time.Minute))

	It("waits out the delay from when they were set, across a restart", func(ctx SpecContext) {
		launch(120, 2*time.Minute)
		Expect(takesPods(ctx, 5*time.Minute)).To(BeFalse())
		r.Restart()
		Expect(takesPods(ctx, 119*time.Second)).To(BeFalse())
		Expect(exposed()).To(BeTrue())
		Expect(takesPods(ctx, time.Second)).To(BeTrue())
		Expect(exposed()).To(BeFalse())
	})

	It("waits again for edited rules, and no longer once the delay is removed", func(ctx SpecContext) {
		launch(120, 0)
		Expect(takesPods(ctx, 0)).To(BeFalse())
		r.Edit(class, func(s *spec) { s.FirewallRules[0].Comment = "edited" })
		Expect(takesPods(ctx, 100*time.Second)).To(BeFalse())
		Expect(takesPods(ctx, 100*time.Second)).To(BeFalse())
		r.Edit(class, func(s *spec) { s.FirewallDelaySeconds = 0 })
		Expect(takesPods(ctx, 0)).To(BeTrue())
	})

	Context("on an account that is not known to be on trial", func() {
		BeforeEach(func(ctx SpecContext) {
			launch(0, 0)
			r.Simulator.Configure(func(c *simulator.Config) { c.Trial = true })
			recorder := record.NewFakeRecorder(1)
			Expect(recordingTo(r, recorder).Reconcile(ctx, claim)).Error().NotTo(HaveOccurred())
			Expect(recorder.Events).To(Receive(MatchRegexp("403 TRIAL_FIREWALL.*trial account.*remove spec.firewallRules.*first payment")))
			Expect(takesPods(ctx, 0)).To(BeFalse())
			r.Clock.Step(48 * time.Hour)
			r.Resolve(class)
			Expect(class.StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)).To(SatisfyAll(
				HaveField("Reason", "TrialAccount"),
				HaveField("Message", MatchRegexp("remove spec.firewallRules.*until the class is edited"))))
		})

		It("stops the class until its rules are removed", func(ctx SpecContext) {
			r.Edit(class, func(s *spec) { s.FirewallRules, s.Firewall = nil, new(true) })
			Expect(class.StatusConditions().Root().IsTrue()).To(BeTrue())
			Expect(takesPods(ctx, 0)).To(BeTrue())
		})

		It("stops the class until the trial ends", func(ctx SpecContext) {
			Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
			r.Simulator.Configure(func(c *simulator.Config) { c.Trial = false })
			Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
			r.Resolve(class)
			Expect(class.StatusConditions().Root().IsTrue()).To(BeTrue())
		})
	})
})
