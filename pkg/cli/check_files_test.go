package cli_test

import (
	"context"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func passingCheck(args ...string) []finding {
	GinkgoHelper()
	report := runJSON[struct {
		OK     bool
		Checks []finding
	}](0, append([]string{"check"}, args...)...)
	Expect(report.OK).To(BeTrue())
	return report.Checks
}

// poolRequiring returns the test NodePool with its CPU requirement replaced by key and value.
func poolRequiring(key, value string) string {
	return strings.NewReplacer("karpenter.k8s.upcloud/instance-cpu", key, `"8"`, value).Replace(pool)
}

var _ = Describe("check -f", func() {
	var sim *simulator.Simulator
	web := class("zones: [fi-hel1]")
	BeforeEach(func() { sim = laptop() })

	Describe("with no token and no cluster", func() {
		BeforeEach(func() {
			GinkgoT().Setenv("UPCLOUD_TOKEN", "")
			DeferCleanup(func() { Expect(sim.Calls()).To(BeEmpty()) })
		})

		It("passes sound files, and skips what it cannot know", func() {
			Expect(passingCheck("-f", file(class("bootstrap: {kubeadm: {}}")+pool))).To(SatisfyAll(
				reports("Kubernetes", "skipped", "no kubeconfig"), reports("credentials", "skipped", "none"), reports("catalogue", "ok", "built-in list of 20"),
				reports("NodeClass web", "skipped", "working credentials"), reports("NodeClass web", "skipped", "need the cluster"),
				reports("NodeClass web", "ok", "valid"), Not(reports("NodeClass web", "warning", "public address")), reports("NodePool big", "ok", "8xCPU")))
		})

		It("warns of a cap that is below the cheapest server", func() {
			capped := func(amount string) string {
				return file(web + strings.Replace(pool, "name: big", "name: big, annotations: {karpenter.k8s.upcloud/max-hourly-cost: '"+amount+"'}", 1))
			}
			Expect(passingCheck("-f", capped("0.01"))).To(reports("NodePool big", "warning", "manifests.yaml: NodePool big has a spend cap of 0.01 EUR"))
			Expect(passingCheck("-f", capped("5"))).NotTo(ContainElement(HaveField("Message", ContainSubstring("spend cap"))))
			Expect(passingCheck("-f", file(pool), "--max-hourly-cost", "0.01")).To(reports("spend cap", "warning", "the cluster has a spend cap of 0.01 EUR"))
		})

		It("fails for a budget's schedule that cannot be read, and warns of a cap or a limit that nothing reads", func() {
			const named = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: odd, annotations: {karpenter.sh/max-hourly-cost: '1'}}, spec: {limits: {cpus: '4'}, " +
				"disruption: {consolidateAfter: 0s, budgets: [{nodes: '0', schedule: '0 3 * * sat-sun', duration: 1h}]}, " +
				"template: {spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}}}}}\n---\n" +
				"{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: web, annotations: {karpenter.k8s.upcloud/max-hourly-cost: '1'}}, " +
				"spec: {storage: {template: t}}}\n---\n" +
				"{apiVersion: v1, kind: Pod, metadata: {name: job, labels: {karpenter.sh/do-not-disrupt: 'true'}}, spec: {containers: [{name: a, image: a}]}}"
			Expect(failingCheck("-f", file(named))).To(SatisfyAll(
				reports("NodePool odd", "failed", `budgets[0].schedule "0 3 * * sat-sun" cannot be read`), reports("NodePool odd", "warning", "write cpu"),
				reports("NodePool odd", "warning", "set karpenter.k8s.upcloud/max-hourly-cost"), reports("NodeClass web", "warning", "in the NodePool's metadata.annotations"),
				reports("Pod job", "warning", "protects no pod")))
		})

		It("passes each example", func() {
			examples := lo.Must(filepath.Glob("../../examples/v1alpha1/*.yaml"))
			Expect(examples).NotTo(BeEmpty())
			for _, example := range examples {
				Expect(passingCheck("-f", example)).NotTo(ContainElement(HaveField("Message", ContainSubstring("Unknown"))), example)
			}
		})

		It("reports every problem of every object in one run", func() {
			findings := failingCheck("-f", folder(map[string]string{
				"a.yaml": class(`zones: [FI-HEL1, de-fra9], userDate: x, userData: "{{ if }}", labels: {Team: a, team: b}, ` +
					`loginUser: {sshKeys: [~/.ssh/id_rsa.pub]}, network: {interfaces: [{type: public}]}`),
				"b.yaml": "a: [",
				"c.yaml": poolRequiring("karpenter.k8s.upcloud/instance-cpu", `"3"`),
				"e.yaml": strings.NewReplacer("name: big", "name: odd", "NoSchedule", "Never").Replace(poolRequiring("karpenter.k8s.aws/instance-cpu", `"8"`)),
				"d.yaml": strings.Replace(class("bootstrap: {}, zones: [fi-hel1, fi-hel1]"), "web", "db", 1),
			}))
			Expect(findings).To(SatisfyAll(
				reports("NodeClass web", "failed", `a.yaml: unknown field "spec.userDate" did you mean userData?`),
				reports("NodeClass web", "failed", `write "fi-hel1"`), reports("NodeClass web", "failed", "did you mean de-fra1?"),
				reports("NodeClass web", "failed", "UserDataValidationFailed"), reports("NodeClass web", "failed", "LabelValidationFailed"),
				reports("NodeClass web", "failed", "path of a file"), reports("NodeClass web", "failed", "needs an internal address"),
				reports("files", "failed", "b.yaml, document 1"), reports("NodePool big", "failed", "c.yaml: its requirements match no plan"),
				reports("NodeClass db", "failed", "set exactly one of"), reports("NodeClass db", "failed", "Duplicate value"),
				reports("NodePool odd", "failed", "effect"), reports("NodePool odd", "warning", "karpenter.k8s.upcloud/instance-cpu"),
				Not(ContainElement(HaveField("Fix", ContainSubstring("kubectl edit"))))))
			Expect(lo.FindDuplicates(findings)).To(BeEmpty())
		})

		DescribeTable("fails", func(content, check, message string) {
			Expect(failingCheck("-f", file(content))).To(SatisfyAll(reports(check, "failed", message), Not(reports(check, "ok", ""))))
		},
			Entry("an unknown field", class("zone: fi-hel1"), "NodeClass web", "did you mean zones?"),
			Entry("with nothing to check", "# empty", "files", "no object"),
			Entry("a pool given twice", web+pool+pool, "NodePool big", "defined again"),
			Entry("what core refuses at run time", web+strings.Replace(pool, "taints: [", "taints: [{key: big, effect: NoSchedule}, ", 1), "NodePool big", "duplicate taint"),
			Entry("a plan that does not exist", web+poolRequiring("node.kubernetes.io/instance-type", "PREMIUM-2xCPU-5GB"), "NodePool big", "plans --list-prices"),
			Entry("a cap that cannot be read", web+strings.Replace(pool, "{name: big}", `{name: big, annotations: {karpenter.k8s.upcloud/max-hourly-cost: "0,50"}}`, 1),
				"NodePool big", "max-hourly-cost"),
			Entry("an overlay", "{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: a}, spec: {requirements: [], price: cheap}}", "NodeOverlay a", "spec.price"),
		)

		DescribeTable("warns of", func(content, check, message string) {
			Expect(passingCheck("-f", file(content))).To(reports(check, "warning", message))
		},
			Entry("a made-up label", web+poolRequiring("karpenter.k8s.upcloud/instance-category", "c"), "NodePool big", "instance-family"),
			Entry("a mistyped kind of class", web+strings.Replace(pool, "kind: UpCloudNodeClass", "kind: UpcloudNodeClass", 1), "NodePool big", "UnknownNodeClassKind"),
			Entry("GPU plans in a general pool", class("zones: [fi-hel2]")+strings.Split(pool, "      taints")[0], "NodePool big", "GPUDriverMissing"),
			Entry("a class that only the cluster could have", web+strings.Replace(pool, "name: web", "name: wep", 1), "NodePool big", "did you mean web?"),
			Entry("a plan that the list may lack", web+poolRequiring("node.kubernetes.io/instance-type", "HICPU-8xCPU-12GB"), "NodePool big", "set UPCLOUD_TOKEN"),
			Entry("a static pool", web+pool+"  replicas: 2", "NodePool big", "StaticCapacity"),
			Entry("a workload's unknown field", web+"---\n"+deploymentWith("", "resource: {}"), "Deployment prod/shop", "did you mean resources?"),
			Entry("files with nothing of Karpenter's", deploymentWith("", ""), "files", "no NodeClass or NodePool"),
		)

		It("checks a pool without its class", func() {
			Expect(passingCheck("-f", file(pool))).To(SatisfyAll(reports("NodePool big", "skipped", `"web"`), reports("NodePool big", "ok", "8xCPU")))
		})

		It("reports a missing file, a cluster that was asked for and a bad setting as findings", func() {
			Expect(failingCheck("-f", "none.yaml")).To(reports("files", "failed", "none.yaml"))
			Expect(failingCheck("-f", file(web), "--context", "prod")).To(reports("Kubernetes", "failed", "--no-cluster"))
			Expect(failingCheck("-f", file(web), "--feature-gates", "Nope=true")).To(reports("settings", "failed", "Nope"))
			expectFailure(2, "need -f", "check", "--no-cluster")
		})
	})

	Describe("with a token", func() {
		It("looks up what a class names, in any zone if the cluster's is unknown", func() {
			Expect(passingCheck("-f", file(class("bootstrap: {kubeadm: {}}")+pool))).To(SatisfyAll(
				reports("NodeClass web", "ok", "Ubuntu"), reports("NodeClass web", "skipped", "need the cluster"), reports("NodePool big", "ok", "8xCPU")))
			missing := class("network: {interfaces: [{type: private, networkSelectorTerms: [{name: nope}]}]}")
			Expect(failingCheck("-f", file(missing+pool))).To(SatisfyAll(reports("NodeClass web", "failed", "Network"), reports("NodePool big", "ok", "8xCPU")))
		})

		It("fails on one that is refused, and still checks the files", func() {
			sim.RotateToken()
			Expect(failingCheck("-f", file(web+pool))).To(SatisfyAll(reports("credentials", "failed", "401"), reports("NodePool big", "ok", "8xCPU")))
		})
	})

	It("takes classes from a cluster in which no controller runs", func(ctx context.Context) {
		api := withCRDs.use()
		Expect(failingCheck("-f", file(pool))).To(reports("NodePool big", "failed", "neither the files nor the cluster"))
		Expect(passingCheck("-f", file(pool), "--no-cluster")).To(reports("Kubernetes", "skipped", "--no-cluster"))
		Expect(passingCheck("-f", file(class("userDataSecretRef: {name: boot}")+pool))).To(SatisfyAll(
			reports("NodeClass web", "warning", "boot does not exist"), reports("NodePool big", "ok", "8xCPU")))
		Expect(api.Apply(ctx, web)).To(Succeed())
		Expect(passingCheck("-f", file(pool))).To(reports("NodePool big", "ok", "in fi-hel1"))
		Expect(completions("render", "w")).To(Equal([]string{"web", ":4"}))
	})
})
