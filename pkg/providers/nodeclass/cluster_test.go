package nodeclass_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The cluster's pod network", func() {
	const (
		k3s, talos = "k3s", "talos"
		rules      = "firewallRules: [{direction: in, action: drop}]"
	)
	var r *rig.Rig
	BeforeEach(func() { r = rig.New(simulator.Config{}) })
	classOf := func(mode, fields string) *v1alpha1.UpCloudNodeClass {
		wanted := rig.JoiningSpec(v1alpha1.Mode(mode))
		Expect(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &wanted)).To(Succeed())
		return r.Class(wanted)
	}
	runs := func(ctx SpecContext, containers ...string) *appsv1.DaemonSet {
		set := &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: 1}}
		set.Name, set.Namespace = containers[0], "kube-system"
		for _, name := range containers {
			set.Spec.Template.Spec.Containers = append(set.Spec.Template.Spec.Containers, corev1.Container{Name: name})
		}
		Expect(r.Kube.Create(ctx, set)).To(Succeed())
		return set
	}
	addNode := func(ctx SpecContext, annotations, internalIP string) *corev1.Node {
		node := &corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: internalIP}}}}
		Expect(yaml.Unmarshal([]byte("metadata: {name: control, annotations: {"+annotations+"}}"), node)).To(Succeed())
		Expect(r.Kube.Create(ctx, node)).To(Succeed())
		return node
	}
	const (
		publicFlannel = "flannel.alpha.coreos.com/public-ip: 203.0.113.9"
		wireGuard     = publicFlannel + ", flannel.alpha.coreos.com/backend-type: wireguard"
		calicoIPInIP  = "projectcalico.org/IPv4Address: 172.16.0.2/24, projectcalico.org/IPv4IPIPTunnelAddr: 10.244.0.1"
	)

	DescribeTable("stops launches only if a closed node would be cut off", func(ctx SpecContext, mode, annotations, fields, cause string) {
		addNode(ctx, annotations, "172.16.0.2")
		validation := classOf(mode, fields).StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)
		Expect(validation.IsTrue()).To(Equal(cause == ""), validation.Message)
		Expect(validation.Message).To(ContainSubstring(cause))
	},
		Entry("flannel on a public address", k3s, publicFlannel, "", "flannel on Node control carries the pod network over the public address 203.0.113.9"),
		Entry("flannel on public IPv6", k3s, "flannel.alpha.coreos.com/public-ip: 10.0.0.1, flannel.alpha.coreos.com/public-ipv6: '2001:db8::1'", "", "2001:db8::1"),
		Entry("Calico on a public address", k3s, "projectcalico.org/IPv4Address: 203.0.113.9/22", "", "Calico on Node control"),
		Entry("WireGuard on a closed port", k3s, wireGuard, "", "add 51820/udp to spec.openPorts"),
		Entry("VXLAN, whichever ports are open", talos, publicFlannel, "openPorts: [1-65535/udp]", "203.0.113.9"),
		Entry("Calico's WireGuard with BGP", k3s, "projectcalico.org/IPv4Address: 203.0.113.9/22, projectcalico.org/WireguardPublicKey: k",
			"openPorts: [51820/udp]", "203.0.113.9"),
		Entry("IP in IP on Talos", talos, calicoIPInIP, "", "switch it to VXLAN"),
		Entry("not IP in IP elsewhere", k3s, calicoIPInIP, "", ""),
		Entry("not on a private address", k3s, "flannel.alpha.coreos.com/public-ip: 100.64.0.2", "", ""),
		Entry("not Canal's unused address", k3s, "flannel.alpha.coreos.com/public-ip: 10.0.0.1, projectcalico.org/IPv4Address: 203.0.113.9/22", "", ""),
		Entry("not with its port open", k3s, wireGuard, "openPorts: [51820/udp]", ""),
		Entry("not under KubeSpan", talos, publicFlannel, "bootstrap: {talos: {machineConfigSecretRef: {key: kubespan}}}", ""),
		Entry("not with the class's own rules", k3s, publicFlannel, rules, ""),
		Entry("not without a public interface", k3s, publicFlannel, "network: {interfaces: [{type: utility}]}", ""),
	)

	It("stops launches on Talos until Cilium has left a public address", func(ctx SpecContext) {
		runs(ctx, "cilium-agent")
		node := addNode(ctx, "", "203.0.113.9")
		Expect(classOf(k3s, "").StatusConditions().Root().IsTrue()).To(BeTrue(), "its tunnels end on a new node's private address")
		class := classOf(talos, "")
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(HaveOccurred())
		Expect(r.Simulator.Servers()).To(BeEmpty())

		node.Status.Addresses[0].Address = "172.16.0.2"
		Expect(r.Kube.Status().Update(ctx, node)).To(Succeed())
		r.Clock.Step(time.Minute)
		r.Resolve(class)
		Expect(r.Launch(r.Claim(class)).Firewall).To(BeTrue())
	})

	It("stops launches on Talos if Cilium uses IPsec", func(ctx SpecContext) {
		cilium := runs(ctx, "cilium-agent")
		cilium.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "cilium-ipsec-secrets"}}
		Expect(r.Kube.Update(ctx, cilium)).To(Succeed())
		addNode(ctx, "", "172.16.0.2")
		Expect(classOf(k3s, "").StatusConditions().Root().IsTrue()).To(BeTrue())
		Expect(classOf(talos, "").StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)).To(HaveField("Message", ContainSubstring("uses IPsec")))
	})

	DescribeTable("turns UpCloud's firewall on if node ports may bypass the filter", func(ctx SpecContext, mode string, on bool, daemonSets [][]string) {
		for _, containers := range daemonSets {
			runs(ctx, containers...)
		}
		class := classOf(mode, "")
		Expect(class.FirewallOn()).To(Equal(on))
		Expect(class.StatusConditions().IsTrue(v1alpha1.ConditionPublicInterfaceFiltered)).To(BeTrue())
	},
		Entry("Cilium", talos, true, [][]string{{"cilium-agent"}, {"kube-proxy"}}),
		Entry("Calico", k3s, true, [][]string{{"calico-node"}, {"kube-proxy"}}),
		Entry("Calico alone on Talos", talos, true, [][]string{{"calico-node"}}),
		Entry("not Calico beside kube-proxy on Talos", talos, false, [][]string{{"calico-node"}, {"kube-proxy"}}),
		Entry("not Canal", k3s, false, [][]string{{"calico-node", "kube-flannel"}}),
		Entry("not flannel", k3s, false, [][]string{{"kube-flannel"}, {"kube-proxy"}}),
	)

	It("warns of node ports that spec.firewall leaves open", func(ctx SpecContext) {
		runs(ctx, "cilium-agent")
		class := classOf(k3s, "firewall: false")
		Expect(class.FirewallOn()).To(BeFalse())
		Expect(class.StatusConditions().Get(v1alpha1.ConditionPublicInterfaceFiltered)).To(HaveField("Message", ContainSubstring("remove spec.firewall")))
	})

	It("asks for no rules on a trial account, which cannot set them", func(ctx SpecContext) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Trial = true })
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
		runs(ctx, "cilium-agent")
		Expect(classOf(k3s, "").NodeFilter().BehindRules).To(BeFalse())
	})
})
