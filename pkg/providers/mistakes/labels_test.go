package mistakes_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A label", func() {
	DescribeTable("is mistaken, and stands for", func(key, want string) {
		nearest, mistaken := mistakes.NearestLabel(key)
		Expect(mistaken).To(BeTrue())
		Expect(nearest).To(Equal(want))
	},
		Entry(nil, ours+"category", ours+"family"),
		Entry(nil, ours+"famly", ours+"family"),
		Entry(nil, ours+"cpus", ours+"cpu"),
		Entry(nil, ours+"CPU", ours+"cpu"),
		Entry(nil, ours+"type", "node.kubernetes.io/instance-type"),
		Entry(nil, "karpenter.k8s.upcloud/instnace-memory", ours+"memory"),
		Entry(nil, "karpenter.k8s.upcloud/gpu-count", ours+"gpu-count"),
		Entry(nil, "karpenter.k8s.upclod/instance-cpu", ours+"cpu"),
		Entry(nil, "karpenter.upcloud.com/instance-cpu", ours+"cpu"),
		Entry(nil, "karpenter.k8s.aws/instance-category", ours+"family"),
		Entry(nil, "karpenter.k8s.aws/instance-memory", ours+"memory"),
		Entry(nil, "karpenter.k8s.aws/instance-size", ours+"cpu"),
		Entry(nil, "karpenter.k8s.aws/instance-gpu-name", ours+"gpu-model"),
		Entry(nil, "karpenter.k8s.aws/instance-local-nvme", ours+"storage-size"),
		Entry(nil, "karpenter.k8s.aws/instance-generation", ""),
		Entry(nil, "karpenter.k8s.aws/instance-hypervisor", ""),
		Entry(nil, "topology.k8s.aws/zone-id", "topology.kubernetes.io/zone"),
		Entry(nil, "topology.kubernetes.io/zones", "topology.kubernetes.io/zone"),
		Entry(nil, "kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
	)

	It("is left alone if it is real or the user's own", func() {
		for _, key := range append(karpv1.WellKnownLabels.UnsortedList(), v1alpha1.LabelNodeClass, "beta.kubernetes.io/arch", "region", "team", "", "/",
			"instance-family", "example.com/instance-family", "kubernetes.io/hostname", "kubernetes.io/role", "topology.kubernetes.io/rack",
			"karpenter.sh/initialized", "node-role.kubernetes.io/worker", "nvidia.com/gpu.present", ours+strings.Repeat("x", 1<<20)) {
			_, mistaken := mistakes.NearestLabel(key)
			Expect(mistaken).To(BeFalse(), "%.100s", key)
		}
	})

	DescribeTable("is reported with its field and its effect", func(template, pattern string) {
		Expect(mistakes.InPool(parse[karpv1.NodePool]("spec: {template: "+template+"}"), nil, nil)).To(isOnly(mistakes.UnknownLabel, pattern))
	},
		Entry("in a requirement", "{spec: {requirements: [{key: team, operator: Exists}, {key: "+ours+"category, operator: In, values: [c]}]}}",
			`requirements\[1\]: .*instance-category.*made-up value; use `+ours+"family"),
		Entry("in the template", "{metadata: {labels: {"+ours+"famly: premium}}}", `metadata.labels: .*whatever their plan; use `+ours+"family"),
		Entry("with the real ones if none is near", "{spec: {requirements: [{key: karpenter.k8s.aws/instance-generation, operator: DoesNotExist}]}}",
			`rules out no plan; remove it, or use one of `+ours+"cpu, "),
	)

	DescribeTable("has a value that no node can have", func(ctx context.Context, requirement, withPlans, without string) {
		r := rig.New(simulator.Config{})
		plans := lo.Must(r.InstanceTypes.List(ctx, r.Class(v1alpha1.UpCloudNodeClassSpec{}), nil))
		Expect(mistakes.InPool(poolRequiring(requirement), nil, plans)).To(isOnly(mistakes.UnknownLabelValue, withPlans))
		Expect(mistakes.InPool(poolRequiring(requirement), nil, nil)).To(isOnly(mistakes.UnknownLabelValue, without))
	},
		Entry("a slip beside a real value", "{key: "+ours+"family, operator: In, values: [starter, premum]}", `"premum" .*nearest that exists is "premium"`, ""),
		Entry("AWS's family", "{key: "+ours+"family, operator: In, values: [m5]}", `"m5" .*choose from .*cloudnative`, ""),
		Entry("AWS's name of a GPU", "{key: "+ours+"gpu-model, operator: In, values: [l40s]}", `"NVIDIA-L40S"`, ""),
		Entry("an exclusion that misses", "{key: "+ours+"family, operator: NotIn, values: [GPU]}", `is "gpu"`, `lower case: "gpu"`),
		Entry("a zone in capitals", "{key: topology.kubernetes.io/zone, operator: In, values: [FI-HEL1]}", `lower case: "fi-hel1"`, `lower case: "fi-hel1"`),
		Entry("memory in GB", "{key: "+ours+`memory, operator: In, values: ["8"]}`, "choose from 1024, 2048, 4096", ""),
		Entry("not in a generous list", "{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}", "", ""),
		Entry("not in a harmless exclusion", "{key: "+ours+"family, operator: NotIn, values: [t3]}", "", ""),
		Entry("not in a bound", "{key: "+ours+`memory, operator: Gt, values: ["4095"]}`, "", ""),
	)
})

var _ = DescribeTable("A nodeClassRef", func(group, kind string, offline, unserved, served bool) {
	pool := &karpv1.NodePool{}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: group, Kind: kind, Name: "default"}
	warning := func(want bool) OmegaMatcher {
		return isOnly(mistakes.UnknownNodeClassKind, lo.Ternary(want, "use the kind UpCloudNodeClass and the group karpenter.k8s.upcloud", ""))
	}
	version := schema.GroupVersion{Group: group, Version: "v1"}
	kinds := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
	Expect(mistakes.InClassRef(pool, nil)).To(warning(offline))
	Expect(mistakes.InClassRef(pool, kinds)).To(warning(unserved))
	kinds.Add(version.WithKind(kind), meta.RESTScopeRoot)
	Expect(mistakes.InClassRef(pool, kinds)).To(warning(served))
},
	Entry("that is ours is right", v1alpha1.Group, v1alpha1.Kind, false, false, false),
	Entry("with a slip in the kind is always wrong", v1alpha1.Group, "UpcloudNodeClass", true, true, true),
	Entry("with a slip in the group is wrong", "karpenter.k8s.upcloud/v1alpha1", v1alpha1.Kind, true, true, false),
	Entry("of AWS is wrong unless its provider is installed", "karpenter.k8s.aws", "EC2NodeClass", true, true, false),
	Entry("of another provider is wrong only in a cluster that lacks it", "karpenter.kwok.sh", "KWOKNodeClass", false, true, false),
)
