package estimate

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
)

const (
	// explainedWorkloads limits how many workloads get an explanation, as each one runs the scheduler several times.
	explainedWorkloads = 20
	unplacedMessage    = "pods get no node, and are not in the estimate"
)

// unplacedObstacles gives one reason for each workload that has pods with no node.
func (e *estimator) unplacedObstacles(ctx context.Context, b *buyer) error {
	left := lo.Filter(e.pods, func(pod *corev1.Pod, _ int) bool { return lo.HasKey(b.unplaced, pod.UID) })
	for i, pods := range lo.PartitionBy(left, func(pod *corev1.Pod) string { return e.owners[pod.UID] }) {
		obstacle := Obstacle{Kind: Unplaced, Message: "more " + unplacedMessage, Fix: "put the others right, and estimate again"}
		if i < explainedWorkloads {
			var err error
			if obstacle.Message, obstacle.Fix, err = e.explain(ctx, b, pods[0]); err != nil {
				return err
			}
		}
		e.obstacles.add(obstacle, fmt.Sprintf("%s (%d)", e.owners[pods[0].UID], len(pods)))
	}
	return nil
}

// explain says why a pod got no node. It gives each NodePool's reason if all of them rule the pod out, and otherwise
// the scheduler's error.
func (e *estimator) explain(ctx context.Context, b *buyer, pod *corev1.Pod) (message, fix string, err error) {
	cause, fix := fmt.Sprint(b.unplaced[pod.UID]), "change the pods or a NodePool"
	if b.Provisioner.Validate(ctx, pod) == nil {
		config := why.Config{World: b.World}
		if !e.ListPrices {
			config.Client = e.Providers.Client
		}
		answers, err := config.Pools(ctx, pod.DeepCopy())
		if err != nil {
			return "", "", err
		}
		if lo.EveryBy(answers, func(answer why.PoolAnswer) bool { return answer.Verdict == why.No }) {
			cause = strings.Join(lo.Map(answers, func(answer why.PoolAnswer, _ int) string {
				return "NodePool " + answer.NodePool + ": " + answer.Message
			}), ". ")
			fixes := lo.Map(answers, func(answer why.PoolAnswer, _ int) string { return answer.Fix })
			fix = strings.Join(lo.Uniq(lo.Compact(fixes)), "; or ")
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		fix = "add the price of their nodes yourself, or estimate them with an extended resource such as nvidia.com/gpu"
	}
	return unplacedMessage + ". " + sizelimit.Message(cause), sizelimit.Message(fix), nil
}
