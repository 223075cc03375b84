package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coredisruption "sigs.k8s.io/karpenter/pkg/utils/disruption"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
)

// policy finds a setting under which the node is never consolidated.
func (s *nodeExplainer) policy(cause karpv1.DisruptionReason) (Reason, bool) {
	settings := s.pool.Spec.Disruption
	switch {
	case cause == karpv1.DisruptionReasonDrifted:
		return Reason{}, false
	case s.pool.Spec.Replicas != nil:
		return because(Static, "NodePool %s is static, and keeps %s whatever runs on them",
			s.pool.Name, advice.Count(int(*s.pool.Spec.Replicas), "node")).fixedBy("lower its replicas"), true
	case settings.ConsolidateAfter.Duration == nil:
		return because(Policy, "NodePool %s has consolidateAfter: Never", s.pool.Name).
			fixedBy("set spec.disruption.consolidateAfter to a time, such as 1m"), true
	case cause == karpv1.DisruptionReasonUnderutilized && settings.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty:
		pods := lo.Filter(s.pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
		return because(Policy, "NodePool %s removes only empty nodes%s", s.pool.Name, prefixed(", and this one runs ", namesOf(pods))).
			fixedBy("set spec.disruption.consolidationPolicy to WhenEmptyOrUnderutilized"), true
	default:
		return Reason{}, false
	}
}

// delays returns the NodePool's settings that only delay a disruption: consolidateAfter and the budgets.
func (s *nodeExplainer) delays(ctx context.Context, cause karpv1.DisruptionReason) ([]Reason, error) {
	var reasons []Reason
	w := s.World
	if cause != karpv1.DisruptionReasonDrifted && coredisruption.IsUnderConsolidateAfter(s.pool, s.claim, w.Clock) {
		quiet := *s.pool.Spec.Disruption.ConsolidateAfter.Duration
		last := cmp.Or(s.claim.Status.LastPodEventTime, condition(s.claim, karpv1.ConditionTypeInitialized).LastTransitionTime)
		reasons = append(reasons, because(ConsolidateAfter, "NodePool %s waits until no pod has come or gone for %s, which is at %s",
			s.pool.Name, quiet, s.when(last.Add(quiet))).fixedBy("wait, or lower spec.disruption.consolidateAfter"))
	}
	budgets, err := disruption.BuildDisruptionBudgetMapping(ctx, w.Cluster, w.Clock, w.Kube, w.Cloud, dryrun.NoEvents{}, cause)
	if err != nil || budgets[s.pool.Name] > 0 {
		return reasons, err
	}
	return append(reasons, s.exhaustedBudget(cause)), nil
}

// exhaustedBudget names the disruption budget that lets no node go now.
func (s *nodeExplainer) exhaustedBudget(cause karpv1.DisruptionReason) Reason {
	if invalid := mistakes.InBudgets(s.pool); len(invalid) > 0 {
		return because(Budget, "in NodePool %s, %s", s.pool.Name, invalid[0].Cause).fixedBy("%s", invalid[0].Fix)
	}
	nodes, busy := disruption.NodePoolStats(s.World.Cluster, cause)
	tightest := slices.IndexFunc(s.pool.Spec.Disruption.Budgets, func(budget karpv1.Budget) bool {
		alone := &karpv1.NodePool{Spec: karpv1.NodePoolSpec{Disruption: karpv1.Disruption{Budgets: []karpv1.Budget{budget}}}}
		return alone.MustGetAllowedDisruptions(s.World.Clock, nodes[s.pool.Name], cause) <= busy[s.pool.Name]
	})
	budget := lo.NthOrEmpty(s.pool.Spec.Disruption.Budgets, tightest)
	text := fmt.Sprintf("nodes: %q", budget.Nodes)
	if budget.Schedule != nil && budget.Duration != nil {
		text += fmt.Sprintf(", for %s from %q", budget.Duration.Duration, *budget.Schedule)
	}
	reason := because(Budget, "a budget of NodePool %s (%s) lets no node go as %s now", s.pool.Name, text, cause).
		fixedBy("raise spec.disruption.budgets[%d].nodes", tightest)
	if n := busy[s.pool.Name]; n > 0 {
		reason.Message += ", with " + advice.Count(n, "node") + " already leaving or not Ready"
	}
	return reason
}
