package provisioning

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// loggedPods is how many pods a log line names.
const loggedPods = 5

var errNoNodePools = errors.New("no dynamic nodepools found")

// report gives a plan's logs, events and metrics, and nominates the nodes that it relies on so that they are not
// disrupted.
func (c *Controller) report(ctx context.Context, plan *packing.Plan, took time.Duration) {
	results := plan.Chosen.Results
	c.recorder.Publish(plan.Events...)
	scheduler.UnschedulablePodsCount.Set(float64(len(results.PodErrors)), nil)
	if len(results.NewNodeClaims) > 0 {
		pods := lo.FlatMap(results.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) []*corev1.Pod { return claim.Pods })
		names := lo.Map(pods, func(pod *corev1.Pod, _ int) string { return klog.KObj(pod).String() })
		log.FromContext(ctx).Info("found provisionable pod(s)", "Pods", pretty.Slice(names, loggedPods), "duration", took)
	}
	c.markDecisions(ctx, results)
	// Pods may wait at a cap for days, and core would log an error for each of them in every round.
	results.PodErrors = map[*corev1.Pod]error{}
	for pod, err := range plan.Chosen.PodErrors {
		refusal, capped := errors.AsType[*spend.CapError](err)
		switch {
		case provisioning.IsVirtualPod(pod):
			// Its buffer's condition has the reason.
		case capped:
			c.recorder.Publish(refusal.Event(pod))
		default:
			results.PodErrors[pod] = err
		}
	}
	results.Record(ctx, c.recorder, c.planner.Cluster)
}

// noteSleepers tells the pods that wait for a sleeping NodePool when they will run, and keeps them from starting rounds.
func (c *Controller) noteSleepers(market *packing.Market, pending []*corev1.Pod) {
	c.sleepers = map[*corev1.Pod]*packing.AsleepError{}
	resting := map[types.UID]time.Time{}
	for _, pod := range pending {
		sleep := market.WaitsFor(pod)
		if sleep == nil {
			continue
		}
		c.sleepers[pod], resting[pod.UID] = sleep, sleep.Start
		if !provisioning.IsVirtualPod(pod) {
			c.recorder.Publish(events.Event{
				InvolvedObject: pod, Type: corev1.EventTypeNormal, Reason: "Asleep", Message: sleep.Error(),
				DedupeValues: []string{string(pod.UID), sleep.Error()}, DedupeTimeout: 45 * time.Minute,
			})
		}
	}
	c.triggers.rest(resting)
}

func (c *Controller) reportNoNodePools(ctx context.Context, pods []*corev1.Pod) {
	if len(pods) > 0 {
		log.FromContext(ctx).Info(errNoNodePools.Error())
	}
	podErrors := lo.SliceToMap(pods, func(pod *corev1.Pod) (*corev1.Pod, error) { return pod, errNoNodePools })
	c.markDecisions(ctx, scheduler.Results{PodErrors: podErrors})
}

// markDecisions feeds core's metrics of how long pods wait. It leaves out the placeholder pods of CapacityBuffers, as
// core forgets a pod only when it sees it deleted.
func (c *Controller) markDecisions(ctx context.Context, results scheduler.Results) {
	podErrors := lo.OmitBy(results.PodErrors, func(pod *corev1.Pod, _ error) bool { return provisioning.IsVirtualPod(pod) })
	realPods := func(pods []*corev1.Pod, _ string) []*corev1.Pod {
		return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return provisioning.IsVirtualPod(pod) })
	}
	byPool := lo.MapValues(results.NodePoolToPodMapping(), realPods)
	byNodeClaim := lo.MapValues(results.ExistingNodeToPodMapping(), realPods)
	c.planner.Cluster.MarkPodSchedulingDecisions(ctx, podErrors, byPool, byNodeClaim)
}
