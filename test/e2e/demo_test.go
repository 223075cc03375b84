//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/hack/demo/rehearsal"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The demo's cluster", Ordered, ContinueOnFailure, long, func() {
	var b *bed
	var port int
	control := func(args ...string) {
		GinkgoHelper()
		Expect(rehearsal.Control(b.ctx, port, args...)).NotTo(BeEmpty())
	}

	BeforeAll(func() {
		b = startBed(cluster.BedOptions{
			Namespace: rehearsal.Namespace, Set: rehearsal.ChartValues(), Env: map[string]string{"DISABLE_LEADER_ELECTION": "true"},
		})
		Expect(rehearsal.Prepare(b.ctx, b.Bed)).To(Succeed())
		// A node for every example at once is more than a real account has addresses for.
		b.Simulator.SetQuota(simulator.QuotaPublicIPv4, 30)
		port = lo.Must(rehearsal.ServeControls(b.ctx, b.Bed))
	})

	It("runs pods on the README's class with no warning from check", func() {
		_, manifests, _ := strings.Cut(string(lo.Must(os.ReadFile("../../README.md"))), "```yaml\n")
		manifests, _, _ = strings.Cut(manifests, "```")
		Expect(os.ReadFile("../../hack/demo/rehearsal/default.yaml")).To(ContainSubstring("\n" + manifests + "---"))
		report, err := rehearsal.TryReadmeClass(b.ctx, b.Bed)
		Expect(err).NotTo(HaveOccurred(), report)
		Expect(report).To(MatchRegexp(`ok +NodeClass default`))
	})

	moveRecipe(func() *bed { return b })

	It("runs pods on what import prints, through a sold-out plan, a failed join and a stopped server", func() {
		// The label is on the Nodes alone, and a class already has the other group's name.
		Expect(b.Kubectl(b.ctx, "label", "nodes", "-l", "workload=data", "example.com/tier=fast")).Error().NotTo(HaveOccurred())
		pods := workload{name: "moved", replicas: 1, selector: "example.com/tier: fast, karpenter.sh/nodepool: data", spec: "tolerations: [{key: dedicated, operator: Exists}]"}
		b.apply(nodeClass("general"), pods.manifest())
		run := func() (string, error) {
			stdout, _, err := b.Controller.Exec(b.ctx, "import")
			return stdout, err
		}
		var imported string
		Eventually(func() (_ string, err error) { imported, err = run(); return imported, err }).Should(ContainSubstring("example.com/tier: fast"))

		// The smallest plan that bundles the group's 100 GB, which a smaller one would pay for in full.
		const cheapest = "PREMIUM-2xCPU-8GB"
		Expect(rehearsal.Control(b.ctx, port, "sell-out", "no-such-plan")).Error().To(MatchError(ContainSubstring("there is no plan")))
		control("sell-out", cheapest)
		control("fail-joins")
		earlier := len(b.Simulator.Calls())
		b.apply(imported)
		Expect(b.class("general").Spec.Bootstrap).To(BeNil())
		Expect(b.class("general-2").Spec.UKS()).NotTo(BeNil())
		Expect(run()).To(Equal(imported), "a second import keeps the names")
		Eventually(b.claims).WithArguments("data").Should(ConsistOf(HaveField("Status.ProviderID", Not(BeEmpty()))))
		Consistently(b.claims, "3s").WithArguments("data").Should(ConsistOf(HaveField("Status.NodeName", BeEmpty())))
		Expect(b.Simulator.Calls()[earlier:]).To(ContainElement(HaveField("Body", ContainSubstring(cheapest))))
		control("allow-joins")
		control("restock", cheapest)

		node := b.node(b.awaitRunning("moved", 1)[0].Spec.NodeName)
		Expect(node.Labels).To(HaveKeyWithValue("workload", "data"))
		Expect(node.Spec.Taints).To(ContainElement(corev1.Taint{Key: "dedicated", Value: "data", Effect: corev1.TaintEffectNoSchedule}))
		Expect(b.serverOf(&b.claims("data")[0])).To(And(
			HaveField("Plan", Not(Equal(cheapest))), HaveField("SSHKeys", ConsistOf(HavePrefix("ssh-ed25519 "))), HaveField("FirewallRules", Not(BeEmpty())),
			HaveField("Disks", ConsistOf(And(HaveField("Encrypted", true), HaveField("SizeGB", 100)))),
		))

		fixed := b.Simulator.Servers()[0].Hostname
		control("stop-server", fixed)
		Expect(b.Simulator.Servers()[0].State).To(Equal(simulator.StateStopped))
		control("start-server", fixed)
		Expect(b.Simulator.Servers()[0].State).To(Equal(simulator.StateStarted))
	})

	It("takes the README's manifests and every example unchanged, and their nodes join", func() {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion:.*?)```").FindAllStringSubmatch(string(lo.Must(os.ReadFile("../../README.md"))), -1) {
			b.apply(block[1])
		}
		for _, path := range lo.Must(filepath.Glob("../../examples/v1alpha1/*.yaml")) {
			Expect(b.ApplyFile(b.ctx, path)).To(Succeed(), path)
		}
		// These examples bring no pods, and differ in how they join. The quota has room for one GPU.
		joining := []string{"uks", "kubeadm", "k3s", "rke2", "talos", "private-network", "user-data", "gpu-time-slicing"}
		for _, name := range joining {
			b.apply(workload{name: "on-" + name, replicas: 1, selector: inPool(name), spec: "tolerations: [{key: nvidia.com/gpu, operator: Exists}]"}.manifest())
		}
		Eventually(func(g Gomega) {
			pools := &karpv1.NodePoolList{}
			g.Expect(b.Client.List(b.ctx, pools)).To(Succeed())
			g.Expect(len(pools.Items)).To(BeNumerically(">", len(joining)))
			for _, pool := range pools.Items {
				class := b.class(pool.Spec.Template.Spec.NodeClassRef.Name)
				g.Expect(pool.StatusConditions().Root().IsTrue()).To(BeTrue(), fmt.Sprint(pool.Name, class.Status.Conditions))
				g.Expect(class.Status.Zones).To(HaveEach(HaveField("Message", BeEmpty())), class.Name)
			}
		}).Should(Succeed())
		for _, name := range joining {
			b.awaitRunning("on-"+name, 1)
		}
		Eventually(func() int64 {
			return new(b.node(b.claims("gpu-time-slicing")[0].Status.NodeName).Status.Capacity["nvidia.com/gpu"]).Value()
		}).Should(BeEquivalentTo(4))
		b.awaitRunning("zonal-spread", 3)
		Eventually(b.claims).WithArguments("static").Should(HaveLen(2))
	})

	It("is left with only its node groups by the commands of the uninstall page", func() {
		_, commands, _ := strings.Cut(string(lo.Must(os.ReadFile("../../docs/tasks/uninstall.md"))), "```sh\n")
		commands, _, _ = strings.Cut(commands, "```")
		for line := range strings.Lines(strings.ReplaceAll(commands, "\\\n", "")) {
			words := strings.Fields(line)
			run := b.Kubectl
			if words[0] == "helm" {
				// The process would outlive its permissions, which the bed takes for a fault.
				Expect(b.Controller.Terminate(b.ctx)).To(Succeed())
				run = b.Helm
			}
			Expect(run(b.ctx, words[1:]...)).Error().NotTo(HaveOccurred(), line)
		}
		Expect(rehearsal.StopOnUninstall(b.ctx, b.Bed)).To(BeTrue())
		Expect(b.Simulator.Servers()).To(HaveLen(5))
		Expect(b.Helm(b.ctx, "list", "--all-namespaces", "--short")).To(BeEmpty())
	})
})
