//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Joining", Ordered, ContinueOnFailure, func() {
	var b *bed
	var modes map[string]string
	const (
		keep   = `consolidateAfter: Never, budgets: [{nodes: "100%"}]`
		server = "https://172.16.0.2:6443"
	)
	secret := func(name, value string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: karpenter}, stringData: {value: %q}}", name, value)
	}
	pods := func(name string, replicas int) string {
		return workload{name: name, replicas: replicas, apart: true, selector: "karpenter.sh/nodepool: " + name, spec: "tolerations: [{key: dedicated, operator: Exists}]"}.manifest()
	}
	credentials := func() (string, error) {
		return b.Kubectl(b.ctx, "get", "secrets,csr", "-n", "kube-system", "-l", "app.kubernetes.io/managed-by=karpenter", "-o", "name")
	}

	BeforeAll(func() {
		b = startBed(cluster.BedOptions{Namespace: "karpenter", Env: map[string]string{"DISABLE_LEADER_ELECTION": "true"}})
		version, err := b.Clientset.Discovery().ServerVersion()
		Expect(err).NotTo(HaveOccurred())
		release, _, _ := strings.Cut(version.GitVersion, "-")
		managed := b.Simulator.AddUKSCluster(simulator.UKSCluster{
			Version: version.Major + "." + version.Minor, Kubeconfig: fmt.Sprintf("clusters: [{name: uks, cluster: {server: %q}}]", server),
		})
		modes = map[string]string{
			"uks":     fmt.Sprintf("bootstrap: {uks: {clusterID: %s}}", managed.UUID),
			"kubeadm": fmt.Sprintf("bootstrap: {kubeadm: {endpoint: %q}}", server),
			"k3s":     fmt.Sprintf("bootstrap: {k3s: {serverURL: %q, version: %s+k3s1}}", server, release),
			"rke2":    fmt.Sprintf("bootstrap: {rke2: {serverURL: %q, version: %s+rke2r1}}", server, release),
			"talos":   "bootstrap: {talos: {machineConfigSecretRef: {name: worker}}}",
			"lasting": fmt.Sprintf("bootstrap: {k3s: {serverURL: %q, version: %s+k3s1, tokenSecretRef: {name: token}}}", server, release),
		}
		b.apply(secret("worker", "machine: {type: worker}"),
			"{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {ports: [{port: 53}]}}")
	})

	It("names the chart value that a mode needs, and recovers once it is set", func() {
		var enable []string
		for _, mode := range []string{"uks", "kubeadm", "k3s", "rke2"} {
			b.apply(nodeClass(mode, modes[mode]))
			enable = append(enable, "bootstrap."+mode+".enabled=true")
			Eventually(b.class).WithArguments(mode).Should(HaveField("Status.Conditions", ContainElement(And(
				HaveField("Reason", "BootstrapValidationFailed"), HaveField("Message", ContainSubstring("bootstrap."+mode+".enabled=true")),
			))))
		}
		Expect(b.Upgrade(b.ctx, enable...)).To(Succeed())
		Eventually(func() bool { return b.class("kubeadm").StatusConditions().Root().IsTrue() }).Should(BeTrue())
	})

	DescribeTable("registers a node as its user data says, and revokes its credential", func(mode, credential string) {
		b.Nodes.BlockJoining(true)
		DeferCleanup(b.Nodes.BlockJoining, false)
		b.apply(nodeClass(mode, modes[mode], "hostnamePrefix: joined", "kubelet: {maxPods: 42, systemReserved: {memory: 100Mi}}"), pods(mode, 1),
			pool{name: mode, disruption: keep, template: `taints: [{key: dedicated, value: "007", effect: NoSchedule}]`}.manifest())
		Eventually(b.claims).WithArguments(mode).Should(ConsistOf(HaveField("Status.ProviderID", Not(BeEmpty()))))
		Expect(credentials()).To(MatchRegexp("^" + credential + `\s*$`))
		b.Nodes.BlockJoining(false)

		node := b.node(b.awaitRunning(mode, 1)[0].Spec.NodeName)
		claim := b.claims(mode)[0]
		bought := b.serverOf(&claim)
		Expect(node.Name).To(Equal("joined-" + claim.Name))
		Expect(node.Spec.ProviderID).To(Equal(claim.Status.ProviderID))
		// With this label core adds no taints, so they came from the user data.
		Expect(node.Labels).To(HaveKeyWithValue(karpv1.NodeDoNotSyncTaintsLabelKey, "true"))
		Expect(node.Spec.Taints).To(ConsistOf(corev1.Taint{Key: "dedicated", Value: "007", Effect: corev1.TaintEffectNoSchedule}))
		Expect(bought.UserData).To(ContainSubstring(corev1.LabelInstanceTypeStable + "=" + bought.Plan))
		settings := kubelet.Resolve(b.class(mode).Spec.Kubelet, bought.Cores, bought.MemoryMiB)
		for name, reserved := range settings.Overhead(node.Status.Capacity).Total() {
			reserved.Add(node.Status.Allocatable[name])
			Expect(reserved.Cmp(node.Status.Capacity[name])).To(BeZero(), "allocatable %s", name)
			Expect(new(node.Status.Allocatable[name]).Cmp(claim.Status.Allocatable[name])).To(BeNumerically(">=", 0), "promised %s", name)
		}
		Expect(node.Status.Allocatable.Pods().Value()).To(BeEquivalentTo(42))
		Eventually(credentials).Should(BeEmpty())
	},
		Entry("uks", "uks", `certificatesigningrequest\S+`),
		Entry("kubeadm", "kubeadm", `secret/bootstrap-token-\w{6}`),
		Entry("k3s", "k3s", `secret/bootstrap-token-\w{6}`),
		Entry("rke2", "rke2", `secret/bootstrap-token-\w{6}`),
		Entry("talos", "talos", ""),
	)

	It("revokes a token that a killed controller minted", func() {
		b.Nodes.BlockJoining(true)
		DeferCleanup(b.Nodes.BlockJoining, false)
		b.apply(nodeClass("killed", modes["kubeadm"]), pool{name: "killed", disruption: keep}.manifest(), pods("killed", 1))
		Eventually(b.claims).WithArguments("killed").Should(ConsistOf(HaveField("Status.ProviderID", Not(BeEmpty()))))
		b.Controller.Kill()
		b.Nodes.BlockJoining(false)
		Expect(credentials()).NotTo(BeEmpty())
		Expect(b.Controller.Restart(b.ctx)).To(Succeed())
		Eventually(credentials).Should(BeEmpty())
		b.awaitRunning("killed", 1)
	})

	It("replaces a node for a changed script, and gives the next one the rotated token", func() {
		b.apply(secret("token", "first-token\n"), secret("script", "#!/bin/sh\necho first-script\n"),
			nodeClass("lasting", modes["lasting"], "userDataSecretRef: {name: script}"), pool{name: "lasting", disruption: keep}.manifest(), pods("lasting", 1))
		b.awaitRunning("lasting", 1)
		first := b.claims("lasting")[0]
		Expect(b.serverOf(&first).UserData).To(And(ContainSubstring("first-token"), ContainSubstring("first-script")))

		b.apply(secret("token", "second-token"))
		b.apply(secret("script", "#!/bin/sh\necho second-script\n"))
		Eventually(b.claims).WithArguments("lasting").Should(ConsistOf(HaveField("Name", Not(Equal(first.Name)))))
		second := b.claims("lasting")[0]
		Expect(b.serverOf(&second).UserData).To(And(ContainSubstring("second-token"), ContainSubstring("second-script")))
		Expect(second.Annotations[v1alpha1.AnnotationUserDataHash]).NotTo(Equal(first.Annotations[v1alpha1.AnnotationUserDataHash]))
		Expect(b.output()).NotTo(Or(ContainSubstring("first-token"), ContainSubstring("first-script")))
	})
})
