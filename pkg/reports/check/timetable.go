package check

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/estimate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// workloadPods has a pod of each workload, by the workload's name.
type workloadPods map[string]*corev1.Pod

// checkTimetables warns of each NodePool whose pods would get nodes in another while it sleeps.
func (c *checker) checkTimetables(ctx context.Context, pools []*karpv1.NodePool, readPods func() workloadPods) {
	for _, pool := range pools {
		hours := timetable.Of(pool)
		if !hours.Sleeps() {
			continue
		}
		c.beginObject(manifests.KindNodePool, pool)
		state := "awake"
		if now := time.Now(); hours.Asleep(now) {
			state = "asleep"
		}
		c.pass("it is %s now, by its timetable %q", state, hours.Text)
		own := lo.PickBy(readPods(), c.suits(ctx, pool))
		if len(own) == 0 {
			own = workloadPods{"any pod that does not select it": podTolerating(pool)}
		}
		for _, other := range pools {
			if timetable.Of(other).Text == hours.Text || other.Spec.Replicas != nil {
				continue
			}
			if strays := lo.Keys(lo.PickBy(own, c.suits(ctx, other))); len(strays) > 0 {
				c.warn(fmt.Sprintf("while it sleeps, NodePool %s could buy nodes for its pods: %s", other.Name, firstFew(strays)),
					fmt.Sprintf("give the pods that should sleep the nodeSelector %s: %s, and keep the others out with a taint",
						karpv1.NodePoolLabelKey, pool.Name))
			}
		}
	}
}

func podTolerating(pool *karpv1.NodePool) *corev1.Pod {
	pod := &corev1.Pod{}
	for _, taint := range pool.Spec.Template.Spec.Taints {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	return pod
}

// suits returns a test of whether a NodePool might buy a node for a pod. One that is not usable suits none.
func (c *checker) suits(ctx context.Context, pool *karpv1.NodePool) func(string, *corev1.Pod) bool {
	class := c.classes[v1alpha1.ClassNameOf(pool)]
	if !c.hasCatalogue || !nodeclass.IsReady(class) || pool.RuntimeValidate(ctx) != nil {
		return func(string, *corev1.Pod) bool { return false }
	}
	// checkPool reports this error.
	plans, _ := c.InstanceTypes.List(ctx, class, nil)
	requirements := corescheduling.NewNodeClaimTemplate(pool).Requirements
	return func(_ string, pod *corev1.Pod) bool { return packing.Suits(pool, requirements, plans, pod) }
}

// podsOfPools returns the cluster's pods that wait, or that run on a NodePool's node.
func (c *checker) podsOfPools(ctx context.Context) workloadPods {
	pods, nodes := &corev1.PodList{}, &corev1.NodeList{}
	c.list(ctx, Warning, pods, nodes)
	fixed := lo.SliceToMap(nodes.Items, func(node corev1.Node) (string, bool) {
		return node.Name, node.Labels[karpv1.NodePoolLabelKey] == ""
	})
	return lo.FilterSliceToMap(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod) (string, *corev1.Pod, bool) {
		return estimate.WorkloadOf(pod), pod, podutils.IsReschedulable(pod) && !fixed[pod.Spec.NodeName]
	})
}

func (c *checker) podsOfFiles(ctx context.Context) workloadPods {
	workloads, err := estimate.FromFiles(ctx, c.Kube.Client, c.files.Others)
	if err != nil {
		return nil
	}
	return workloads.Samples()
}

// checkBuffers adds nothing for a cluster that has no CapacityBuffer.
func (c *checker) checkBuffers(ctx context.Context) {
	buffers := &autoscaling.CapacityBufferList{}
	if err := c.Kube.Client.List(ctx, buffers); err != nil && !meta.IsNoMatchError(err) && c.Options.Core.FeatureGates.CapacityBuffer {
		c.callFailed(Warning, err)
	}
	for _, buffer := range lo.ToSlicePtr(buffers.Items) {
		c.begin(checkName("CapacityBuffer", buffer.Namespace+"/"+buffer.Name))
		c.addMistakes(Failed, mistakes.InTimetable(buffer)...)
		ready := lo.FromPtr(meta.FindStatusCondition(buffer.Status.Conditions, autoscaling.ReadyForProvisioningCondition))
		room := lo.FromPtr(meta.FindStatusCondition(buffer.Status.Conditions, autoscaling.ProvisioningCondition))
		switch hours := timetable.Of(buffer); {
		case !c.Options.Core.FeatureGates.CapacityBuffer:
			c.warn("it is ignored unless the feature gate CapacityBuffer is on", gateFix("capacityBuffer", "CapacityBuffer"))
		case ready.Status == metav1.ConditionFalse:
			c.fail(ready.Reason+": "+ready.Message, "correct the buffer, or create what it names")
		case hours.Asleep(time.Now()):
			c.pass("it is asleep now, by its timetable %q", hours.Text)
		case room.Reason == "RequiresNewCapacity":
			c.warn("it lacks room: "+room.Message, "wait if nodes are on their way or its NodePool is asleep; otherwise remove that cause")
		default:
			c.pass("it keeps room for %s", advice.Count(int(lo.FromPtr(buffer.Status.Replicas)), "pod"))
		}
	}
}
