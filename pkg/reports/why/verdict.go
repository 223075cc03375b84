package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
)

// describeServers lists the servers that a set of NodeClaims would launch, and returns their hourly price.
func (s *nodeExplainer) describeServers(ctx context.Context, claims []*scheduler.NodeClaim) (string, float64, error) {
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
			return advice.Count(len(claims), "new node"), 0, nil
		}
		price += bought.Price
		plans[bought.InstanceType.Name]++
	}
	names := lo.Map(slices.Sorted(maps.Keys(plans)), func(plan string, _ int) string { return fmt.Sprintf("%d of %s", plans[plan], plan) })
	return listed(names) + " at " + s.hourly(price), price, nil
}

func (s *nodeExplainer) canGo(ctx context.Context, cause karpv1.DisruptionReason, cmd *disruption.Command, delayed bool) (Reason, error) {
	how := "its pods fit on other nodes"
	switch {
	case len(cmd.Replacements) > 0:
		claims := lo.Map(cmd.Replacements, func(r *disruption.Replacement, _ int) *scheduler.NodeClaim { return r.NodeClaim })
		bought, _, err := s.describeServers(ctx, claims)
		if err != nil {
			return Reason{}, err
		}
		how = "it would be replaced by " + bought
	case !slices.ContainsFunc(s.pods, podutils.IsReschedulable):
		how = "it is empty"
	}
	if others := lo.Without(cmd.SourceNodeNames(), s.node.Name); len(others) > 0 {
		how = "together with " + listed(others) + ", " + how
	}
	if cause == karpv1.DisruptionReasonDrifted {
		drifted := condition(s.claim, karpv1.ConditionTypeDrifted)
		// Core repeats its own reasons as the message.
		detail := strings.Join(lo.Compact(lo.Uniq([]string{drifted.Reason, drifted.Message})), ": ")
		how = fmt.Sprintf("it has drifted (%s), and %s", detail, how)
	}
	if delayed {
		return because(CanGo, "apart from that it can go: %s", how), nil
	}
	return because(CanGo, "it can go, and will when its turn comes: %s", how).
		fixedBy("if it is still there in a few minutes, run `controller check`"), nil
}

// whyKept explains why no disruption method would remove the node. The candidate is nil if no method even considered
// it.
func (s *nodeExplainer) whyKept(
	ctx context.Context, candidate *disruption.Candidate, queue *disruption.Queue, coreSays string,
) (Reason, error) {
	if candidate == nil || s.pool.Spec.Replicas != nil {
		return because(Other, "Karpenter passes it over: %s", cmp.Or(coreSays, "it gives no reason")), nil
	}
	w := s.World
	config := replacement.Config{Planner: w.Planner, ProvisionerFor: w.ProvisionerFor, Queue: queue, Recorder: dryrun.NoEvents{}}
	simulation, err := replacement.Simulate(ctx, config, candidate)
	results := simulation.Results
	if err != nil {
		return because(NoPlaceForPod, "no NodePool is ready, so Karpenter cannot tell where its pods would go").
			fixedBy("run `controller check`"), ignoreNoPools(err)
	}
	stuck := lo.Filter(lo.Keys(results.PodErrors), func(pod *corev1.Pod, _ int) bool { return !podutils.IsProvisionable(pod) })
	if len(stuck) > 0 {
		pod := lo.MinBy(stuck, func(a, b *corev1.Pod) bool { return nameOf(a) < nameOf(b) })
		return s.noPlace(ctx, pod, results.PodErrors[pod])
	}
	if len(simulation.Spread) > 0 && s.cause() != karpv1.DisruptionReasonDrifted {
		workload := simulation.Spread[0]
		return because(KeepsSpread,
			"pod %s and its replicas prefer different nodes, so %d are kept for them, and nothing cheaper can replace this one",
			nameOf(workload.OnePerNode(preference.BoundTo)[s.node.Name]), workload.Nodes).
			fixedBy("to let them share fewer nodes, lower settings.softSpreadNodes"), nil
	}
	if len(results.NewNodeClaims) == 0 {
		return because(NothingCheaper, "its pods would just fit on other nodes, but moving them is not expected to pay: "+
			"kube-scheduler might leave some over, or the NodePool's policy asks for a larger saving"), nil
	}
	plan, err := w.Repack(ctx, packing.Request{Solved: &results, Consolidation: true, Replaces: []string{s.claim.Name}})
	if errors.Is(err, packing.ErrNearQuota) {
		return because(NearQuota, "a smaller node would hold its pods, but %v", err).
			fixedBy("raise the quota of public IPv4 addresses, settings.packingNodeLimit or spec.limits.nodes, whichever is near"), nil
	}
	if err != nil {
		return Reason{}, err
	}
	return s.notWorthReplacing(ctx, plan.Chosen.Results, coreSays)
}

// notWorthReplacing explains why the node is not replaced by the nodes that the planner would buy for its pods.
func (s *nodeExplainer) notWorthReplacing(ctx context.Context, planned scheduler.Results, coreSays string) (Reason, error) {
	for pod, refusal := range planned.PodErrors {
		if _, capped := errors.AsType[*spend.CapError](refusal); capped && pod.Spec.NodeName == s.node.Name {
			cause, fix := advice.Of(refusal, "")
			return because(SpendCap, "its replacement would cost more than it does, and %s", cause).fixedBy("%s", fix), nil
		}
	}
	bought, price, err := s.describeServers(ctx, planned.NewNodeClaims)
	class := s.classes[s.claim.Spec.NodeClassRef.Name]
	// Like the price of the new servers, this comes from the price list, without any NodeOverlay.
	own := s.World.InstanceTypes.ClaimPrices(s.claim, class).Current().Hourly
	switch {
	case s.cause() == karpv1.DisruptionReasonDrifted:
		return because(Other, "it has drifted, but its replacement, %s, cannot begin: %s",
			bought, cmp.Or(coreSays, "other nodes must become ready first")), err
	case bill.RoundHourly(price) >= bill.RoundHourly(own):
		return because(NothingCheaper, "nothing cheaper holds its pods: without it they would need %s, and it costs %.4f",
			bought, own), err
	case len(planned.NewNodeClaims) > 1 && !lo.FromPtr(class).Spec.Packing.Splits():
		return because(NothingCheaper, "no single cheaper node holds its pods; %s would, and it costs %.4f", bought, own).
			fixedBy("set spec.packing.split in its class to let several nodes replace one"), err
	default:
		return because(NothingCheaper, "%s would hold its pods, and it costs %.4f, "+
			"but that saving is too small or too unsure to move them%s",
			bought, own, prefixed("; Karpenter says: ", coreSays)), err
	}
}

func (s *nodeExplainer) noPlace(ctx context.Context, pod *corev1.Pod, refusal error) (Reason, error) {
	answers, err := s.askPools(ctx, pod, s.node.Name)
	if own, _ := lo.Find(answers, func(answer PoolAnswer) bool { return answer.NodePool == s.pool.Name }); own.Verdict == No {
		return because(NoPlaceForPod, "pod %s would have nowhere else to run; in NodePool %s: %s", nameOf(pod), s.pool.Name, own.Message).
			fixedBy("%s", own.Fix), nil
	}
	return because(NoPlaceForPod, "pod %s would have nowhere else to run: %v", nameOf(pod), refusal), err
}
