package replacement

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/patrickmn/go-cache"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	disruptionevents "sigs.k8s.io/karpenter/pkg/controllers/disruption/events"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// refusalTime is how long a node is passed over after a cap on spend has refused its replacement.
const refusalTime = 30 * time.Second

var errCannotDrain = errors.New("a pod of the node would have no ready node to go to")

// repacking lets drift or repair choose the node to replace, and has the planner choose what replaces it. A command
// that a cap on spend would refuse is dropped before any node is tainted.
type repacking struct {
	disruption.Method
	planner  *packing.Planner
	recorder events.Recorder
	// refused holds the names of the NodeClaims whose replacement a cap has lately refused. They are skipped, because
	// core would otherwise propose the same node in every pass and never reach the others.
	refused *cache.Cache
}

func newRepacking(method disruption.Method, config Config) *repacking {
	return &repacking{Method: method, planner: config.Planner, recorder: config.Recorder, refused: cache.New(refusalTime, time.Hour)}
}

func (r *repacking) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	purse, err := r.planner.SpendBudget(ctx)
	if err != nil {
		return nil, err
	}
	for began := r.planner.Clock.Now(); r.planner.Clock.Since(began) < passTime; {
		candidates = lo.Reject(candidates, func(candidate *disruption.Candidate, _ int) bool {
			_, refused := r.refused.Get(candidate.NodeClaim.Name)
			return refused
		})
		commands, err := r.Method.ComputeCommands(ctx, maps.Clone(budgets), candidates...)
		var again bool
		commands = lo.FilterMap(commands, func(proposed disruption.Command, _ int) (disruption.Command, bool) {
			command, err := r.repack(ctx, purse, proposed)
			if refusal, capped := errors.AsType[*spend.CapError](err); capped {
				r.refuse(proposed.Candidates, refusal)
				again = true
			}
			return command, err == nil
		})
		if err != nil || len(commands) > 0 || !again {
			return commands, err
		}
	}
	return nil, nil
}

// repack has the planner choose a command's replacements, within the spend caps. It also finishes a replacement that a
// controller restart interrupted. By then pods that waited at a cap have filled the new node, so the old node's pods
// have no place. The old node is removed anyway, because keeping both would raise the hourly cost permanently.
func (r *repacking) repack(ctx context.Context, purse *packing.SpendBudget, command disruption.Command) (disruption.Command, error) {
	if len(command.Replacements) == 0 {
		return command, nil
	}
	replaced := lo.EveryBy(claimNames(command.Candidates), purse.Replaced)
	if static := command.Replacements[0]; static.IsStaticNodeClaim {
		paid, err := paidFor(ctx, purse, command)
		if err == nil {
			return paid, nil
		}
		// Core has reserved room for the replacements under the NodePool's node limit, which must be given back.
		r.planner.Cluster.NodePoolState.ReleaseNodeCount(static.NodePoolName, int64(len(command.Replacements)))
		return withResults(command, scheduler.Results{}), lo.Ternary(replaced, nil, err)
	}
	plan, err := r.planner.Repack(ctx, packing.Request{Solved: &command.Results, Replaces: claimNames(command.Candidates)})
	if err != nil {
		return command, err
	}
	results := plan.Chosen.Results
	for pod, err := range results.PodErrors {
		// The pods of other nodes that are leaving may wait at a cap for good, and must not hold this one up.
		if overCap(pod, err) && runsOn(pod, command.Candidates) && !replaced {
			return command, err
		}
	}
	if results.PodErrors = lo.OmitBy(results.PodErrors, overCap); !canDrain(command.Candidates, results) {
		return command, errCannotDrain
	}
	r.planner.Commit(ctx, &plan)
	return withResults(command, results), nil
}

func overCap(_ *corev1.Pod, err error) bool {
	_, refused := errors.AsType[*spend.CapError](err)
	return refused
}

func (r *repacking) refuse(candidates []*disruption.Candidate, refusal *spend.CapError) {
	for _, candidate := range candidates {
		r.refused.SetDefault(candidate.NodeClaim.Name, nil)
		r.recorder.Publish(disruptionevents.Blocked(candidate.Node, candidate.NodeClaim, "The node's replacement has to wait, as "+refusal.Error())...)
	}
}
