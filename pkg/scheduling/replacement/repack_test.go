package replacement_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// proposing offers one command for as long as it is given a candidate.
type proposing struct {
	disruption.Method
	command disruption.Command
}

func (p proposing) ComputeCommands(_ context.Context, _ map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	return lo.Ternary(len(candidates) > 0, []disruption.Command{p.command}, nil), nil
}

var _ = DescribeTable("Drift over a cap, while the pod of another leaving node has no place,", func(cpu string, replaced bool) {
	settings := &coreoptions.Options{IgnoreDRARequests: true}
	ctx, r := coreoptions.ToContext(context.Background(), settings), rig.New(simulator.Config{})
	class := r.Class(v1alpha1.UpCloudNodeClassSpec{})
	pool := r.Pool(class)
	old := r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, "STARTER-2xCPU-4GB"))
	old.Labels = map[string]string{karpv1.NodePoolLabelKey: pool.Name}
	Expect(r.Kube.Update(ctx, old)).To(Succeed())
	r.Launch(old)
	old.Status.NodeName = "old"
	Expect(r.Kube.Update(ctx, old)).To(Succeed())
	pool.Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: "0"}
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	Expect(r.Kube.Update(ctx, pool)).To(Succeed())

	config := dryrun.PlannerConfig(r.Providers, &options.Options{Core: settings}, r.Kube, r.Clock)
	config.Cloud, config.Cluster = r.Cloud, state.NewCluster(r.Clock, r.Kube, r.Cloud)
	planner := packing.NewPlanner(config)
	podOn := func(node, cpu string) *corev1.Pod {
		requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: node, UID: types.UID(node)}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: requests}}},
		}
	}
	plan, err := planner.Repack(ctx, packing.Request{
		Pods: []*corev1.Pod{podOn("old", cpu), podOn("stuck", "1500m")}, Packing: packing.PackNone, Ignore: packing.Ignore{Caps: true},
	})
	results := plan.Core.Results
	Expect(err).NotTo(HaveOccurred())
	candidate := &disruption.Candidate{StateNode: state.NewNode(), NodePool: pool}
	candidate.Node, candidate.NodeClaim = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old"}}, old
	drift := replacement.NewRepacking(proposing{command: disruption.Command{
		Candidates: []*disruption.Candidate{candidate}, Results: results, Replacements: []*disruption.Replacement{{NodeClaim: results.NewNodeClaims[0]}},
	}}, replacement.Config{Planner: planner, Recorder: events.NewRecorder(&record.FakeRecorder{})})

	commands, err := drift.ComputeCommands(ctx, nil, candidate)
	Expect(err).NotTo(HaveOccurred())
	Expect(lo.Map(commands, func(command disruption.Command, _ int) int { return len(command.Replacements) })).To(Equal(lo.Ternary(replaced, []int{1}, []int{})))
},
	Entry("replaces a node at the same price", "1500m", true),
	Entry("keeps a node whose own pod needs a dearer one", "3500m", false),
)
