package diff

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

// findWorkloads says what becomes of each workload with a pod on a node that goes. DaemonSets are left out.
func (d *differ) findWorkloads(ctx context.Context) error {
	all, err := memclient.All[corev1.Pod](ctx, d.after)
	if err != nil {
		return err
	}
	budgets, err := workload.ReadBudgets(ctx, d.after)
	if err != nil {
		return err
	}
	going := lo.KeyBy(d.going, func(l *leaver) string { return l.Name })
	running := lo.Filter(all, func(pod *corev1.Pod, _ int) bool { return podutils.IsScheduled(pod) && podutils.IsReschedulable(pod) })
	for ref, pods := range lo.GroupBy(running, workload.Of) {
		moving := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return going[pod.Spec.NodeName] != nil })
		if len(moving) == 0 {
			continue
		}
		w := Workload{Ref: ref, Pods: len(moving), Replicas: len(pods)}
		// A replica that is not ready keeps nothing up.
		serving := lo.CoalesceSliceOrEmpty(lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return handover.IsReady(pod) }), pods)
		nodes := lo.UniqMap(serving, func(pod *corev1.Pod, _ int) *leaver { return going[preference.BoundTo(pod)] })
		if w.Effect, w.Message, err = d.loss(ctx, ref, moving[0]); err != nil {
			return err
		}
		homeless := lo.CountBy(moving, func(pod *corev1.Pod) bool {
			node := going[pod.Spec.NodeName]
			return d.homeless[pod.UID] || (node.asleep && node.stays)
		})
		switch {
		case w.Effect != "":
		case homeless == len(pods) && going[moving[0].Spec.NodeName].asleep:
			w.Effect, w.Message = Down, "its NodePool would be asleep"
		case homeless == len(pods):
			w.Effect, w.Message = Down, "no other node would take its pods"
		case homeless > 0:
			w.Effect, w.Message = Restarts, advice.Count(homeless, "pod")+" would be left with no node"
		default:
			w.Effect, w.Message = d.outage(ctx, moving[0], len(serving), nodes, budgets)
		}
		d.Workloads = append(d.Workloads, w)
	}
	order := []Effect{Lost, Down, MayBeDown, Restarts}
	slices.SortFunc(d.Workloads, func(a, b Workload) int {
		return cmp.Or(slices.Index(order, a.Effect)-slices.Index(order, b.Effect), a.Compare(b.Ref))
	})
	return nil
}

// loss returns no Effect for a pod that comes back with all that it had.
func (d *differ) loss(ctx context.Context, ref workload.Ref, pod *corev1.Pod) (Effect, string, error) {
	if ref.Kind == "Pod" {
		return Lost, "it has no controller, so it does not come back", nil
	}
	for _, volume := range pod.Spec.Volumes {
		if local, err := packing.OnLocalDisk(ctx, d.after, pod, volume); local || err != nil {
			return Lost, "its volume " + volume.Name + " is on the node's own disk", err
		}
	}
	return "", "", nil
}

// outage says whether a workload is ever without a replica. Its nodes have a nil for any that stay.
func (d *differ) outage(ctx context.Context, pod *corev1.Pod, serving int, nodes []*leaver, budgets workload.Budgets) (Effect, string) {
	if workload.Of(pod).Kind == "Job" {
		return Restarts, "its pods begin their work again"
	}
	if slices.Contains(nodes, nil) {
		return Restarts, ""
	}
	forced := lo.SomeBy(nodes, func(l *leaver) bool { return l.state.NodeClaim.Spec.TerminationGracePeriod != nil })
	switch guarded := budgets.KeepsOne(pod); {
	case d.startsFirst(ctx, pod):
		return Restarts, "a new pod is ready before the last old one stops"
	case serving == 1 && guarded && !forced:
		return Down, "it has one ready replica, and stops once its PodDisruptionBudget lets it"
	case serving == 1:
		return Down, "it has one ready replica"
	case guarded:
		return Restarts, ""
	case len(nodes) == 1:
		return Down, "its replicas are all on one node, and no PodDisruptionBudget keeps one up"
	}
	for _, own := range lo.GroupBy(nodes, func(l *leaver) string { return l.NodePool }) {
		// A node is removed whatever the budgets say, and a budget that lets none go is about to be changed.
		allowed := max(everAllowed(own[0].pool, d.sizes[own[0].NodePool], karpv1.DisruptionReasonDrifted), 1)
		if own[0].Action != Remove && len(own) > allowed {
			return Restarts, ""
		}
	}
	return MayBeDown, "all its nodes may be drained at once, and no PodDisruptionBudget keeps a replica up"
}

func (d *differ) startsFirst(ctx context.Context, pod *corev1.Pod) bool {
	if d.world.Starter == nil {
		return false
	}
	deployment, _ := handover.WorkloadOf(ctx, d.after, pod)
	if deployment == nil {
		return false
	}
	obstacle, err := handover.Obstacle(ctx, d.after, deployment.Deployment)
	return obstacle == "" && err == nil
}
