package cli_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type finding struct{ Check, Status, Message, Fix string }

// failingCheck runs a check that must fail, and also asserts that each problem comes with a fix.
func failingCheck(args ...string) []finding {
	GinkgoHelper()
	report := runJSON[struct {
		OK     bool
		Checks []finding
	}](1, append([]string{"check"}, args...)...)
	Expect(report.OK).To(BeFalse())
	for _, f := range report.Checks {
		if f.Status == "failed" || f.Status == "warning" {
			Expect(f.Fix).NotTo(BeEmpty(), f.Message)
		}
	}
	return report.Checks
}

func reports(check, status, text string) types.GomegaMatcher {
	return ContainElement(SatisfyAll(HaveField("Check", check), HaveField("Status", status),
		WithTransform(func(f finding) string { return f.Message + " " + f.Fix }, ContainSubstring(text))))
}

var _ = Describe("check", func() {
	settings := []string{"--cluster-name", "prod", "--cluster-zone", "fi-hel1"}
	var sim *simulator.Simulator
	BeforeEach(func() { sim = laptop() })

	It("reports each missing setting, and goes on to what it can test", func() {
		Expect(failingCheck()).To(SatisfyAll(
			reports("settings", "failed", "CLUSTER_NAME"), reports("settings", "failed", "CLUSTER_ZONE"), reports("credentials", "ok", "token"),
			reports("credits", "ok", "10000.00 EUR"), reports("zone", "skipped", "CLUSTER_ZONE"), reports("Kubernetes", "failed", "KUBECONFIG")))
		Expect(run("check").stdout).To(MatchRegexp(`FAILED +settings +CLUSTER_NAME .*\n +fix: set it to`))
	})

	It("takes core's settings as flags too", func() {
		Expect(failingCheck(append(settings, "--disable-leader-election", "--feature-gates", "NodeOverlay=true")...)).To(reports("settings", "ok", "prod"))
		Expect(failingCheck(append(settings, "--feature-gates", "Overlay=true")...)).To(reports("settings", "failed", "NodeOverlay"))
	})

	It("tells missing credentials from refused ones", func() {
		sim.RotateToken()
		Expect(failingCheck(settings...)).To(SatisfyAll(reports("credentials", "failed", "401"), reports("quota", "skipped", "credentials")))
		GinkgoT().Setenv("UPCLOUD_TOKEN", "")
		Expect(failingCheck(settings...)).To(SatisfyAll(reports("settings", "ok", "prod"), reports("credentials", "failed", "set UPCLOUD_TOKEN")))
	})

	It("finds every fault of the account in one run", func() {
		sim.SeedServer(simulator.Server{Hostname: "other"})
		sim.SetCredits(0)
		sim.SetQuota(simulator.QuotaCores, 2)
		sim.SetQuota(simulator.QuotaPublicIPv4, 1)
		sim.Forbid("GET", "/price")
		Expect(failingCheck("--cluster-name", "prod", "--cluster-zone", "mars-1")).To(SatisfyAll(
			reports("credits", "warning", "add credits"), reports("quota", "failed", "2 of 2 cores"), reports("quota", "warning", "1 of 1 public_ipv4"),
			reports("zone", "failed", "fi-hel1"), reports("catalogue", "failed", "403")))
	})

	It("only warns of what launches can do without", func() {
		sim.Forbid("GET", "/account")
		Expect(failingCheck(settings...)).To(SatisfyAll(reports("credits", "warning", "could not be read"), reports("quota", "warning", "403")))
	})

	It("finds every fault of a cluster that no controller has touched", func(ctx context.Context) {
		withoutCRDs.use()
		Expect(failingCheck(settings...)).To(SatisfyAll(reports("CRDs", "failed", "karpenter-crd"), reports("NodeClaims", "skipped", "CRDs")))

		api := withCRDs.use()
		manifests := class("") + "---\n{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: lost}, spec: {storage: {template: " +
			"01000000-0000-4000-8000-000000000001}}}\n"
		addPool := func(name, class, requirement, spec string) {
			manifests += fmt.Sprintf("---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {template: {spec: {requirements: [%s], "+
				"nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: %s}}}, %s}}\n", name, requirement, class, spec)
		}
		addPool("fine", "web", "", "")
		addPool("typo", "wbe", "", "")
		addPool("arm", "web", "{key: kubernetes.io/arch, operator: In, values: [arm64]}", "")
		addPool("gpu", "web", "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [gpu]}", "")
		addPool("picky", "web", "{key: karpenter.k8s.upcloud/instance-family, operator: Exists, minValues: 20}", "")
		addPool("full", "web", "", "limits: {cpu: 0}")
		addPool("static", "web", "", "replicas: 1")
		Expect(api.Apply(ctx, manifests+`---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: stopped, annotations: {karpenter.k8s.upcloud/interruption-held: too many stopped}},
 spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}}}
---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: nodeless, annotations: {karpenter.k8s.upcloud/quarantined: "true"}},
 spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}}}`)).To(Succeed())
		sim.SeedServer(simulator.Server{Hostname: "twin", Labels: map[string]string{"karpenter.sh/managed-by": "prod", "karpenter_cluster_id": "other-id"}})
		sim.SeedServer(simulator.Server{Hostname: "relic", Labels: map[string]string{"karpenter.sh/managed-by": "prod"}})
		Expect(failingCheck(settings...)).To(SatisfyAll(
			reports("CRDs", "ok", ""), reports("controller", "failed", "Lease"), reports("cloud controller manager", "warning", "install"),
			reports("NodeClass web", "ok", "Ubuntu"), reports("NodeClass web", "warning", "private interface"), reports("NodeClass web", "warning", "spec.firewallRules"),
			reports("NodeClass lost", "failed", "StorageTemplateNotFound"),
			reports("NodePool fine", "ok", "cheapest"), reports("NodePool typo", "failed", `"wbe" does not exist`), reports("NodePool arm", "failed", "match no plan"),
			reports("NodePool gpu", "failed", "none of its offerings"), reports("NodePool picky", "failed", "minValues"), reports("NodePool full", "warning", "limit on cpu"),
			reports("NodePool static", "failed", "staticCapacity"), reports("NodeClaims", "failed", "too many stopped"),
			reports("NodeClaims", "failed", "nodeless: the Node is gone"),
			reports("cluster name", "failed", "settings.clusterIdentity=other-id"), reports("cluster name", "warning", "relic")))

		Expect(api.Apply(ctx, `{apiVersion: v1, kind: Node, metadata: {name: first, labels: {topology.kubernetes.io/region: fi-hel1}},
 spec: {providerID: "upcloud:////00000000-0000-4000-8000-000000000001"}}`)).To(Succeed())
		Expect(failingCheck(settings...)).To(reports("cloud controller manager", "ok", "first"))
	})
})
