package replacement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

var errUnspreads = errors.New("other pods could take the room of a replica, and leave its workload on too few nodes")

// spread is what a consolidation must keep of the workloads that prefer to be on different nodes.
type spread struct {
	workloads []*preference.Workload
	// apart is nil if core's scheduler is to see the pods as they are.
	apart *preference.Apart
}

// refreshSpread is refresh for a consolidation, which may remove up to atOnce of the candidates, from the first onwards.
// Core then simulates with a required anti-affinity among a few replicas, and without any soft term by hostname.
func (s *simulator) refreshSpread(ctx context.Context, candidates []*disruption.Candidate, atOnce int) (spread, error) {
	s.refresh()
	nodes := s.Planner.NodesForSpread(ctx)
	if nodes == 0 {
		return spread{}, nil
	}
	list := &corev1.PodList{}
	if err := s.Planner.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return spread{}, fmt.Errorf("listing pods, %w", err)
	}
	pods := preference.WithDefaults(ctx, s.Planner.Kube, lo.ToSlicePtr(list.Items))
	if !slices.ContainsFunc(pods, preference.Spreads) {
		return spread{}, nil
	}
	running := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsScheduled(pod) })
	kept := spread{workloads: preference.Workloads(running, nodes), apart: preference.NewApart()}
	order := s.orderOfRemoval(candidates)
	for _, workload := range kept.workloads {
		kept.apart.Add(workload, lastToGo(workload, order, atOnce)...)
	}
	s.kube.Client = kept.apart.Client(s.Planner.Kube)
	return kept, nil
}

// alreadyGoing is the place of a node that is being deleted, in an order of removal.
const alreadyGoing = -1

// orderOfRemoval returns each node's place by its name. The nodes that will stay have none.
func (s *simulator) orderOfRemoval(candidates []*disruption.Candidate) map[string]int {
	order := map[string]int{}
	for i, candidate := range candidates {
		order[candidate.Name()] = i
	}
	for node := range s.Planner.Cluster.Nodes() {
		if node.MarkedForDeletion() {
			order[node.Name()] = alreadyGoing
		}
	}
	return order
}

// lastToGo returns a replica from each of the nodes that a workload would lose last, as many as it should have. It returns
// none if the workload has nodes to spare.
func lastToGo(workload *preference.Workload, order map[string]int, atOnce int) []*corev1.Pod {
	replicas := workload.OnePerNode(preference.BoundTo)
	place := func(node string) int { return lo.ValueOr(order, node, math.MaxInt) }
	nodes := slices.SortedFunc(maps.Keys(replicas), func(a, b string) int {
		return cmp.Or(cmp.Compare(place(b), place(a)), cmp.Compare(a, b))
	})
	lasting := lo.CountBy(nodes, func(node string) bool { return place(node) != alreadyGoing })
	if lasting-atOnce >= workload.Nodes {
		return nil
	}
	return lo.Map(lo.Slice(nodes, 0, workload.Nodes), func(node string, _ int) *corev1.Pod { return replicas[node] })
}

// reload returns the candidates with their pods as the simulator now lists them. Core reads a candidate's pods only once.
func (s *simulator) reload(ctx context.Context, candidates []*disruption.Candidate) ([]*disruption.Candidate, error) {
	p := s.Planner
	names := nodeNames(candidates)
	wanted := func(_ context.Context, candidate *disruption.Candidate) bool { return names.Has(candidate.Name()) }
	all, err := disruption.GetCandidates(
		ctx, p.Cluster, s.kube, s.Recorder, p.Clock, p.Cloud, wanted, disruption.GracefulDisruptionClass, s.Queue)
	if err != nil {
		return nil, fmt.Errorf("reading the nodes to consolidate, %w", err)
	}
	byName := lo.KeyBy(all, (*disruption.Candidate).Name)
	return lo.FilterMap(candidates, func(candidate *disruption.Candidate, _ int) (*disruption.Candidate, bool) {
		return byName[candidate.Name()], lo.HasKey(byName, candidate.Name())
	}), nil
}

func (s spread) keptBy(market *packing.Market, candidates []*disruption.Candidate, results scheduler.Results) bool {
	return market.KeepsSpread(s.workloads, nodeNames(candidates), results)
}

// enlarge takes the plans from a command's replacement that are too small to keep the spread. It fails if none is left, or
// if the command has no replacement.
func (s spread) enlarge(market *packing.Market, command *disruption.Command) error {
	if len(command.Replacements) == 0 {
		return errUnspreads
	}
	replacement := command.Replacements[0]
	plans := lo.Filter(replacement.InstanceTypeOptions, func(plan *cloudprovider.InstanceType, _ int) bool {
		claim := *replacement.NodeClaim
		claim.InstanceTypeOptions = cloudprovider.InstanceTypes{plan}
		results := command.Results
		results.NewNodeClaims = []*scheduler.NodeClaim{&claim}
		return s.keptBy(market, command.Candidates, results)
	})
	if _, _, err := plans.SatisfiesMinValues(replacement.Requirements); err != nil || len(plans) == 0 {
		return errUnspreads
	}
	replacement.InstanceTypeOptions = plans
	return nil
}

// Simulation is what core's scheduler makes of the removal of one node.
type Simulation struct {
	scheduler.Results
	// Spread has the workloads that would have too few nodes without this one.
	Spread []*preference.Workload
}

// Simulate schedules a node's pods as single-node consolidation does.
func Simulate(ctx context.Context, config Config, candidate *disruption.Candidate) (Simulation, error) {
	s, p := newSimulator(config), config.Planner
	candidates := []*disruption.Candidate{candidate}
	kept, err := s.refreshSpread(ctx, candidates, 1)
	if err == nil && kept.apart != nil {
		candidates, err = s.reload(ctx, candidates)
	}
	if err != nil {
		return Simulation{}, err
	}
	results, err := disruption.SimulateScheduling(ctx, s.kube, p.Cluster, s.current, p.Clock, config.Recorder,
		[]scheduler.Options{scheduler.IsConsolidationSimulation}, disruption.SimulationOptions{}, candidates...)
	needing := lo.Filter(kept.workloads, func(workload *preference.Workload, _ int) bool {
		replicas := workload.OnePerNode(preference.BoundTo)
		return lo.HasKey(replicas, candidate.Name()) && len(replicas) <= workload.Nodes
	})
	return Simulation{Results: results, Spread: needing}, err
}

func nodeNames(candidates []*disruption.Candidate) sets.Set[string] {
	return sets.New(disruption.Command{Candidates: candidates}.SourceNodeNames()...)
}
