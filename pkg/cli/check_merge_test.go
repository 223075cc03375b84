package cli_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("check of three classes and their pools", func() {
	const plan = "PREMIUM-2xCPU-4GB"
	type merged struct {
		Check, Status, Message, Fix string
		Also                        []string
	}
	var sim *simulator.Simulator
	var api *cluster.APIServer

	poolOf := func(name, class, requirement string) string {
		return fmt.Sprintf("---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {template: {spec: {"+
			"requirements: [%s], nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: %s}}}}}\n",
			name, requirement, class)
	}
	manifests := func() string {
		return strings.Join(lo.Map([]string{"a", "b", "c"}, func(name string, _ int) string {
			return strings.Replace(class(""), "name: web", "name: "+name, 1) + poolOf(name, name, "")
		}), "---\n")
	}
	// about runs check, and returns the warnings and failures that match a pattern.
	about := func(pattern string, code int, args ...string) []merged {
		GinkgoHelper()
		findings := runJSON[struct{ Checks []merged }](code, append([]string{"check"}, args...)...).Checks
		return lo.Filter(findings, func(f merged, _ int) bool {
			return f.Fix != "" && lo.Must(MatchRegexp(pattern).Match(f.Check+" "+f.Message))
		})
	}
	// sellOut stores what a controller does after UpCloud has refused the plan.
	sellOut := func(ctx context.Context) {
		classes := &v1alpha1.UpCloudNodeClassList{}
		Expect(api.Client.List(ctx, classes)).To(Succeed())
		block := v1alpha1.Block{
			BlockScope: v1alpha1.BlockScope{Source: availability.SourceRefusal, Plan: plan},
			Kind:       "SoldOut", Message: "it is sold out", LastStrike: metav1.Now(), Until: metav1.NewTime(time.Now().Add(time.Hour)),
		}
		for _, stored := range lo.ToSlicePtr(classes.Items) {
			stored.Status.Blocks = []v1alpha1.Block{block}
			for _, condition := range v1alpha1.ReadyConditions() {
				stored.StatusConditions().SetTrue(condition)
			}
			stored.StatusConditions().SetFalse(v1alpha1.ConditionLaunchesHealthy, block.Kind, block.Message+"; not launching "+plan)
			Expect(api.Client.Status().Update(ctx, stored)).To(Succeed())
		}
	}

	BeforeEach(func(ctx context.Context) {
		sim = laptop()
		for name, value := range map[string]string{"CLUSTER_NAME": "prod", "CLUSTER_ZONE": "fi-hel1", "DISABLE_LEADER_ELECTION": "true"} {
			GinkgoT().Setenv(name, value)
		}
		api = withCRDs.use()
		Expect(api.Apply(ctx, manifests())).To(Succeed())
	})

	DescribeTable("reports a full quota once", func(quota simulator.Quota, limit int, use string) {
		sim.SeedServer(simulator.Server{Hostname: "other"})
		sim.SetQuota(quota, limit)
		Expect(about("(?i)quota", 1)).To(ConsistOf(merged{
			Check: "quota", Status: "failed", Fix: "ask UpCloud to raise the account's limit, or free some resources",
			Message: "the account uses " + use + " (this also affects NodeClass a, b, c and NodePool a, b, c)",
			Also:    []string{"NodeClass a", "NodeClass b", "NodeClass c", "NodePool a", "NodePool b", "NodePool c"},
		}))
		Expect(about("(?i)quota", 1, "-f", file(manifests()))).To(ConsistOf(HaveField("Fix", HavePrefix("ask UpCloud"))))
	},
		Entry("of cores", simulator.QuotaCores, 2, "2 of 2 cores"),
		Entry("of addresses", simulator.QuotaPublicIPv4, 1, "1 of 1 public_ipv4"),
	)

	It("warns once of a sold-out plan, and fails only for a pool that has no other", func(ctx context.Context) {
		sellOut(ctx)
		Expect(about("sold out", 0)).To(ConsistOf(And(HaveField("Check", "NodeClass a"), HaveField("Status", "warning"),
			HaveField("Message", HaveSuffix("NodeClass b, c)")), HaveField("Fix", HavePrefix("nothing, if")))))

		const onlyPlan = "{key: node.kubernetes.io/instance-type, operator: In, values: [" + plan + "]}"
		Expect(api.Apply(ctx, poolOf("one", "b", onlyPlan))).To(Succeed())
		Expect(about("sold out", 1)).To(ConsistOf(And(HaveField("Check", "NodePool one"), HaveField("Status", "failed"),
			HaveField("Message", HaveSuffix("NodeClass a, b, c)")), HaveField("Fix", HavePrefix("allow more plans")))))
	})

	It("mentions the money that is kept for replacements only while a pod waits", func(ctx context.Context) {
		Expect(api.Kubectl(ctx, "annotate", "nodepool", "a", v1alpha1.AnnotationMaxHourlyCost+"=0.50",
			spend.AnnotationPredecessors+`={"a-gone": {"price": 0.499}}`)).Error().NotTo(HaveOccurred())
		Expect(about("spend cap", 0)).To(BeEmpty())
		Expect(api.Apply(ctx, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}")).To(Succeed())
		Expect(about("spend cap", 0)).To(ConsistOf(HaveField("Message", ContainSubstring("0.499 EUR more kept for replacements"))))
	})

	It("gives one command to edit the classes that share a fault", func() {
		Expect(about("anyone can reach", 0)).To(ConsistOf(HaveField("Fix", "kubectl edit upcloudnodeclass a b c")))
	})

	It("merges pools that lack the same class, and no others", func(ctx context.Context) {
		Expect(api.Apply(ctx, poolOf("x", "lost", "")+poolOf("w", "gone", "")+poolOf("z", "lost", ""))).To(Succeed())
		Expect(about("does not exist", 1)).To(ConsistOf(HaveField("Also", ConsistOf("NodePool z")), HaveField("Also", BeEmpty())))
	})
})
