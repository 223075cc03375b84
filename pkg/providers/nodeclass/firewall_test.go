package nodeclass_test

import (
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("PublicInterfaceFiltered", func() {
	DescribeTable("warns, and leaves the class Ready", func(ctx SpecContext, trial bool, wanted spec, warning string) {
		r, heard := rig.New(simulator.Config{Trial: trial}), &recorder{}
		r.Recorder = heard
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
		class := r.Class(wanted)
		Expect(class.StatusConditions().Root().IsTrue()).To(BeTrue())
		Expect(class.StatusConditions().Get(v1alpha1.ConditionPublicInterfaceFiltered).IsTrue()).To(Equal(warning == ""))
		if warning != "" {
			Expect(heard.warnings("NoFirewall")).To(ConsistOf(ContainSubstring(warning)))
		}
	},
		Entry("of the default interfaces", false, spec{}, "add spec.firewallRules"),
		Entry("of public IPv6 alone", false, spec{Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{
			{Type: "utility"}, {Type: "public", IPFamilies: []v1alpha1.IPFamily{v1alpha1.IPv6}},
		}}}, "add spec.firewallRules"),
		Entry("of a firewall without rules", false, spec{Firewall: new(true)}, "filters nothing"),
		Entry("with advice that a trial account can follow", true, spec{}, "set spec.firewall to true"),
		Entry("not of a trial account's own firewall", true, spec{Firewall: new(true)}, ""),
		Entry("not with rules", false, spec{FirewallRules: []v1alpha1.FirewallRule{{Direction: "in", Action: "drop"}}}, ""),
		Entry("not without a public interface", false, spec{Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{{Type: "utility"}}}}, ""),
	)

	It("hides no later cause in the Problem column", func() {
		r := rig.New(simulator.Config{})
		network := r.Simulator.AddNetwork(simulator.Network{Zone: "fi-hel1"})
		class := r.Class(spec{Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{{Type: "public"}, {Type: "private", Network: network}}}})
		problem := func() string {
			first, _ := lo.Find(class.Status.Conditions, func(c status.Condition) bool { return !c.IsTrue() })
			return first.Reason
		}
		Expect(problem()).To(Equal("NoFirewall"))
		r.Clock.Step(time.Hour)
		r.Simulator.SetSoldOut("STARTER-1xCPU-1GB", "", true)
		r.Launch(r.Claim(class))
		r.Resolve(class)
		Expect(problem()).To(Equal("SoldOut"))
		r.Clock.Step(time.Minute)
		r.Edit(class, func(s *spec) { s.Storage.Template = "gone" })
		Expect(problem()).To(Equal("StorageTemplateNotFound"))
	})
})
