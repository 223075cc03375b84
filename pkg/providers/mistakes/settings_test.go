package mistakes_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

func inPool(format string, args ...any) []mistakes.Mistake {
	GinkgoHelper()
	return mistakes.InPool(parse[karpv1.NodePool](fmt.Sprintf(format, args...)), nil, nil)
}

var _ = Describe("Settings that would silently do nothing", func() {
	const (
		capKey     = v1alpha1.AnnotationMaxHourlyCost
		setCap     = "caps nothing; set " + capKey + " in the NodePool's metadata.annotations"
		setProtect = "protects no node; set karpenter.sh/do-not-disrupt in the NodePool's spec.template.metadata.annotations"
	)

	DescribeTable("an annotation of a pool", func(key, want string) {
		Expect(inPool("metadata: {annotations: {%s: 'true'}}", key)).To(isOnly(mistakes.IgnoredAnnotation, want))
	},
		Entry(nil, capKey+"s", setCap), Entry(nil, "karpenter.sh/max-hourly-cost", setCap), Entry(nil, "max-hourly-costs", setCap),
		Entry(nil, "karpenter.k8s.upcloud/maxHourlyCost", setCap), Entry(nil, "karpenter.k8s.upcloud/max-monthly-spend", setCap),
		Entry(nil, "karpentr.k8s.upcloud/max-hourly-cost", setCap), Entry(nil, "upcloud.com/max-hourly-cost", setCap),
		Entry(nil, "karpenter.k8s.upcloud.max-hourly-cost", setCap), Entry(nil, "karpenter.sh/do-not-disrupt", setProtect),
		Entry(nil, capKey, ""), Entry(nil, "example.com/cost-centre", ""), Entry(nil, "cost-centre", ""), Entry(nil, "example.com/do-not-disrupt", ""),
		Entry(nil, v1alpha1.AnnotationBackoff, ""), Entry(nil, v1alpha1.Group+"/predecessors", ""), Entry(nil, karpv1.NodePoolHashAnnotationKey, ""),
	)

	DescribeTable("elsewhere in a pool", func(text, want string) {
		Expect(inPool("%s", text)).To(isOnly(mistakes.IgnoredAnnotation, want))
	},
		Entry(nil, "metadata: {labels: {"+capKey+": '1'}}", "^metadata.labels.*"+setCap),
		Entry(nil, "spec: {template: {metadata: {labels: {"+capKey+": '1'}}}}", setCap),
		Entry(nil, "spec: {template: {metadata: {annotations: {"+capKey+": '1'}}}}", setCap),
		Entry(nil, "spec: {template: {metadata: {annotations: {karpenter.sh/do-not-consolidate: 'true'}}}}", setProtect),
		Entry(nil, "spec: {template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: 'yes'}}}}", `write "true"`),
		Entry(nil, "spec: {template: {metadata: {annotations: {karpenter.sh/do-not-repairs: 'true'}}}}", "set karpenter.sh/do-not-repair "),
		Entry(nil, "spec: {template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true', karpenter.sh/do-not-repair: 'false'}}}}", ""),
	)

	DescribeTable("on a class", func(text, want string) {
		Expect(mistakes.OnClass(parse[v1alpha1.UpCloudNodeClass](text))).To(isOnly(mistakes.IgnoredAnnotation, want))
	},
		Entry(nil, "metadata: {annotations: {"+capKey+": '1'}}", setCap), Entry(nil, "metadata: {labels: {karpenter.sh/do-not-disrupt: 'true'}}", setProtect),
		Entry(nil, "metadata: {annotations: {"+v1alpha1.AnnotationHash+": '1'}}", ""),
		Entry(nil, "spec: {labels: {max-hourly-cost: '1', cost-centre: a}}", setCap),
	)

	DescribeTable("in a Deployment", func(text, want string) {
		Expect(mistakes.InWorkload(parse[appsv1.Deployment](text))).To(isOnly(mistakes.IgnoredAnnotation, want))
	},
		Entry(nil, "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}", "in spec.template.metadata.annotations"),
		Entry(nil, "spec: {template: {metadata: {labels: {karpenter.sh/do-not-disrupt: 'true'}}}}", "protects no pod"),
		Entry(nil, "spec: {template: {metadata: {annotations: {karpenter.sh/do-not-evict: 'true'}}}}", "set karpenter.sh/do-not-disrupt"),
		Entry(nil, "{metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}, spec: {template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: 5m}}}}}", ""),
	)

	DescribeTable("a limit", func(name, want string) {
		Expect(inPool("spec: {limits: {%s: '4'}}", name)).To(isOnly(mistakes.UnknownLimit, want))
	},
		Entry(nil, "cpus", "write cpu$"), Entry(nil, "CPU", "write cpu$"), Entry(nil, "requests.cpu", "write cpu$"), Entry(nil, "vcpu", "write cpu$"),
		Entry(nil, "ram", "write memory$"), Entry(nil, "node", "write nodes$"), Entry(nil, "karpenter.sh/nodes", "write nodes$"),
		Entry(nil, "gpu", "write nvidia.com/gpu$"), Entry(nil, "nvidia.com/gpus", "write nvidia.com/gpu$"), Entry(nil, "nvidia/gpu", "write nvidia.com/gpu$"),
		Entry(nil, "cost", "set "+capKey), Entry(nil, capKey, "set "+capKey), Entry(nil, "bandwidth", "use one of .*memory"),
		Entry(nil, "cpu", ""), Entry(nil, "nodes", ""), Entry(nil, "nvidia.com/gpu", ""), Entry(nil, "hugepages-2Mi", ""), Entry(nil, "example.com/fuse", ""),
	)

	DescribeTable("a budget's schedule", func(schedule, want string) {
		found := inPool("spec: {disruption: {budgets: [{nodes: '1'}, {nodes: '0', duration: 1h, schedule: %q}]}}", schedule)
		Expect(found).To(isOnly(mistakes.InvalidSchedule, want))
	},
		Entry(nil, "0 3 * * sat-sun", `budgets\[1\].schedule "0 3 \* \* sat-sun" cannot be read .*"sat,sun"`), Entry(nil, "0 24 * * *", "cannot be read"),
		Entry(nil, "0 0 31 2 *", "never comes"), Entry(nil, "0 0 29 2 *", ""), Entry(nil, "0 3 * * sat,sun", ""), Entry(nil, "@daily", ""),
	)
})

var _ = DescribeTable("The label that keeps nodes out of load balancers", func(template, bootstrap, want string) {
	pool := parse[karpv1.NodePool]("spec: {template: {" + template + "}}")
	class := parse[v1alpha1.UpCloudNodeClass]("spec: {storage: {template: own}, bootstrap: {" + bootstrap + ": {}}}")
	Expect(mistakes.InPool(pool, class, nil)).To(isOnly(mistakes.ExcludedFromLoadBalancers, want))
},
	Entry("on UKS", "metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: ''}}", "uks", "Service's node selector"),
	Entry("as a requirement", "spec: {requirements: [{key: node.kubernetes.io/exclude-from-external-load-balancers, operator: Exists}]}", "uks", "may delete"),
	Entry("ruled out", "spec: {requirements: [{key: node.kubernetes.io/exclude-from-external-load-balancers, operator: DoesNotExist}]}", "uks", ""),
	Entry("with a manager that the user configures", "metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: 'true'}}", "kubeadm", ""),
)
