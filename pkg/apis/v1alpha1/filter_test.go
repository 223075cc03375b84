package v1alpha1_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var _ = Describe("A node's filter", func() {
	parse := func(spec string) *v1alpha1.UpCloudNodeClass {
		class := &v1alpha1.UpCloudNodeClass{}
		Expect(yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), class)).To(Succeed())
		return class
	}
	const joins, keys = "bootstrap: {kubeadm: {}}, ", "loginUser: {sshKeys: [key]}"

	DescribeTable("follows from its class, and is recorded in a lasting form", func(spec, annotation string) {
		filter := parse(spec).NodeFilter()
		Expect(filter.Annotation()).To(Equal(annotation))
		claim := &karpv1.NodeClaim{}
		claim.Annotations = map[string]string{v1alpha1.AnnotationNodeFilter: annotation}
		Expect(v1alpha1.NodeFilterOf(claim)).To(Equal(filter))
	},
		Entry("closed by default", joins, `{"closed":true}`),
		Entry("closed with IPv6 alone", joins+"network: {interfaces: [{type: utility}, {type: public, ipFamilies: [IPv6]}]}", `{"closed":true}`),
		Entry("closed whatever UpCloud's firewall does", joins+"firewall: false", `{"closed":true}`),
		Entry("with SSH for keys", joins+keys, `{"closed":true,"openPorts":[{"protocol":"tcp","first":22,"last":22}]}`),
		Entry("without SSH on Talos", "bootstrap: {talos: {machineConfigSecretRef: {name: a}}}, "+keys, `{"closed":true}`),
		Entry("with ports in any order and spelling", joins+"openPorts: [53/UDP, 82-90, '80', 81/tcp, 85]",
			`{"closed":true,"openPorts":[{"protocol":"tcp","first":80,"last":90},{"protocol":"udp","first":53,"last":53}]}`),
		Entry("left to the class's own rules", joins+"firewallRules: [{direction: in, action: drop}]", `{"behindRules":true}`),
		Entry("with nothing to close", joins+"network: {interfaces: [{type: utility}]}", `{}`),
		Entry("absent when user data passes through", "userData: mine", ""),
	)

	DescribeTable("refuses an open port", func(entry string) {
		_, err := parse(joins + "openPorts: [80, " + entry + "]").Spec.ParseOpenPorts()
		Expect(err).To(MatchError(HavePrefix("spec.openPorts[1]: ")))
	}, Entry(nil, "0"), Entry(nil, "-1"), Entry(nil, "65536"), Entry(nil, "90-80"), Entry(nil, "80-"), Entry(nil, "http"), Entry(nil, "80/sctp"),
		Entry(nil, "''"), Entry(nil, "'80,443'"), Entry(nil, "'22; flush ruleset'"))
})
