package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("check, of the account", func() {
	It("only warns of a balance below zero", func() {
		sim := laptop()
		sim.Configure(func(c *simulator.Config) { c.MaxDebt = 5000 })
		sim.SetCredits(-100)
		Expect(failingCheck()).To(SatisfyAll(reports("credits", "warning", "below zero"), Not(ContainElement(HaveField("Check", "trial")))))
	})

	It("names a trial account, also as the cause of a spent quota", func() {
		sim := laptop()
		sim.Configure(func(c *simulator.Config) { c.Trial = true })
		sim.SeedServer(simulator.Server{})
		sim.SetQuota(simulator.QuotaCores, 2)
		Expect(failingCheck()).To(SatisfyAll(reports("trial", "warning", "firewall"), reports("quota", "failed", "2 of 2 cores (this is a trial account")))
	})
})

var _ = It("check warns of a class that keeps its template among several", func(ctx context.Context) {
	sim := laptop()
	api := withCRDs.use()
	inUse := sim.AddTemplate("fi-hel1", "node", nil)
	sim.AddTemplate("fi-hel1", "node", nil)
	class := &v1alpha1.UpCloudNodeClass{}
	class.Name, class.Spec.Storage.TemplateSelectorTerms = "built", []v1alpha1.TemplateSelectorTerm{{Title: "node"}}
	Expect(api.Client.Create(ctx, class)).To(Succeed())
	class.Status.Zones = []v1alpha1.ZoneStatus{{ID: "fi-hel1", Template: &v1alpha1.Template{UUID: inUse}}}
	Expect(api.Client.Status().Update(ctx, class)).To(Succeed())
	findings := failingCheck("--cluster-name", "prod", "--cluster-zone", "fi-hel1")
	Expect(findings).To(SatisfyAll(reports("NodeClass built", "ok", "ready"), reports("NodeClass built", "warning", `keeping "node" (`+inUse)))
	Expect(lo.FindDuplicates(findings)).To(BeEmpty())
})
