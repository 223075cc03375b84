package bill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

const (
	// noise is the share of a price below which a saving may be only the rounding of recorded prices.
	noise = 0.01
	// attempts bounds how often a pool is planned again without the nodes whose pods found no place.
	attempts = 3
	// groupPods is about how many pods are planned at once, as the scheduler holds copies of them all.
	groupPods = 500
)

// Saving is how much less one NodePool would cost if its nodes were bought again for the pods that they run.
type Saving struct {
	Pool string
	// Cost is never negative. Where it is zero, From, To and Steps are empty.
	Cost Cost
	// From and To count the nodes to replace, and their replacements, by plan.
	From, To map[string]int
	// OtherPools would buy some of the replacements, as the scheduler tries them first.
	OtherPools []string
	// Steps say what would realise the saving.
	Steps []string
	// Staying counts the running nodes that were not repacked, as they or their pods cannot move.
	Staying int
	// Err says why there is no figure.
	Err error
}

// Repacker asks the planner what repacking would save. It plans again only for the NodePools that have changed since
// its last call. It is not safe for concurrent use.
type Repacker struct {
	planner *packing.Planner
	last    map[string]remembered
}

type remembered struct {
	fingerprint uint64
	saving      Saving
}

// NewRepacker returns a Repacker that remembers nothing.
func NewRepacker(planner *packing.Planner) *Repacker { return &Repacker{planner: planner} }

// Savings returns an entry for each NodePool of the bill that exists and is not static. Each is planned by itself, and
// none counts on the free room of another, so that the savings can be added up.
func (r *Repacker) Savings(ctx context.Context, b *Bill) ([]Saving, error) {
	budgets, err := pdb.NewLimits(ctx, r.planner.Kube)
	if err != nil {
		return nil, fmt.Errorf("reading PodDisruptionBudgets, %w", err)
	}
	nodes, next := lo.GroupBy(b.Nodes, func(node Node) string { return node.Pool }), map[string]remembered{}
	snapshot := sync.OnceValues(func() (*packing.Snapshot, error) { return r.planner.Snapshot(ctx) })
	var savings []Saving
	var planned int
	for _, pool := range b.Pools {
		job, err := r.job(ctx, pool.Name, nodes[pool.Name], budgets)
		if err != nil {
			return nil, err
		}
		if job == nil {
			continue
		}
		job.snapshot = snapshot
		known := r.last[pool.Name]
		if fingerprint := job.fingerprint(ctx); fingerprint != known.fingerprint {
			known = remembered{fingerprint: fingerprint, saving: job.run(ctx)}
			// A NodePool that timed out is planned again in the next call, unless it was planned first and so had the
			// whole timeout.
			if planned++; planned > 1 && ctx.Err() != nil {
				known.fingerprint = 0
			}
		}
		next[pool.Name], savings = known, append(savings, known.saving)
	}
	r.last = next
	return savings, nil
}

// job is the repacking of one NodePool.
type job struct {
	planner *packing.Planner
	// snapshot takes one when it is first called, so that an unchanged cluster costs none.
	snapshot func() (*packing.Snapshot, error)
	pool     *karpv1.NodePool
	class    *v1alpha1.UpCloudNodeClass
	movable  []candidate
	staying  []candidate
}

// job returns nil for a NodePool that is gone or static.
func (r *Repacker) job(ctx context.Context, name string, nodes []Node, budgets pdb.Limits) (*job, error) {
	j, kube := &job{planner: r.planner, pool: &karpv1.NodePool{}, class: &v1alpha1.UpCloudNodeClass{}}, r.planner.Kube
	err := kube.Get(ctx, client.ObjectKey{Name: name}, j.pool)
	if err != nil || nodepoolutils.IsStatic(j.pool) || !v1alpha1.IsNodeClassRef(j.pool.Spec.Template.Spec.NodeClassRef) {
		return nil, client.IgnoreNotFound(err)
	}
	if err := kube.Get(ctx, client.ObjectKey{Name: j.pool.Spec.Template.Spec.NodeClassRef.Name}, j.class); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	for _, node := range lo.ToSlicePtr(nodes) {
		found, err := candidateOf(ctx, r.planner, node, budgets)
		switch {
		case err != nil:
			return nil, err
		case found == nil:
		case found.stays:
			j.staying = append(j.staying, *found)
		default:
			j.movable = append(j.movable, *found)
		}
	}
	return j, nil
}

// run plans the NodePool's movable nodes in groups. Only the first group may use the free room of the nodes that stay,
// so that the room is not counted twice.
func (j *job) run(ctx context.Context) Saving {
	total, open := Saving{Pool: j.pool.Name, Staying: len(j.staying)}, j.staying
	for _, group := range groups(j.movable) {
		s := (&job{snapshot: j.snapshot, pool: j.pool, movable: group, staying: slices.Clone(open)}).plan(ctx)
		if s.Err != nil {
			return s
		}
		total.Cost, total.From, total.To = total.Cost.Plus(s.Cost), addCounts(total.From, s.From), addCounts(total.To, s.To)
		if len(s.OtherPools) > 0 {
			total.OtherPools = lo.Union(total.OtherPools, s.OtherPools)
		}
		total.Staying, open = total.Staying+s.Staying-len(open), nil
	}
	if total.Cost.Hourly > 0 {
		total.Steps = j.steps(&total)
	}
	return total
}

// groups divides nodes evenly by their pods, so that no small remainder has to be packed by itself.
func groups(nodes []candidate) [][]candidate {
	pods := max(lo.SumBy(nodes, func(c candidate) int { return len(c.pods) }), 1)
	count, seen := (pods+groupPods-1)/groupPods, 0
	return lo.PartitionBy(nodes, func(c candidate) int {
		group := min(seen*count/pods, count-1)
		seen += len(c.pods)
		return group
	})
}

func addCounts(a, b map[string]int) map[string]int {
	if a == nil {
		return b
	}
	for plan, count := range b {
		a[plan] += count
	}
	return a
}

func (j *job) plan(ctx context.Context) Saving {
	for range attempts {
		if len(j.movable) == 0 {
			return Saving{Pool: j.pool.Name, Staying: len(j.staying)}
		}
		replacement, err := j.replace(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("planning took too long")
		}
		if err != nil {
			return Saving{Pool: j.pool.Name, Err: err}
		}
		if len(replacement.leftOut) == 0 {
			return j.saving(replacement)
		}
		needed := lo.Keyify(lo.Map(replacement.leftOut, func(pod *corev1.Pod, _ int) string { return pod.Spec.NodeName }))
		stuck, rest := lo.FilterReject(j.movable, func(c candidate, _ int) bool { return lo.HasKey(needed, c.Name) })
		j.movable, j.staying = rest, append(j.staying, stuck...)
	}
	return Saving{Pool: j.pool.Name, Err: errors.New("some of its pods fit no node that can be bought")}
}

func providerIDs(candidates []candidate) sets.Set[string] {
	return sets.New(lo.Map(candidates, func(c candidate, _ int) string { return c.providerID })...)
}

// replacement is what would be bought in place of some running nodes.
type replacement struct {
	servers       []packing.Server
	leftoverPrice float64
	// leftOut are the pods that have no place.
	leftOut []*corev1.Pod
}

// replace plans for the pods of the movable nodes as if those had never been bought, and every class packed for price.
// Of the other nodes, only those in j.staying can take pods.
func (j *job) replace(ctx context.Context) (replacement, error) {
	snapshot, err := j.snapshot()
	if err != nil {
		return replacement{}, err
	}
	pods := lo.FlatMap(j.movable, func(c candidate, _ int) []*corev1.Pod { return c.pods })
	open := providerIDs(j.staying)
	plan, err := snapshot.Plan(ctx, packing.Request{
		Pods: pods, Without: providerIDs(j.movable), FreeQuota: true,
		Full:    func(node *state.StateNode) bool { return !open.Has(node.ProviderID()) },
		Packing: packing.PackAll, Ignore: packing.Ignore{Caps: true},
		// One worker leaves the other cores to the provisioner.
		Workers: 1,
	})
	if err != nil {
		return replacement{}, err
	}
	found := replacement{leftoverPrice: plan.Chosen.LeftoverPrice}
	placed := lo.FlatMap(plan.Chosen.ExistingNodes, func(node *scheduler.ExistingNode, _ int) []*corev1.Pod { return node.Pods })
	for _, claim := range plan.Chosen.NewNodeClaims {
		if server, possible := snapshot.Market().Server(claim); possible {
			found.servers = append(found.servers, server)
			placed = append(placed, claim.Pods...)
		}
	}
	hasPlace := lo.KeyBy(placed, func(pod *corev1.Pod) types.UID { return pod.UID })
	found.leftOut = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return hasPlace[pod.UID] == nil })
	return found, nil
}

// saving prices the old and the new nodes from the planner's price list, and applies the relative difference to the
// billed cost. That way a discount or another currency in the recorded prices is not mistaken for a saving.
func (j *job) saving(replacement replacement) Saving {
	var billed, before Cost
	for _, c := range j.movable {
		billed, before = billed.Plus(c.Cost), before.Plus(c.listed)
	}
	var after Cost
	for i := range replacement.servers {
		after = after.Plus(Cost{Hourly: replacement.servers[i].Price, Monthly: replacement.servers[i].MonthlyPrice})
	}
	if after.Hourly > 0 {
		// The nodes for leftover pods are taken to be like the others.
		after = after.times(1 + replacement.leftoverPrice/after.Hourly)
	}
	s := Saving{Pool: j.pool.Name, Staying: len(j.staying)}
	hourly, monthly := 1-after.Hourly/before.Hourly, 1-after.Monthly/before.Monthly
	if min(hourly, monthly) < noise {
		return s
	}
	s.Cost = Cost{Hourly: hourly * billed.Hourly, Monthly: monthly * billed.Monthly}
	s.From = lo.CountValuesBy(j.movable, func(c candidate) string { return c.Plan })
	s.To = lo.CountValuesBy(replacement.servers, func(p packing.Server) string { return p.InstanceType.Name })
	s.OtherPools = lo.Without(lo.Map(replacement.servers, func(p packing.Server, _ int) string { return p.Pool }), j.pool.Name)
	return s
}
