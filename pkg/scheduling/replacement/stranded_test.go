package replacement

import (
	"context"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	uc "github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var fourCPUs = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("110")}

// onePlan sells four CPUs for a price of 1.
type onePlan struct{ cloudprovider.CloudProvider }

func (onePlan) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.UpCloudNodeClass{}}
}

func (onePlan) GetInstanceTypes(context.Context, *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	zone := scheduling.NewLabelRequirements(map[string]string{corev1.LabelTopologyZone: "fi-hel1"})
	return []*cloudprovider.InstanceType{{
		Name: "plan", Requirements: zone, Capacity: fourCPUs, Overhead: &cloudprovider.InstanceTypeOverhead{},
		Offerings: cloudprovider.Offerings{{Requirements: zone, Price: 1, Available: true}},
	}}, nil
}

// In about every other order, the small pods take the room of the large one, which then needs a node.
var _ = DescribeTable("Consolidation that may strand a pod", func(ctx SpecContext, saving float64, outcome OmegaMatcher) {
	named := metav1.ObjectMeta{Name: "default"}
	pool := &karpv1.NodePool{ObjectMeta: named}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: named.Name}
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	kube := fake.NewClientBuilder().WithObjects(pool, &v1alpha1.UpCloudNodeClass{ObjectMeta: named}).Build()
	config := packing.Config{Kube: kube, Cloud: onePlan{}, InstanceTypes: rig.New(uc.Config{}).InstanceTypes}
	planner := packing.NewPlanner(config)
	market, err := planner.Market(ctx)
	Expect(err).NotTo(HaveOccurred())

	node := func(name string, cpus ...string) *scheduler.ExistingNode {
		existing := &scheduler.ExistingNode{StateNode: state.NewNode()}
		existing.Node = &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{karpv1.NodePoolLabelKey: pool.Name}},
			Status:     corev1.NodeStatus{Allocatable: fourCPUs},
		}
		for _, cpu := range cpus {
			requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}
			spec := corev1.PodSpec{NodeName: "old", Containers: []corev1.Container{{Resources: requests}}}
			existing.Pods = append(existing.Pods, &corev1.Pod{Spec: spec})
		}
		return existing
	}
	c := &consolidation{market: market, simulator: &simulator{Config: Config{Planner: planner}}}
	err = c.checkSaving(ctx, &disruption.Command{
		Candidates: []*disruption.Candidate{{StateNode: node("old").StateNode, NodePool: pool, Price: saving}},
		Results:    scheduler.Results{ExistingNodes: []*scheduler.ExistingNode{node("a", "3500m"), node("b", "1200m", "1200m", "1200m")}},
	})
	Expect(err).To(outcome)
},
	Entry("is refused if that would undo the saving", 0.3, MatchError(errStrands)),
	Entry("goes ahead if it saves much more", 2.0, Succeed()),
)
