package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

// checkReplicas finds the Deployments and StatefulSets of several replicas that would stop if one node did.
func (c *checker) checkReplicas(ctx context.Context) {
	list := &corev1.PodList{}
	if !c.list(ctx, Warning, list) {
		return
	}
	replicas := lo.Filter(lo.ToSlicePtr(list.Items), func(pod *corev1.Pod, _ int) bool {
		replicated := podutils.IsControlledByReplicaSet(pod) || podutils.IsOwnedByStatefulSet(pod)
		return replicated && podutils.IsScheduled(pod) && podutils.IsActive(pod)
	})
	var together []string
	for owner, pods := range lo.GroupBy(replicas, preference.Owner) {
		if nodes := lo.UniqBy(pods, preference.BoundTo); len(pods) > 1 && len(nodes) == 1 && owner != "" {
			together = append(together, fmt.Sprintf("%s (%d on %s)", owner, len(pods), pods[0].Spec.NodeName))
		}
	}
	if len(together) == 0 {
		c.pass("no workload has several replicas that are all on one node")
		return
	}
	slices.Sort(together)
	c.warn("these have all their replicas on one node: "+pretty.Slice(together, mostWorkloads),
		"give each a topologySpreadConstraint on kubernetes.io/hostname. With DoNotSchedule and minDomains: 2, a second node "+
			"is bought even while the first has room")
}

// checkHandovers finds the Deployments of one replica that a drain still stops, in spite of startBeforeEvict.
func (c *checker) checkHandovers(ctx context.Context) {
	list := &appsv1.DeploymentList{}
	if !c.Options.StartBeforeEvict || !c.list(ctx, Warning, list) {
		return
	}
	var covered int
	var stopped []string
	volumes := memclient.Of(c.Kube.Client)
	for _, deployment := range lo.ToSlicePtr(list.Items) {
		if lo.FromPtr(deployment.Spec.Replicas) != 1 {
			continue
		}
		obstacle, err := handover.Obstacle(ctx, volumes, deployment)
		switch {
		case err != nil:
			c.callFailed(Warning, err)
			return
		case obstacle == "":
			covered++
		default:
			stopped = append(stopped, fmt.Sprintf("%s/%s (%s)", deployment.Namespace, deployment.Name, obstacle))
		}
	}
	c.pass("it is on, and covers %s of one replica", advice.Count(covered, "Deployment"))
	if len(stopped) > 0 {
		c.pass("a drain still stops these, as they allow no second pod: %s",
			pretty.Slice(slices.Sorted(slices.Values(stopped)), mostWorkloads))
	}
}

// mostWorkloads is how many a finding names.
const mostWorkloads = 20
