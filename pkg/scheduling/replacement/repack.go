package replacement

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	disruptionevents "sigs.k8s.io/karpenter/pkg/controllers/disruption/events"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// repacking lets core's drift or repair choose the node to replace, and has the planner choose what replaces it. A
// command that a cap on spend would refuse is dropped before any node is tainted.
type repacking struct {
	disruption.Method
	*simulator
}

func (r *repacking) ComputeCommands(
	ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate,
) ([]disruption.Command, error) {
	spendBudget, err := r.Planner.SpendBudget(ctx)
	if err != nil {
		return nil, err
	}
	// What is left of a sleeping NodePool is not replaced, but removed as soon as it may be.
	candidates = lo.Reject(candidates, func(candidate *disruption.Candidate, _ int) bool {
		return timetable.Of(candidate.NodePool).Asleep(r.Planner.Clock.Now())
	})
	for began := r.Planner.Clock.Now(); r.Planner.Clock.Since(began) < passTime; {
		r.refresh()
		proposals, err := r.Method.ComputeCommands(ctx, maps.Clone(budgets), lo.Reject(candidates, r.isRefused)...)
		if err != nil {
			return nil, err
		}
		commands, anyRefused := r.repackAll(ctx, spendBudget, proposals)
		if len(commands) > 0 || !anyRefused {
			return commands, nil
		}
	}
	return nil, nil
}

func (r *repacking) repackAll(
	ctx context.Context, budget *packing.SpendBudget, proposals []disruption.Command,
) (commands []disruption.Command, anyRefused bool) {
	for _, command := range proposals {
		var err error
		switch {
		case command.Candidates[0].OwnedByStaticNodePool():
			command, err = r.payForStatic(budget, command)
		case len(command.Replacements) > 0 || r.movesSpread(ctx, command):
			command, err = r.repack(ctx, budget, command)
		}
		refusal, capped := errors.AsType[*spend.CapError](err)
		switch {
		case capped:
			r.refuse(command.Candidates, refusal)
			anyRefused = true
		case err != nil:
			log.FromContext(ctx).V(1).Info("dropping a replacement", "error", err.Error())
		default:
			commands = append(commands, command)
		}
	}
	return commands, anyRefused
}

// movesSpread reports whether a command moves a replica that prefers a node of its own. Core may have put it beside another.
func (r *repacking) movesSpread(ctx context.Context, command disruption.Command) bool {
	if r.Planner.NodesForSpread(ctx) == 0 || len(command.Results.ExistingNodes) == 0 {
		return false
	}
	// Core has removed the terms that it could not meet from the pods of its results.
	pods, err := stateNodes(command.Candidates).Pods(ctx, r.Planner.Kube)
	return err != nil || slices.ContainsFunc(preference.WithDefaults(ctx, r.Planner.Kube, pods), preference.Spreads)
}

// payForStatic checks a static NodePool's command against the spend caps. The launch chooses the replacement's plan.
func (r *repacking) payForStatic(budget *packing.SpendBudget, command disruption.Command) (disruption.Command, error) {
	pool := command.Candidates[0].NodePool
	if command.Decision() == disruption.TerminateFirstDecision {
		// The NodePool is refilled only after the node has gone, when it would be too late to keep it.
		refill := &scheduler.NodeClaim{NodeClaimTemplate: *scheduler.NewNodeClaimTemplate(pool)}
		_, err := budget.Pay([]*scheduler.NodeClaim{refill}, claimNames(command.Candidates))
		return command, err
	}
	paid, err := paidFor(budget, command)
	if err == nil {
		purchase.RecordReplacements(r.Reason(), paid, &packing.Plan{})
		return paid, nil
	}
	// Core has reserved room for the replacements under the NodePool's node limit, which must be given back.
	r.Planner.Cluster.NodePoolState.ReleaseNodeCount(pool.Name, int64(len(command.Replacements)))
	if alreadyReplaced(budget, command) {
		return withResults(command, scheduler.Results{}), nil
	}
	return command, err
}

// repack has the planner choose a command's replacements, within the spend caps.
func (r *repacking) repack(ctx context.Context, budget *packing.SpendBudget, command disruption.Command) (disruption.Command, error) {
	plan, err := r.Planner.Repack(ctx, packing.Request{Solved: &command.Results, Replaces: claimNames(command.Candidates)})
	if err != nil {
		return command, err
	}
	results := plan.Chosen.Results
	for pod, err := range results.PodErrors {
		// The pods of other nodes that are leaving may wait at a cap for good, and must not hold this one up.
		if overCap(pod, err) && runsOn(pod, command.Candidates) && !alreadyReplaced(budget, command) {
			return command, err
		}
	}
	results.PodErrors = lo.OmitBy(results.PodErrors, overCap)
	if !packing.CanDrain(nodeNames(command.Candidates), results) {
		return command, errCannotDrain
	}
	command = withResults(command, results)
	return command, r.commit(ctx, r.Reason(), command, &plan)
}

// alreadyReplaced reports whether a restart of the controller interrupted an earlier replacement of the same nodes. By
// now pods that waited at a cap have filled the new node, so the old node's pods have no place. The old node is removed
// anyway, because keeping both would raise the hourly cost for good.
func alreadyReplaced(budget *packing.SpendBudget, command disruption.Command) bool {
	return lo.EveryBy(claimNames(command.Candidates), budget.Replaced)
}

func overCap(_ *corev1.Pod, err error) bool {
	_, refused := errors.AsType[*spend.CapError](err)
	return refused
}

// isRefused reports whether a cap has lately refused a node's replacement. Such a node is skipped, because core would
// otherwise propose it in every pass and never reach the others.
func (r *repacking) isRefused(candidate *disruption.Candidate, _ int) bool {
	return r.Planner.InstanceTypes.Availability.InForce(refusalScope(candidate))
}

func refusalScope(candidate *disruption.Candidate) availability.Scope {
	return availability.Scope{Source: availability.SourceReplacement, NodeClaim: candidate.NodeClaim.UID}
}

func (r *repacking) refuse(candidates []*disruption.Candidate, refusal *spend.CapError) {
	message := "The node's replacement has to wait, as " + refusal.Error()
	for _, candidate := range candidates {
		r.Planner.InstanceTypes.Availability.Strike(availability.Block{Scope: refusalScope(candidate)})
		r.Recorder.Publish(disruptionevents.Blocked(candidate.Node, candidate.NodeClaim, message)...)
	}
}
