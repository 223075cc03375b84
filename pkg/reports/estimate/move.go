package estimate

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
)

// The kinds of workload to look at before a move.
const (
	SingleReplica ObstacleKind = "SingleReplica"
	StatefulSet   ObstacleKind = "StatefulSet"
	NoBudget      ObstacleKind = "NoDisruptionBudget"
)

var (
	singleReplica = Obstacle{
		Kind: SingleReplica, Message: "workloads have one replica, so they are down while it moves",
		Fix: "add a replica or, for a Deployment, set settings.startBeforeEvict",
	}
	statefulSet = Obstacle{
		Kind: StatefulSet, Message: "StatefulSets stop each pod before it starts again, and wait for its volumes to move",
		Fix: "give them a NodePool that seldom moves pods, as docs/recipes/database.md does",
	}
	noBudget = Obstacle{
		Kind: NoBudget, Message: "no PodDisruptionBudget keeps a replica of these up, so a drain may stop all at once",
		Fix: "give each a PodDisruptionBudget with maxUnavailable: 1",
	}
)

// beforeMove lists the running workloads that a move could take down.
func (e *estimator) beforeMove(ctx context.Context) ([]Obstacle, error) {
	budgets, err := workload.ReadBudgets(ctx, e.objects)
	if err != nil {
		return nil, err
	}
	starter := e.Starter(e.cluster.before)
	running := lo.FilterMap(e.always(), func(pod *corev1.Pod, _ int) (*corev1.Pod, bool) {
		now := e.cluster.running[pod.UID]
		return now, now.Spec.NodeName != ""
	})
	var found obstacles
	for ref, pods := range lo.GroupBy(running, workload.Of) {
		if ref.Kind == "StatefulSet" {
			found.add(statefulSet, ref.String())
		}
		// A pod with no controller is among the obstacles.
		switch single := len(pods)+e.cluster.staying[ref] == 1; {
		case ref.Kind == "Pod" || starter.Applies(ctx, pods[0]):
		case single:
			found.add(singleReplica, ref.String())
		case e.cluster.staying[ref] == 0 && !budgets.KeepsOne(pods[0]):
			found.add(noBudget, ref.String())
		}
	}
	order := []ObstacleKind{SingleReplica, StatefulSet, NoBudget}
	slices.SortFunc(found, func(a, b Obstacle) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	return found.sorted(), nil
}
