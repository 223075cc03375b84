package mistakes_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A pool that GPU pods can spill into", func() {
	var r *rig.Rig
	BeforeEach(func() { r = rig.New(simulator.Config{}) })
	// expect asserts the same result for a resolved class with its plans, and for the manifests alone.
	expect := func(ctx context.Context, pool *karpv1.NodePool, spec string, warns bool) {
		GinkgoHelper()
		class := r.Class(*parse[v1alpha1.UpCloudNodeClassSpec](spec))
		Expect(class.Status.StorageTemplate).NotTo(BeNil())
		want := isOnly(mistakes.GPUDriverMissing, lo.Ternary(warns, "driver.*instance-gpu-count", ""))
		Expect(mistakes.InPool(pool, class, lo.Must(r.InstanceTypes.List(ctx, class, nil)))).To(want)
		Expect(mistakes.InPool(pool, &v1alpha1.UpCloudNodeClass{Spec: class.Spec}, nil)).To(want)
	}

	DescribeTable("is told by its requirements", func(ctx context.Context, requirements string, warns bool) {
		expect(ctx, poolRequiring(requirements), "{}", warns)
	},
		Entry(nil, "", true),
		Entry(nil, "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: "+ours+`cpu, operator: Gt, values: ["1"]}`, true),
		Entry(nil, "{key: "+ours+"family, operator: In, values: [premium, gpu]}", true),
		Entry(nil, "{key: "+ours+"family, operator: In, values: [premium]}", false),
		Entry(nil, "{key: "+ours+"family, operator: NotIn, values: [gpu]}", false),
		Entry(nil, "{key: "+ours+"family, operator: In, values: [gpu]}", false),
		Entry(nil, "{key: "+ours+`gpu-count, operator: In, values: ["0"]}`, false),
		Entry(nil, "{key: "+ours+`gpu-count, operator: Lt, values: ["1"]}`, false),
		Entry(nil, "{key: "+ours+"gpu-model, operator: DoesNotExist}", false),
		Entry(nil, "{key: "+ours+"gpu-model, operator: Exists}", false),
		Entry(nil, "{key: "+ours+`cpu, operator: In, values: ["2", "4"]}`, false),
		Entry(nil, "{key: "+ours+`memory, operator: Lt, values: ["32769"]}`, false),
		Entry(nil, "{key: "+ours+"storage-tier, operator: In, values: [maxiops]}", false),
		Entry(nil, "{key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-2xCPU-4GB]}", false),
		Entry("with a bound that lacks its value", "{key: "+ours+"cpu, operator: Gt}", true),
	)

	DescribeTable("is told by the rest of its spec", func(ctx context.Context, spec string, warns bool) {
		expect(ctx, parse[karpv1.NodePool]("spec: "+spec), "{}", warns)
	},
		Entry(nil, "{limits: {cpu: 32}}", true),
		Entry(nil, "{limits: {cpu: 4}}", false),
		Entry(nil, "{limits: {nvidia.com/gpu: 0}}", false),
		Entry(nil, "{replicas: 2}", false),
		Entry(nil, "{template: {spec: {taints: [{key: batch, effect: NoSchedule}]}}}", false),
		Entry(nil, "{template: {spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}}}", true),
	)

	DescribeTable("is told by its image", func(ctx context.Context, spec string, warns bool) {
		r.Simulator.AddTemplate("fi-hel1", "golden", nil)
		expect(ctx, poolRequiring(""), strings.ReplaceAll(spec, "UKS", r.Simulator.AddUKSCluster(simulator.UKSCluster{}).UUID), warns)
	},
		Entry(nil, "bootstrap: {uks: {clusterID: UKS}}", true),
		Entry(nil, "storage: {templateSelectorTerms: [{title: Debian GNU/Linux 13 (Trixie)}]}", true),
		Entry(nil, "storage: {templateSelectorTerms: [{title: Ubuntu Server 24.04 LTS (with NVIDIA drivers & CUDA)}]}", false),
		Entry(nil, "storage: {template: "+simulator.UbuntuGPUTemplate+"}", false),
		Entry(nil, "storage: {templateSelectorTerms: [{title: golden}]}", false),
		Entry(nil, `userData: "#!/bin/sh\napt-get install -y nvidia-driver-570"`, false),
	)
})

var _ = It("The examples, the README and the chart's notes have no mistake", func(ctx context.Context) {
	r := rig.New(simulator.Config{})
	plain := r.Class(v1alpha1.UpCloudNodeClassSpec{})
	plans := lo.Must(r.InstanceTypes.List(ctx, plain, nil))
	paths := append(lo.Must(filepath.Glob("../../../examples/v1alpha1/*.yaml")), "../../../README.md", "../../../charts/karpenter/templates/NOTES.txt")
	for _, path := range paths {
		pools := 0
		for _, document := range regexp.MustCompile("(?m)^(---|```.*)$").Split(string(lo.Must(os.ReadFile(path))), -1) {
			switch {
			case strings.Contains(document, "\nkind: NodePool\n"):
				pools++
				pool := parse[karpv1.NodePool](document)
				Expect(mistakes.InClassRef(pool, nil)).To(BeEmpty(), path)
				// Use the plain image, as it has no GPU driver and so causes the most warnings.
				Expect(mistakes.InPool(pool, plain, plans)).To(BeEmpty(), path)
				Expect(mistakes.InPool(pool, plain, nil)).To(BeEmpty(), path)
			case strings.Contains(document, "\nkind: UpCloudNodeClass\n") && !strings.HasSuffix(path, ".txt"):
				Expect(mistakes.InClass(parse[v1alpha1.UpCloudNodeClass](document))).To(BeEmpty(), path)
			}
		}
		Expect(pools).NotTo(BeZero(), path)
	}
})
