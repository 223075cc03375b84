package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"
	coredisruption "sigs.k8s.io/karpenter/pkg/utils/disruption"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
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
	CanGo            Code = "CanGo"
)

// outlook returns the NodePool's settings that prevent or delay the node's disruption, and then what the disruption
// methods would do if nothing delayed it.
func (s *stay) outlook(ctx context.Context, protected, podsBlock bool) ([]Reason, error) {
	if s.pool == nil {
		return []Reason{because(NoNodePool, "its NodeClaim belongs to no NodePool, and only a NodePool's nodes are consolidated").fixedBy("kubectl delete nodeclaim %s", s.claim.Name)}, nil
	}
	var reasons []Reason
	if ready := nodeutils.GetCondition(s.node, corev1.NodeReady); ready.Status != corev1.ConditionTrue {
		reasons = append(reasons, because(Unhealthy, "its Node is not Ready since %s; node repair, if it is on, acts after settings.repairToleration", s.when(ready.LastTransitionTime.Time)))
	}
	cause := s.cause()
	if never, found := s.policy(cause); found {
		return append(reasons, never), nil
	}
	holds, err := s.holds(ctx, cause)
	if reasons = append(reasons, holds...); err != nil {
		return nil, err
	}
	// With a terminationGracePeriod, drift does not wait for pods.
	if podsBlock && (cause != karpv1.DisruptionReasonDrifted || s.claim.Spec.TerminationGracePeriod == nil) {
		return reasons, nil
	}
	if err := s.release(ctx, slices.ContainsFunc(holds, func(r Reason) bool { return r.Code == Budget })); err != nil {
		return nil, err
	}
	if err := s.dropWaitingPods(ctx); err != nil {
		return nil, err
	}
	verdict, err := s.rehearse(ctx, protected || len(holds) > 0)
	return append(reasons, verdict), err
}

// cause is the reason for which the node would be disrupted.
func (s *stay) cause() karpv1.DisruptionReason {
	switch {
	case condition(s.claim, karpv1.ConditionTypeDrifted).IsTrue():
		return karpv1.DisruptionReasonDrifted
	case slices.ContainsFunc(s.pods, podutils.IsReschedulable):
		return karpv1.DisruptionReasonUnderutilized
	default:
		return karpv1.DisruptionReasonEmpty
	}
}

// policy finds a setting under which the node is never consolidated.
func (s *stay) policy(cause karpv1.DisruptionReason) (Reason, bool) {
	settings := s.pool.Spec.Disruption
	switch {
	case cause == karpv1.DisruptionReasonDrifted:
		return Reason{}, false
	case s.pool.Spec.Replicas != nil:
		return because(Static, "NodePool %s is static, and keeps %s whatever runs on them", s.pool.Name, count(int(*s.pool.Spec.Replicas), "node")).fixedBy("lower its replicas"), true
	case settings.ConsolidateAfter.Duration == nil:
		return because(Policy, "NodePool %s has consolidateAfter: Never", s.pool.Name).fixedBy("set spec.disruption.consolidateAfter to a time, such as 1m"), true
	case cause == karpv1.DisruptionReasonUnderutilized && settings.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty:
		pods := lo.Filter(s.pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
		return because(Policy, "NodePool %s removes only empty nodes, and this one runs %s", s.pool.Name, namesOf(pods)).
			fixedBy("set spec.disruption.consolidationPolicy to WhenEmptyOrUnderutilized"), true
	default:
		return Reason{}, false
	}
}

// holds returns the NodePool's settings that only delay a disruption: consolidateAfter and the budgets.
func (s *stay) holds(ctx context.Context, cause karpv1.DisruptionReason) ([]Reason, error) {
	var reasons []Reason
	w := s.World
	if cause != karpv1.DisruptionReasonDrifted && coredisruption.IsUnderConsolidateAfter(s.pool, s.claim, w.Clock) {
		quiet := *s.pool.Spec.Disruption.ConsolidateAfter.Duration
		last := lo.CoalesceOrEmpty(s.claim.Status.LastPodEventTime.Time, condition(s.claim, karpv1.ConditionTypeInitialized).LastTransitionTime.Time)
		reasons = append(reasons, because(ConsolidateAfter, "NodePool %s waits until no pod has come or gone for %s, which is at %s", s.pool.Name, quiet, s.when(last.Add(quiet))).
			fixedBy("wait, or lower spec.disruption.consolidateAfter"))
	}
	budgets, err := disruption.BuildDisruptionBudgetMapping(ctx, w.Cluster, w.Clock, w.Kube, w.Cloud, dryrun.NoEvents{}, cause)
	if err != nil || budgets[s.pool.Name] > 0 {
		return reasons, err
	}
	if invalid := mistakes.InBudgets(s.pool); len(invalid) > 0 {
		return append(reasons, because(Budget, "in NodePool %s, %s", s.pool.Name, invalid[0].Cause).fixedBy("%s", invalid[0].Fix)), nil
	}
	nodes, busy := disruption.NodePoolStats(w.Cluster, cause)
	tightest := slices.IndexFunc(s.pool.Spec.Disruption.Budgets, func(budget karpv1.Budget) bool {
		alone := &karpv1.NodePool{Spec: karpv1.NodePoolSpec{Disruption: karpv1.Disruption{Budgets: []karpv1.Budget{budget}}}}
		return alone.MustGetAllowedDisruptions(w.Clock, nodes[s.pool.Name], cause) <= busy[s.pool.Name]
	})
	budget := lo.NthOrEmpty(s.pool.Spec.Disruption.Budgets, tightest)
	text := fmt.Sprintf("nodes: %q", budget.Nodes)
	if budget.Schedule != nil && budget.Duration != nil {
		text += fmt.Sprintf(", for %s from %q", budget.Duration.Duration, *budget.Schedule)
	}
	reason := because(Budget, "a budget of NodePool %s (%s) lets no node go as %s now", s.pool.Name, text, cause).fixedBy("raise spec.disruption.budgets[%d].nodes", tightest)
	if n := busy[s.pool.Name]; n > 0 {
		reason.Message += ", with " + count(n, "node") + " already leaving or not Ready"
	}
	return append(reasons, reason), nil
}

// release removes what delays the node's disruption from the World's copy of the cluster: do-not-disrupt,
// consolidateAfter and, if budgets is true, the NodePool's budgets.
func (s *stay) release(ctx context.Context, budgets bool) error {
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
func (s *stay) dropWaitingPods(ctx context.Context) error {
	pods := &corev1.PodList{}
	if err := s.World.Objects.List(ctx, pods, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return podutils.IsProvisionable(&pod) })
	return s.World.Objects.Replace(pods)
}

// hasty is a clock that skips the disruption methods' wait before they validate a command.
type hasty struct{ clock.Clock }

func (c hasty) After(time.Duration) <-chan time.Time { return c.Clock.After(0) }

// remarks is an event recorder that keeps Karpenter core's last message on why one Node cannot be disrupted.
type remarks struct{ node, last string }

func (r *remarks) Publish(all ...events.Event) {
	for _, event := range all {
		if node, ok := event.InvolvedObject.(*corev1.Node); ok && node.Name == r.node && (event.Reason == events.DisruptionBlocked || event.Reason == events.Unconsolidatable) {
			r.last = event.Message
		}
	}
}

// rehearse runs the controller's disruption methods, first with this node as the only candidate, and then the
// multi-node methods with all candidates. held says that something delays the disruption for now.
func (s *stay) rehearse(ctx context.Context, held bool) (Reason, error) {
	w, said := s.World, &remarks{node: s.node.Name}
	config := w.Config
	config.Clock = hasty{w.Clock}
	queue := disruption.NewQueue(w.Kube, said, w.Cluster, w.Clock, w.Provisioner, nodepoolbackoff.NewState(w.Clock))
	isOurs := func(candidate *disruption.Candidate) bool { return candidate.Name() == s.node.Name }
	var own *disruption.Candidate
	for _, alone := range []bool{true, false} {
		// These methods are new, so they ignore the wait between two splits of a node, which only the controller
		// remembers.
		for _, method := range replacement.Methods(ctx, replacement.Config{Planner: packing.NewPlanner(config), Provisioner: w.Provisioner, Queue: queue, Recorder: said}) {
			if !alone && (method.Reason() != karpv1.DisruptionReasonUnderutilized || method.ConsolidationType() == disruption.SingleNodeConsolidationType.Name) {
				continue
			}
			candidates, totals, err := disruption.GetCandidatesWithTotals(ctx, w.Cluster, w.Kube, said, w.Clock, w.Cloud, func(ctx context.Context, candidate *disruption.Candidate) bool {
				return (!alone || isOurs(candidate)) && method.ShouldDisrupt(ctx, candidate)
			}, method.Class(), queue, nil)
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
			if command, goes := lo.Find(commands, func(command disruption.Command) bool { return slices.ContainsFunc(command.Candidates, isOurs) }); goes {
				return s.canGo(ctx, method.Reason(), &command, held)
			}
		}
	}
	return s.refused(ctx, own, said.last)
}

func (s *stay) commandsOf(ctx context.Context, method disruption.Method, candidates []*disruption.Candidate, totals map[string]disruption.NodePoolTotals) ([]disruption.Command, error) {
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

// purchases describes the servers that a set of NodeClaims would launch, and returns their hourly price.
func (s *stay) purchases(ctx context.Context, claims []*scheduler.NodeClaim) (string, float64, error) {
	market, err := s.World.Market(ctx)
	if err != nil {
		return "", 0, err
	}
	var price float64
	plans := map[string]int{}
	for _, claim := range claims {
		bought, known := market.Server(claim)
		if !known {
			// A static NodePool chooses its plan at the launch.
			return count(len(claims), "new node"), 0, nil
		}
		price += bought.Price
		plans[bought.InstanceType.Name]++
	}
	names := lo.Map(slices.Sorted(maps.Keys(plans)), func(plan string, _ int) string { return fmt.Sprintf("%d of %s", plans[plan], plan) })
	return listed(names) + " at " + s.hourly(price), price, nil
}

func (s *stay) canGo(ctx context.Context, cause karpv1.DisruptionReason, command *disruption.Command, held bool) (Reason, error) {
	how := "its pods fit on other nodes"
	switch {
	case len(command.Replacements) > 0:
		bought, _, err := s.purchases(ctx, lo.Map(command.Replacements, func(r *disruption.Replacement, _ int) *scheduler.NodeClaim { return r.NodeClaim }))
		if err != nil {
			return Reason{}, err
		}
		how = "it would be replaced by " + bought
	case !slices.ContainsFunc(s.pods, podutils.IsReschedulable):
		how = "it is empty"
	}
	if others := lo.Without(command.SourceNodeNames(), s.node.Name); len(others) > 0 {
		how = "together with " + listed(others) + ", " + how
	}
	if cause == karpv1.DisruptionReasonDrifted {
		drifted := condition(s.claim, karpv1.ConditionTypeDrifted)
		// Core repeats its own reasons as the message.
		detail := strings.Join(lo.Compact(lo.Uniq([]string{drifted.Reason, drifted.Message})), ": ")
		how = fmt.Sprintf("it has drifted (%s), and %s", detail, how)
	}
	if held {
		return because(CanGo, "apart from that it can go: %s", how), nil
	}
	return because(CanGo, "it can go, and will when its turn comes: %s", how).fixedBy("if it is still there in a few minutes, run `controller check`"), nil
}

// refused explains why no disruption method would remove the node. The candidate is nil if no method even considered
// it.
func (s *stay) refused(ctx context.Context, candidate *disruption.Candidate, remark string) (Reason, error) {
	if candidate == nil || s.pool.Spec.Replicas != nil {
		return because(Other, "Karpenter passes it over: %s", cmp.Or(remark, "it gives no reason")), nil
	}
	w, options := s.World, []scheduler.Options{scheduler.IsConsolidationSimulation}
	results, err := disruption.SimulateScheduling(ctx, w.Kube, w.Cluster, w.Provisioner, w.Clock, dryrun.NoEvents{}, options, disruption.SimulationOptions{}, candidate)
	if err != nil {
		return because(NoPlaceForPod, "no NodePool is ready, so Karpenter cannot tell where its pods would go").fixedBy("run `controller check`"), ignoreNoPools(err)
	}
	if stuck := lo.Filter(lo.Keys(results.PodErrors), func(pod *corev1.Pod, _ int) bool { return !podutils.IsProvisionable(pod) }); len(stuck) > 0 {
		pod := lo.MinBy(stuck, func(a, b *corev1.Pod) bool { return nameOf(a) < nameOf(b) })
		return s.noPlace(ctx, pod, results.PodErrors[pod])
	}
	if len(results.NewNodeClaims) == 0 {
		return because(NothingCheaper, "its pods would just fit on other nodes, but moving them is not expected to pay: kube-scheduler might leave some over, or the NodePool's policy asks for a larger saving"), nil
	}
	plan, err := w.Repack(ctx, packing.Request{Solved: &results, Consolidation: true, Replaces: []string{s.claim.Name}})
	if err != nil {
		return Reason{}, err
	}
	return s.tooDear(ctx, plan.Chosen.Results, remark)
}

// tooDear explains why the node is not replaced by the nodes that the planner would buy for its pods.
func (s *stay) tooDear(ctx context.Context, planned scheduler.Results, remark string) (Reason, error) {
	for pod, refusal := range planned.PodErrors {
		if _, capped := errors.AsType[*spend.CapError](refusal); capped && pod.Spec.NodeName == s.node.Name {
			cause, fix := advice.Of(refusal, "")
			return because(SpendCap, "its replacement would cost more than it does, and %s", cause).fixedBy("%s", fix), nil
		}
	}
	bought, price, err := s.purchases(ctx, planned.NewNodeClaims)
	class := s.classes[s.claim.Spec.NodeClassRef.Name]
	// Like the price of the purchases, this is by the price list and has no NodeOverlay in it.
	own := spend.PricesOf(s.World.InstanceTypes, s.claim, class).Current().Hourly
	switch {
	case s.cause() == karpv1.DisruptionReasonDrifted:
		return because(Other, "it has drifted, but its replacement, %s, cannot begin: %s", bought, cmp.Or(remark, "other nodes must become ready first")), err
	case bill.RoundHourly(price) >= bill.RoundHourly(own):
		return because(NothingCheaper, "nothing cheaper holds its pods: without it they would need %s, and it costs %.4f", bought, own), err
	case len(planned.NewNodeClaims) > 1 && !lo.FromPtr(class).Spec.Packing.Splits():
		return because(NothingCheaper, "no single cheaper node holds its pods; %s would, and it costs %.4f", bought, own).
			fixedBy("set spec.packing.split in its class to let several nodes replace one"), err
	default:
		return because(NothingCheaper, "%s would hold its pods, and it costs %.4f, but that saving is too small or too unsure to move them%s", bought, own,
			lo.Ternary(remark == "", "", "; Karpenter says: "+remark)), err
	}
}

func (s *stay) noPlace(ctx context.Context, pod *corev1.Pod, refusal error) (Reason, error) {
	answers, err := s.askPools(ctx, pod, s.node.Name)
	if own, _ := lo.Find(answers, func(answer PoolAnswer) bool { return answer.NodePool == s.pool.Name }); own.Verdict == No {
		return because(NoPlaceForPod, "pod %s would have nowhere else to run; in NodePool %s: %s", nameOf(pod), s.pool.Name, own.Message).fixedBy("%s", own.Fix), nil
	}
	return because(NoPlaceForPod, "pod %s would have nowhere else to run: %v", nameOf(pod), refusal), err
}
