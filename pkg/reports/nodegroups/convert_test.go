package nodegroups_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/nodegroups"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

func TestNodeGroups(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Node groups")
}

type (
	group  = nodegroups.Group
	source = nodegroups.Source
	given  = upcloud.NodeGroup
)

func convert(s source, g group) nodegroups.Conversion {
	g.Name, s.Groups = "workers", nil
	s.Groups = append(s.Groups, g)
	return nodegroups.Convert(&s)[0]
}

func omitted(c nodegroups.Conversion) []string {
	return lo.Map(c.Omissions, func(o nodegroups.Omission, _ int) string { return o.Setting })
}

func withArgs(args string) nodegroups.Conversion {
	return convert(source{}, group{NodeGroup: given{KubeletArgs: lo.Map(strings.Fields(args), func(arg string, _ int) upcloud.KubeletArg {
		key, value, _ := strings.Cut(arg, "=")
		return upcloud.KubeletArg{Key: key, Value: value}
	})}})
}

var _ = Describe("Convert", func() {
	DescribeTable("kubelet arguments", func(args, want string, dropped ...string) {
		c := withArgs(args)
		Expect(yaml.Marshal(c.Class.Spec.Kubelet)).To(MatchYAML(want))
		Expect(omitted(c)).To(ConsistOf(lo.Map(dropped, func(flag string, _ int) string { return fmt.Sprintf("kubelet argument %q", flag) })))
	},
		Entry("with a field", "--max-pods=60 cpu-cfs-quota=false cluster-dns=10.0.0.1,10.0.0.2 kube-reserved=cpu=1,memory=1Gi eviction-hard=memory.available<5%",
			`{maxPods: 60, cpuCFSQuota: false, clusterDNS: [10.0.0.1, 10.0.0.2], kubeReserved: {cpu: "1", memory: 1Gi}, evictionHard: {memory.available: 5%}}`),
		Entry("without a field", "pod-max-pids=4194304 log-flush-frequency=15s v=2 feature-gates=A=true,B=false protect-kernel-defaults kube_api_qps=20",
			"config: {podPidsLimit: 4194304, logging: {flushFrequency: 15s, verbosity: 2}, featureGates: {A: true, B: false}, protectKernelDefaults: true, kubeAPIQPS: 20}"),
		Entry("that are unknown, the join's own, or unreadable", "root-dir=/a logging.format=json cgroup-driver=systemd anonymous-auth=true max-pods=many event-qps=NaN pods-per-core=1.5 kube-reserved=cpu registry-qps=9",
			"config: {registryPullQPS: 9}", "root-dir", "logging.format", "cgroup-driver", "anonymous-auth", "max-pods", "event-qps", "pods-per-core", "kube-reserved"),
		Entry("that need each other, beside one that is refused",
			"eviction-soft=memory.available<1Gi image-gc-high-threshold=60 provider-id=a image-gc-low-threshold=50 eviction-soft-grace-period=memory.available=1m",
			"{evictionSoft: {memory.available: 1Gi}, evictionSoftGracePeriod: {memory.available: 1m}, imageGCHighThresholdPercent: 60, imageGCLowThresholdPercent: 50}", "provider-id"),
		Entry("that lack their other half", "eviction-soft=memory.available<1Gi", "{}", "eviction-soft"),
		Entry("that repeat", "max-pods=10 max-pods=20", "maxPods: 20", "max-pods"),
		Entry("that name a whole section", "logging=a v=2", "config: {logging: {verbosity: 2}}", "logging"),
	)

	It("takes labels and taints from kubelet arguments too", func() {
		template := withArgs("node-labels=a=b,c= register-with-taints=d=e:NoSchedule,f:NoExecute,node.cilium.io/agent-not-ready:NoExecute").Pool.Spec.Template
		Expect(template.Labels).To(Equal(map[string]string{"a": "b", "c": ""}))
		Expect(template.Spec.Taints).To(Equal([]corev1.Taint{{Key: "d", Value: "e", Effect: "NoSchedule"}, {Key: "f", Effect: "NoExecute"}}))
		Expect(template.Spec.StartupTaints).To(ConsistOf(HaveField("Key", v1alpha1.CiliumNotReadyTaint)))
	})

	It("lists the labels and taints that a pool cannot have", func() {
		c := convert(source{}, group{NodeGroup: given{
			Labels: upcloud.Labels{"node-role.kubernetes.io/worker": "", "region": "eu", "karpenter.sh/x": "a", v1alpha1.LabelNodeClass: "a", "team": "a b"},
			Taints: []upcloud.Taint{{Key: "a", Value: "1", Effect: "NoSchedule"}, {Key: "a", Value: "2", Effect: "NoSchedule"}, {Key: "b", Effect: "Never"}},
		}})
		Expect(c.Pool.Spec.Template.Labels).To(Equal(map[string]string{"node-role.kubernetes.io/worker": ""}))
		Expect(omitted(c)).To(ConsistOf(
			`label "region=eu"`, `label "karpenter.sh/x=a"`, `label "`+v1alpha1.LabelNodeClass+`=a"`, `label "team=a b"`, `taint "a=2:NoSchedule"`, `taint "b:Never"`))
	})

	It("keeps a Node label that pods select on, if all the group's Nodes agree on it", func() {
		node := func(rack string) corev1.Node {
			return corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"group": "a", "rack": rack, "unused": "a", corev1.LabelOSStable: "linux"}}}
		}
		pod := corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"group": "a", "rack": "1", "elsewhere": "a", corev1.LabelOSStable: "linux"}}}
		c := convert(source{Pods: []corev1.Pod{pod}}, group{Nodes: []corev1.Node{node("1"), node("2")}})
		Expect(c.Pool.Spec.Template.Labels).To(Equal(map[string]string{"group": "a"}))
		Expect(omitted(c)).To(ConsistOf(`Node label "rack"`))
	})

	DescribeTable("plans", func(g group, want, limit string) {
		spec := convert(source{}, g).Pool.Spec
		Expect(strings.Join(lo.Map(spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) string {
			return strings.Join(r.Values, ",")
		}), " ")).To(Equal(want))
		Expect(yaml.Marshal(spec.Limits)).To(MatchYAML(limit))
	},
		Entry("Premium", group{NodeGroup: given{Count: 3}, Listed: &upcloud.Plan{Name: "PREMIUM-4xCPU-8GB", Cores: 4, MemoryMiB: 8192}},
			"on-demand premium,cloudnative 1 4095", `cpu: "24"`),
		Entry("a small Starter with no servers", group{Listed: &upcloud.Plan{Name: "STARTER-1xCPU-2GB", Cores: 1, MemoryMiB: 2048}},
			"on-demand premium,cloudnative,starter 0 2047", `cpu: "8"`),
		Entry("one that has left the catalogue", group{NodeGroup: given{Plan: "K8S-8xCPU-32GB", Count: 2}}, "on-demand premium,cloudnative 1 4095", `cpu: "32"`),
		Entry("spot GPUs", group{NodeGroup: given{Count: 2}, GPUModel: "NVIDIA-L4", Listed: &upcloud.Plan{Name: "GPU-SPOT-8xCPU-64GB-2xL4", GPUs: 2}},
			"on-demand,spot NVIDIA-L4", `nvidia.com/gpu: "6"`),
		Entry("GPUs that have left the catalogue", group{NodeGroup: given{Plan: "GPU-8xCPU-64GB-1xOLD"}}, "on-demand 0", `nvidia.com/gpu: "2"`),
	)

	It("has pods try a pool without GPUs first", func() {
		all := nodegroups.Convert(&source{Groups: []group{{NodeGroup: given{Name: "a", Plan: "GPU-8xCPU-64GB-1xL4"}}, {NodeGroup: given{Name: "b"}}}})
		Expect(lo.FromPtr(all[0].Pool.Spec.Weight)).To(BeNumerically("<", lo.FromPtr(all[1].Pool.Spec.Weight)))
		Expect(all[0].Pool.Spec.Template.Labels).To(HaveKey("nvidia.com/gpu.present"))
	})

	private := &upcloud.Storage{UUID: "own", Type: upcloud.StorageTemplate, Zone: "fi-hel1", Tier: "maxiops", SizeGB: 40}
	DescribeTable("disks", func(encryption string, g group, want v1alpha1.Storage, dropped ...string) {
		c := convert(source{Cluster: upcloud.ManagedCluster{StorageEncryption: encryption}}, g)
		Expect(c.Class.Spec.Storage).To(Equal(want))
		Expect(omitted(c)).To(ConsistOf(dropped))
	},
		Entry("encrypted by the cluster", "data-at-rest", group{}, v1alpha1.Storage{Encrypted: true}),
		Entry("exempt from that", "data-at-rest", group{NodeGroup: given{StorageEncryption: "none"}}, v1alpha1.Storage{}, "unencrypted disks"),
		Entry("bundled", "", group{Listed: &upcloud.Plan{DiskGB: 160}}, v1alpha1.Storage{MaxSize: 160}),
		Entry("at odds with their template", "", group{NodeGroup: given{Template: "own", DiskGB: 20, DiskTier: "hdd"}, Image: private},
			v1alpha1.Storage{Template: "own"}, "disk size of 20 GB", `disk tier "hdd"`),
		Entry("of a template without cloud-init", "", group{NodeGroup: given{Template: "old"}, Image: &upcloud.Storage{Type: upcloud.StorageTemplate, Native: true}},
			v1alpha1.Storage{}, `template "old"`),
	)

	It("keeps each SSH key once, up to the limit", func() {
		keys := lo.Times(33, func(i int) string { return fmt.Sprintf("ssh-rsa AAAAB3 key%d", i) })
		c := convert(source{}, group{NodeGroup: given{SSHKeys: append([]string{keys[0] + "\r\n" + keys[1] + "\n", "~/.ssh/id.pub"}, keys...)}})
		Expect(c.Class.Spec.LoginUser.SSHKeys).To(Equal(keys[:32]))
		Expect(c.Omissions).To(HaveLen(2))
	})

	It("leaves a public address to the node's filter", func() {
		class := v1alpha1.UpCloudNodeClass{Spec: convert(source{}, group{}).Class.Spec}
		Expect(class.NodeFilter()).To(Equal(&v1alpha1.NodeFilter{Closed: true}))
		Expect(convert(source{Trial: true}, group{}).Class.Spec).To(And(HaveField("FirewallRules", BeEmpty()), HaveField("Firewall", HaveValue(BeTrue()))))
		Expect(convert(source{Cluster: upcloud.ManagedCluster{PrivateNodes: true}}, group{}).Class.Spec).To(And(
			HaveField("FirewallRules", BeEmpty()), HaveField("Network.Interfaces", ConsistOf(v1alpha1.Interface{Type: v1alpha1.InterfacePrivate}))))
	})

	It("gives valid names that differ from each other and from other objects', and the same again", func() {
		s := &source{Existing: []metav1.ObjectMeta{{Name: "default"}}}
		for _, name := range []string{"Web_Pool", "web-pool", "web-pool-2", "default", "ö", strings.Repeat("a", 51) + "-b"} {
			s.Groups = append(s.Groups, group{NodeGroup: given{Name: name}})
		}
		for range 2 {
			pools := lo.Map(nodegroups.Convert(s), func(c nodegroups.Conversion, _ int) metav1.ObjectMeta { return c.Pool.ObjectMeta })
			Expect(lo.Map(pools, func(pool metav1.ObjectMeta, _ int) string { return pool.Name })).To(HaveExactElements(
				"web-pool-3", "web-pool", "web-pool-2", "default-2", "group", strings.Repeat("a", 51)))
			s.Existing = append(s.Existing, pools...)
		}
	})
})
