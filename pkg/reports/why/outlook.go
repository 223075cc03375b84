package why

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
)

// Codes for whether a NodePool's settings and the disruption methods let a node go. Static is also used for this.
const (
	NoNodePool       Code = "NoNodePool"
	Policy           Code = "Policy"
	ConsolidateAfter Code = "ConsolidateAfter"
	Budget           Code = "Budget"
	NoPlaceForPod    Code = "NoPlaceForPod"
	NothingCheaper   Code = "NothingCheaper"
	KeepsSpread      Code = "KeepsSpread"
	CanGo            Code = "CanGo"
	MovePlanned      Code = "MovePlanned"
	Headroom         Code = "Headroom"
	KeepsRoom        Code = "KeepsRoom"
)

// outlook returns the NodePool's settings that prevent or delay the node's disruption, and then what the disruption
// methods would do if nothing delayed it.
func (s *nodeExplainer) outlook(ctx context.Context, protected, podsBlock bool) ([]Reason, error) {
	if s.pool == nil {
		return []Reason{because(NoNodePool, "its NodeClaim belongs to no NodePool, and only a NodePool's nodes are consolidated").
			fixedBy("kubectl delete nodeclaim %s", s.claim.Name)}, nil
	}
	var reasons []Reason
	if ready := nodeutils.GetCondition(s.node, corev1.NodeReady); ready.Status != corev1.ConditionTrue {
		reasons = append(reasons, because(Unhealthy,
			"its Node is not Ready since %s; node repair, if it is on, acts after settings.repairToleration",
			s.when(ready.LastTransitionTime.Time)))
	}
	cause := s.cause()
	if never, found := s.policy(cause); found {
		return append(reasons, never), nil
	}
	delays, err := s.delays(ctx, cause)
	if err != nil {
		return nil, err
	}
	reasons = append(reasons, delays...)
	// With a terminationGracePeriod, drift does not wait for pods.
	if podsBlock && (cause != karpv1.DisruptionReasonDrifted || s.claim.Spec.TerminationGracePeriod == nil) {
		return reasons, nil
	}
	if err := s.removeDelays(ctx, slices.ContainsFunc(delays, func(r Reason) bool { return r.Code == Budget })); err != nil {
		return nil, err
	}
	if err := s.dropWaitingPods(ctx); err != nil {
		return nil, err
	}
	verdict, err := s.simulate(ctx, protected || len(delays) > 0)
	return append(reasons, verdict), err
}

// cause is the reason for which the node would be disrupted.
func (s *nodeExplainer) cause() karpv1.DisruptionReason {
	switch {
	case condition(s.claim, karpv1.ConditionTypeDrifted).IsTrue():
		return karpv1.DisruptionReasonDrifted
	case slices.ContainsFunc(s.pods, podutils.IsReschedulable):
		return karpv1.DisruptionReasonUnderutilized
	default:
		return karpv1.DisruptionReasonEmpty
	}
}

// removeDelays removes what delays the node's disruption from the World's copy of the cluster: do-not-disrupt,
// consolidateAfter and, if budgets is true, the NodePool's budgets.
func (s *nodeExplainer) removeDelays(ctx context.Context, budgets bool) error {
	node, claim := s.node.DeepCopy(), s.claim.DeepCopy()
	delete(node.Annotations, karpv1.DoNotDisruptAnnotationKey)
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeConsolidatable)
	s.World.Cluster.UpdateNodeClaim(claim)
	if err := s.World.Cluster.UpdateNode(ctx, node); err != nil || !budgets {
		return err
	}
	pools := &karpv1.NodePoolList{Items: lo.FromSlicePtr(s.pools)}
	pools.Items[slices.Index(s.pools, s.pool)].Spec.Disruption.Budgets = nil
	return s.World.Objects.Replace(pools)
}

// dropWaitingPods removes pending pods from the World. Karpenter core schedules them together with the node's pods, so
// the nodes bought for them would count as the price of removing this one.
func (s *nodeExplainer) dropWaitingPods(ctx context.Context) error {
	pods := &corev1.PodList{}
	if err := s.World.Objects.List(ctx, pods, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return podutils.IsProvisionable(&pod) })
	return s.World.Objects.Replace(pods)
}

// noWaitClock is a clock that skips the disruption methods' wait before they validate a command.
type noWaitClock struct{ clock.Clock }

func (c noWaitClock) After(time.Duration) <-chan time.Time { return c.Clock.After(0) }

// lastRefusal is an event recorder that keeps Karpenter core's last message on why one Node cannot be disrupted.
type lastRefusal struct{ node, last string }

func (r *lastRefusal) Publish(all ...events.Event) {
	for _, event := range all {
		node, ok := event.InvolvedObject.(*corev1.Node)
		if ok && node.Name == r.node && (event.Reason == events.DisruptionBlocked || event.Reason == events.Unconsolidatable) {
			r.last = event.Message
		}
	}
}

// simulate runs the controller's disruption methods, first with this node as the only candidate, and then the
// multi-node methods with all candidates. delayed says that something delays the disruption for now.
func (s *nodeExplainer) simulate(ctx context.Context, delayed bool) (Reason, error) {
	w := s.World
	recorder := &lastRefusal{node: s.node.Name}
	queue := disruption.NewQueue(w.Kube, recorder, w.Cluster, w.Clock, w.Provisioner, nodepoolbackoff.NewState(w.Clock))
	isOurs := func(candidate *disruption.Candidate) bool { return candidate.Name() == s.node.Name }
	var own *disruption.Candidate
	for _, alone := range []bool{true, false} {
		// These are new instances, so they know nothing of a split that is under way.
		config := replacement.Config{
			Planner: w.WithClock(noWaitClock{w.Clock}), ProvisionerFor: w.ProvisionerFor, Queue: queue, Recorder: recorder,
		}
		for _, method := range replacement.NewMethods(ctx, config).All {
			if !alone && !takesSeveralNodes(method) {
				continue
			}
			filter := func(ctx context.Context, candidate *disruption.Candidate) bool {
				return (!alone || isOurs(candidate)) && method.ShouldDisrupt(ctx, candidate)
			}
			candidates, totals, err := disruption.GetCandidatesWithTotals(
				ctx, w.Cluster, w.Kube, recorder, w.Clock, w.Cloud, filter, method.Class(), queue, nil)
			if err != nil {
				return Reason{}, err
			}
			found, eligible := lo.Find(candidates, isOurs)
			if !eligible {
				continue
			}
			own = found
			commands, err := s.commandsOf(ctx, method, candidates, totals)
			if err != nil {
				return Reason{}, err
			}
			for i := range commands {
				if slices.ContainsFunc(commands[i].Candidates, isOurs) {
					return s.canGo(ctx, method.Reason(), &commands[i], delayed)
				}
			}
		}
	}
	if planned, found, err := s.plannedMove(ctx, own); found || err != nil {
		return planned, err
	}
	return s.whyKept(ctx, own, queue, recorder.last)
}

func takesSeveralNodes(method disruption.Method) bool {
	return method.Reason() == karpv1.DisruptionReasonUnderutilized &&
		method.ConsolidationType() != disruption.SingleNodeConsolidationType.Name
}

func (s *nodeExplainer) commandsOf(
	ctx context.Context, method disruption.Method, candidates []*disruption.Candidate, totals map[string]disruption.NodePoolTotals,
) ([]disruption.Command, error) {
	w := s.World
	if setter, ok := method.(disruption.NodePoolTotalsSetter); ok {
		setter.SetNodePoolTotals(totals)
	}
	budgets, err := disruption.BuildDisruptionBudgetMapping(ctx, w.Cluster, w.Clock, w.Kube, w.Cloud, dryrun.NoEvents{}, method.Reason())
	if err != nil {
		return nil, err
	}
	commands, err := method.ComputeCommands(ctx, budgets, candidates...)
	return commands, ignoreNoPools(err)
}
