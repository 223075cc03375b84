package check

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var _ = DescribeTable("The gap in a node's filter", func(launched *v1alpha1.NodeFilter, manifest, gap string) {
	class := &v1alpha1.UpCloudNodeClass{}
	Expect(yaml.UnmarshalStrict([]byte(manifest), class)).To(Succeed())
	Expect(filterGap(launched, class)).To(And(ContainSubstring(gap), WithTransform(func(text string) bool { return text == "" }, Equal(gap == ""))))
},
	Entry("none when it is closed", &v1alpha1.NodeFilter{Closed: true}, "spec: {bootstrap: {kubeadm: {}}}", ""),
	Entry("none when user data passes through", nil, "spec: {userData: mine}", ""),
	Entry("none behind the class's own rules", &v1alpha1.NodeFilter{BehindRules: true}, "spec: {bootstrap: {kubeadm: {}}, firewallRules: [{}]}", ""),
	Entry("none that a new Talos node would close", nil, "spec: {bootstrap: {talos: {}}, network: {interfaces: [{type: private}]}}", ""),
	Entry("from an earlier release", nil, "spec: {bootstrap: {kubeadm: {}}}", "open on the public address"),
	Entry("from an earlier release, and private", nil, "spec: {bootstrap: {kubeadm: {}}, network: {interfaces: [{type: private}]}}", "join credential"),
	Entry("from before the rules were removed", &v1alpha1.NodeFilter{BehindRules: true}, "spec: {bootstrap: {kubeadm: {}}}", "open on the public address"),
	Entry("from before rules were added", &v1alpha1.NodeFilter{Closed: true}, "spec: {bootstrap: {kubeadm: {}}, firewallRules: [{}]}", "still refusing"),
	Entry("from before Cilium", &v1alpha1.NodeFilter{Closed: true}, "{spec: {bootstrap: {kubeadm: {}}}, status: {nodePortsBypassFilter: true}}", "node ports"),
)
