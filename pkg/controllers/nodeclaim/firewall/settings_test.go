package firewall_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("UpCloud's firewall in a cluster with Cilium", func() {
	type spec = v1alpha1.UpCloudNodeClassSpec
	var (
		r      *rig.Rig
		class  *v1alpha1.UpCloudNodeClass
		claim  *karpv1.NodeClaim
		server simulator.Server
	)
	dropAll := []v1alpha1.FirewallRule{{Direction: "in", Action: "drop"}}
	launch := func(ctx SpecContext, mode v1alpha1.Mode, change func(*spec)) {
		r = rig.New(simulator.Config{})
		cilium := &appsv1.DaemonSet{}
		cilium.Name, cilium.Spec.Template.Spec.Containers = "cilium", []corev1.Container{{Name: "cilium-agent"}}
		Expect(r.Kube.Create(ctx, cilium)).To(Succeed())
		wanted := rig.JoiningSpec(mode)
		change(&wanted)
		class = r.Class(wanted)
		claim = r.Claim(class)
		server = r.Launch(claim)
	}
	admits := func(ctx SpecContext, protocol string, port uint16) bool {
		GinkgoHelper()
		Expect(newController(r).Reconcile(ctx, claim)).To(BeZero())
		Expect(newController(r).Registered(ctx, claim)).To(BeZero())
		passes := r.Simulator.Admits(server.UUID, packet("in", protocol, "203.0.113.7", 53, "192.0.2.10", port))
		Expect(r.Simulator.Admits(server.UUID, packet("in", protocol, "2001:db8:1::7", 53, "2001:db8:2::10", port))).To(Equal(passes))
		return passes
	}

	DescribeTable("closes node ports before pods land, and passes what the node needs", func(ctx SpecContext, mode v1alpha1.Mode, hostPortOpen bool) {
		launch(ctx, mode, func(s *spec) { s.OpenPorts = []intstr.IntOrString{intstr.FromInt32(30443)} })
		Expect(newController(r).Registered(ctx, claim)).NotTo(BeZero())
		for _, protocol := range []string{"tcp", "udp"} {
			for port, open := range map[uint16]bool{80: false, 8080: hostPortOpen, 30000: false, 30443: protocol == "tcp", 32767: false, 32768: true, 65535: true} {
				Expect(admits(ctx, protocol, port)).To(Equal(open), "%d/%s", port, protocol)
			}
		}
		for _, needed := range append(hostPackets(), packet("in", "tcp", "10.1.0.7", 40000, "10.2.0.10", 10250)) {
			Expect(r.Simulator.Admits(server.UUID, needed)).To(BeTrue(), "%v", needed)
		}
		Expect(r.Simulator.Admits(server.UUID, packet("in", "tcp", "10.1.0.7", 40000, "192.0.2.10", 30000))).To(BeFalse(), "a forged source")
	}, Entry(nil, v1alpha1.ModeK3s, false), Entry(nil, v1alpha1.ModeTalos, true))

	It("follows the node's own open ports until it is replaced, and gives way to the class's settings", func(ctx SpecContext) {
		launch(ctx, v1alpha1.ModeK3s, func(s *spec) { s.OpenPorts = []intstr.IntOrString{intstr.FromInt32(443)} })
		r.Edit(class, func(s *spec) { s.OpenPorts = nil })
		Expect(admits(ctx, "tcp", 443)).To(BeTrue())
		r.Edit(class, func(s *spec) { s.FirewallRules = dropAll })
		Expect(admits(ctx, "tcp", 443)).To(BeFalse())
		r.Edit(class, func(s *spec) { s.FirewallRules, s.Firewall = nil, new(false) })
		Expect(admits(ctx, "tcp", 30000)).To(BeTrue())
	})

	It("stays on a node that has no filter when the class drops its rules, until it is turned off", func(ctx SpecContext) {
		launch(ctx, v1alpha1.ModeK3s, func(s *spec) { s.FirewallRules = dropAll })
		Expect(admits(ctx, "tcp", 10250)).To(BeFalse())
		r.Edit(class, func(s *spec) { s.FirewallRules = nil })
		Expect(admits(ctx, "tcp", 10250)).To(BeFalse())
		r.Edit(class, func(s *spec) { s.Network.Interfaces = []v1alpha1.Interface{{Type: v1alpha1.InterfaceUtility}} })
		Expect(admits(ctx, "tcp", 10250)).To(BeFalse())
		r.Edit(class, func(s *spec) { s.Firewall = new(false) })
		Expect(admits(ctx, "tcp", 10250)).To(BeTrue())
	})

	It("is not turned on for a node from an earlier release", func(ctx SpecContext) {
		launch(ctx, v1alpha1.ModeK3s, func(s *spec) { s.Firewall = new(false) })
		delete(claim.Annotations, v1alpha1.AnnotationNodeFilter)
		r.Edit(class, func(s *spec) { s.Firewall = nil })
		Expect(admits(ctx, "tcp", 30000)).To(BeTrue())
	})
})
