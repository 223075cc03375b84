//go:build e2e

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Images, networks and firewall", Ordered, ContinueOnFailure, long, func() {
	var b *bed
	BeforeAll(func() { b = startBed(cluster.BedOptions{}) })
	run := func(name string, extra ...string) {
		b.apply(nodeClass(name, extra...), pool{name: name, disruption: `consolidateAfter: Never, budgets: [{nodes: "100%"}]`}.manifest(),
			workload{name: name, replicas: 1, selector: "karpenter.sh/nodepool: " + name}.manifest())
	}
	server := func(pool string) simulator.Server {
		GinkgoHelper()
		claims := b.claims(pool)
		Expect(claims).To(HaveLen(1))
		return b.serverOf(&claims[0])
	}

	It("launches a private-only node in the one zone that has both its image and its network, and follows a new image", func() {
		role := map[string]string{"role": "worker"}
		b.Simulator.AddTemplate("fi-hel1", "golden", role)
		image := b.Simulator.AddTemplate("fi-hel2", "golden", role)
		network := b.Simulator.AddNetwork(simulator.Network{Name: "nodes", Zone: "fi-hel2", DefaultRoute: true})
		run("private", "zones: [de-fra1, fi-hel1, fi-hel2]", "storage: {templateSelectorTerms: [{labels: {role: worker}}]}",
			"network: {interfaces: [{type: private, networkSelectorTerms: [{name: nodes}]}]}")
		b.awaitRunning("private", 1)
		first := server("private")
		Expect(first.Interfaces).To(HaveExactElements(HaveField("Network", network)))
		Expect(first.CreateRequest).To(ContainSubstring(image))
		Expect(b.class("private").Status.Zones).To(HaveExactElements(
			HaveField("Message", ContainSubstring("matches no template")),
			HaveField("Message", ContainSubstring("matches no private network")),
			And(HaveField("Template.UUID", image), HaveField("Networks", HaveExactElements(HaveField("UUID", network)))),
		))

		By("replacing nothing while no image matches")
		Expect(b.Simulator.SetDiskLabels(image, nil)).To(Succeed())
		Eventually(func() string { return b.class("private").Status.UsableZones }).Should(BeEmpty())
		Consistently(func() bool { return b.claims("private")[0].StatusConditions().IsTrue(karpv1.ConditionTypeDrifted) }, 3*time.Second).Should(BeFalse())

		next := b.Simulator.AddTemplate("fi-hel2", "golden 2", role)
		Eventually(b.claims).WithArguments("private").Should(HaveExactElements(HaveField("Status.ImageID", next)))
		b.awaitRunning("private", 1)
	})

	It("sends dual-stack addresses, the server group, the login user and encryption", func() {
		group := b.Simulator.AddServerGroup(simulator.ServerGroup{Title: "spread", AntiAffinity: "yes"})
		const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl test"
		run("full", "serverGroup: "+group, `loginUser: {username: ops, sshKeys: ["`+key+`"]}`,
			"storage: {template: "+simulator.UbuntuTemplate+", encrypted: true}", "network: {interfaces: [{type: public, ipFamilies: [IPv6, IPv4]}, {type: utility}]}")
		b.awaitRunning("full", 1)
		Expect(server("full")).To(And(
			HaveField("ServerGroup", group), HaveField("LoginUser", "ops"), HaveField("SSHKeys", ConsistOf(key)),
			HaveField("Disks", HaveExactElements(HaveField("Encrypted", true))),
			HaveField("Interfaces", HaveExactElements(
				HaveField("Type", "public"), HaveField("Type", "utility"), HaveField("Addresses", ConsistOf(ContainSubstring(":"))),
			)),
		))
		warning := b.class("full").StatusConditions().Get(v1alpha1.ConditionCloudControllerCompatible)
		Expect(warning).To(HaveField("Reason", "NoPrivateInterface"))
	})

	It("keeps pods off a node for the firewall delay", func() {
		run("delayed", "firewallDelaySeconds: 8, firewallRules: [{direction: in, action: drop}]")
		b.awaitRunning("delayed", 1)
		claim := b.claims("delayed")[0]
		settles := v1alpha1.FirewallSettles(&claim)
		Expect(settles).To(BeTemporally(">=", server("delayed").Created.Add(8*time.Second)))
		// A condition's time has whole seconds.
		Expect(claim.StatusConditions().Get(karpv1.ConditionTypeRegistered).LastTransitionTime.Time).To(BeTemporally(">=", settles.Truncate(time.Second)))
	})

	It("keeps pods off a node until its firewall rules are in force, and edits them in place", func() {
		rules := func(port string) string {
			return `firewallRules: [{direction: in, action: accept, protocol: tcp, source: 198.51.100.0/24, destinationPorts: "` + port + `"}, {direction: in, action: drop}]`
		}
		ports := func() []string {
			return lo.Map(server("guarded").FirewallRules, func(rule simulator.FirewallRule, _ int) string { return rule.Action + rule.DestinationPortStart })
		}
		mend := b.Simulator.Inject(simulator.Fault{Method: "PUT", Path: "/server/*/firewall_rule", Status: 409, Code: "SERVER_STATE_ILLEGAL"})
		run("guarded", rules("22"))
		Eventually(func(g Gomega) {
			claims := b.claims("guarded")
			g.Expect(claims).To(HaveLen(1))
			g.Expect(claims[0].StatusConditions().Get(karpv1.ConditionTypeRegistered)).To(HaveField("Reason", "RegistrationHookPending"))
		}).Should(Succeed())
		Consistently(b.running, 3*time.Second).WithArguments("guarded").Should(BeEmpty())

		mend()
		b.awaitRunning("guarded", 1)
		first := server("guarded")
		Expect(first.Firewall).To(BeTrue())
		Expect(first.FirewallRules[0]).To(And(HaveField("SourceAddressStart", "198.51.100.0"), HaveField("SourceAddressEnd", "198.51.100.255")))
		Expect(ports()).To(Equal([]string{"accept22", "drop"}))

		run("guarded", rules("2222"))
		Eventually(ports).Should(Equal([]string{"accept2222", "drop"}))

		By("mending an edit that was taken back when half done")
		mend = b.Simulator.Inject(simulator.Fault{Method: "PUT", Path: "/server/*/firewall_rule", Status: 409, Code: "SERVER_STATE_ILLEGAL"})
		run("guarded")
		Eventually(server).WithArguments("guarded").Should(HaveField("Firewall", false))
		run("guarded", rules("2222"))
		mend()
		Eventually(server).WithArguments("guarded").Should(HaveField("Firewall", true))

		run("guarded")
		Eventually(ports).Should(BeEmpty())
		Expect(server("guarded")).To(And(HaveField("UUID", first.UUID), HaveField("Firewall", false)))
		Expect(b.claims("guarded")[0].Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHash, b.class("guarded").Hash()))
	})
})
