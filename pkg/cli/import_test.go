package cli_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type importedGroup struct {
	Name           string
	NodeClass      v1alpha1.UpCloudNodeClass
	NodePool       karpv1.NodePool
	NotCarriedOver []struct{ Setting string }
}

func importedGroups(args ...string) []importedGroup {
	GinkgoHelper()
	return runJSON[struct{ NodeGroups []importedGroup }](0, append([]string{"import"}, args...)...).NodeGroups
}

var _ = Describe("import", func() {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA a: #b"
	var sim *simulator.Simulator
	BeforeEach(func() { sim = laptop() })

	It("finds the cluster by name or UUID, or lists those that there are", func() {
		expectFailure(1, "has no UKS cluster", "import")
		first := sim.AddUKSCluster(simulator.UKSCluster{Name: "production"})
		Expect(importedGroups()[0].NodeClass.Spec.UKS().ClusterID).To(Equal(first.UUID))
		second := sim.AddUKSCluster(simulator.UKSCluster{Name: "staging"})
		Expect(importedGroups("staging")[0].NodeClass.Spec.UKS().ClusterID).To(Equal(second.UUID))
		Expect(importedGroups(strings.ToUpper(first.UUID))[0].NodeClass.Spec.UKS().ClusterID).To(Equal(first.UUID))
		expectFailure(1, second.UUID+"  fi-hel1  staging", "import")
		expectFailure(1, `did you mean "production"?`, "import", "prodution")
		sim.AddUKSCluster(simulator.UKSCluster{Name: "empty", NodeGroups: []simulator.NodeGroup{}})
		expectFailure(1, "has no node groups", "import", "empty")
	})

	It("makes a pool that is safe for a group's volumes, or says that it could not tell", func(ctx SpecContext) {
		uks := sim.AddUKSCluster(simulator.UKSCluster{NodeGroups: []simulator.NodeGroup{{Name: "data", Count: 1}, {Name: "web", Count: 1}}})
		api := withCRDs.use()
		Expect(api.Apply(ctx, `{apiVersion: v1, kind: Node, metadata: {name: data},
 spec: {providerID: "upcloud:////`+uks.NodeGroups[0].Servers[0]+`"}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-0}, spec: {nodeName: data, containers: [{name: db, image: db}],
 volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]}}`)).To(Succeed())
		const policy = "NodePool.Spec.Disruption.ConsolidationPolicy"
		Expect(importedGroups()).To(HaveExactElements(
			HaveField(policy, karpv1.ConsolidationPolicyWhenEmpty), HaveField(policy, karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized)))
		output := run("import").stdout
		Expect(output).To(And(ContainSubstring("data on volumes (default/db-0)"), Not(ContainSubstring("could not tell"))))
		Expect(api.Apply(ctx, output, client.DryRunAll)).To(Succeed())
		Expect(run("import", "--no-cluster").stdout).To(ContainSubstring("could not tell which groups keep data on volumes"))
	})

	It("prints nothing if a group cannot be read", func() {
		sim.AddUKSCluster(simulator.UKSCluster{})
		sim.Forbid(http.MethodGet, "/kubernetes/*/node-groups/*")
		Expect(run("import")).To(Satisfy(func(r result) bool { return r.code == 1 && r.stdout == "" && strings.Contains(r.stderr, `"default"`) }))
	})

	It("reads each kind of plan and template from the account", func() {
		own := sim.AddTemplate("fi-hel2", "hardened", nil)
		sim.AddUKSCluster(simulator.UKSCluster{Zone: "fi-hel2", NodeGroups: []simulator.NodeGroup{
			{Name: "custom", Plan: "custom", Count: 3, Cores: 6, MemoryMiB: 12288, DiskGB: 70, Template: own, NoUtilityNetwork: true},
			{Name: "native", Plan: "CLOUDNATIVE-2xCPU-8GB", DiskGB: 30, DiskTier: "standard", StorageEncryption: "data-at-rest", SSHKeys: []string{key}},
			{Name: "gpu", Plan: "GPU-8xCPU-64GB-1xL40S", Count: 1, DiskGB: 250, Template: "01000000-0000-4000-8000-000000000001", AntiAffinity: true},
		}})
		groups := importedGroups()
		Expect(lo.Map(groups, func(g importedGroup, _ int) v1alpha1.Storage { return g.NodeClass.Spec.Storage })).To(Equal([]v1alpha1.Storage{
			{Template: own, Size: 70}, {Size: 30, Tier: "standard", Encrypted: true}, {Size: 250},
		}))
		Expect(new(groups[0].NodePool.Spec.Limits["cpu"]).Value()).To(BeEquivalentTo(36))
		Expect(groups[0].NodeClass.Spec.Network.Interfaces).To(HaveLen(2))
		Expect(groups[1].NodeClass.Spec.LoginUser.SSHKeys).To(ConsistOf(key))
		Expect(groups[2].NodePool.Spec.Template.Spec.Requirements).To(ContainElement(HaveField("Values", ConsistOf("NVIDIA-L40S"))))
		Expect(groups[2].NotCarriedOver).To(ConsistOf(HaveField("Setting", HavePrefix("template")), HaveField("Setting", "anti-affinity")))
		Expect(run("import").stderr).To(ContainSubstring("2 settings could not be carried over"))
	})

	It("names a group's package updates, and leaves out the label for which UKS may delete a Node", func() {
		const excluded = "node.kubernetes.io/exclude-from-external-load-balancers"
		sim.AddUKSCluster(simulator.UKSCluster{NodeGroups: []simulator.NodeGroup{
			{Name: "patched", UpdateDay: "Sunday", UpdateTime: "06:00", Labels: map[string]string{excluded: "true"}},
		}})
		group := importedGroups()[0]
		Expect(group.NotCarriedOver).To(ConsistOf(HaveField("Setting", "node_updates (Sunday at 06:00 UTC)"), HaveField("Setting", ContainSubstring(excluded))))
		Expect(group.NodePool.Spec.Template.Labels).To(BeEmpty())
	})

	DescribeTable("leaves out a kubelet argument that the kubelet takes and the CRD does not", func(args map[string]string) {
		sim.AddUKSCluster(simulator.UKSCluster{NodeGroups: []simulator.NodeGroup{
			{Name: "workers", Plan: "PREMIUM-2xCPU-4GB", KubeletArgs: lo.Assign(args, map[string]string{"max-pods": "50"})},
		}})
		group := importedGroups()[0]
		Expect(group.NodeClass.Spec.Kubelet).To(Equal(v1alpha1.Kubelet{MaxPods: new(int32(50))}))
		Expect(group.NotCarriedOver).To(HaveLen(len(args)))
	},
		Entry("a percentage", map[string]string{"eviction-hard": "memory.available<.5%"}),
		Entry("a grace period", map[string]string{"eviction-soft": "memory.available<1Gi", "eviction-soft-grace-period": "memory.available=.5m"}),
		Entry("a negative count", map[string]string{"pods-per-core": "-1"}),
	)

	It("keeps the account's text as text, in objects that the API server accepts", func(ctx SpecContext) {
		const breakout = "x\n---\nkind: Secret\r\u2028\u0085\x7f\x1b[2J"
		labels := map[string]string{"on": "yes", "n": "007", "e": "1e3", "null": "null", "empty": ""}
		sim.AddUKSCluster(simulator.UKSCluster{Name: breakout, Zone: "fi-hel2", NodeGroups: []simulator.NodeGroup{
			{
				Name: breakout, Plan: breakout, SSHKeys: []string{key, breakout},
				Labels:      lo.Assign(labels, map[string]string{breakout: breakout, "notkarpenter.sh/a": "b", "kubernetes.io/hostname": "a"}),
				Taints:      []simulator.Taint{{Key: "true", Value: "1", Effect: "NoExecute"}, {Key: breakout, Effect: breakout}},
				KubeletArgs: map[string]string{breakout: breakout, "cluster-domain": breakout, "max-pods": "50", "eviction-hard": "memory.available<5%", "v": "2"},
			},
			{Name: "123", Plan: "GPU-SPOT-8xCPU-64GB-1xL4"}, {Name: "Web_Pool"}, {Name: "web-pool"}, {Name: strings.Repeat("long", 30)},
		}})
		output := run("import")
		Expect(output.code).To(BeZero(), output.stderr)
		objects := lo.Must(cluster.Decode(output.stdout))
		Expect(objects).To(HaveLen(10))
		kept, _, err := unstructured.NestedStringMap(objects[1].Object, "spec", "template", "metadata", "labels")
		Expect(kept, err).To(Equal(labels))

		groups := importedGroups()
		api := withCRDs.use()
		Expect(api.Apply(ctx, output.stdout)).To(Succeed())
		for _, group := range groups {
			pool := &karpv1.NodePool{}
			Expect(api.Client.Get(ctx, client.ObjectKeyFromObject(&group.NodePool), pool)).To(Succeed())
			Expect(pool.RuntimeValidate(ctx)).To(Succeed())
			Expect(pool.Spec.Template).To(Equal(group.NodePool.Spec.Template))
		}
	})
})
