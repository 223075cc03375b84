package bill

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// Saving is how much less one NodePool would cost if its nodes were bought again for the pods that they run.
type Saving struct {
	Pool string
	// Cost is never negative. Where it is zero, From, To and Steps are empty.
	Cost Cost
	// Net also counts the nodes whose replacements would cost more, and so may be negative.
	Net Cost
	// Emptied are the empty nodes that go at the end of their paid hour. They are no part of the saving.
	Emptied []Node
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

	// servers would be bought in place of the nodes with the provider IDs in replaced.
	servers  []packing.Server
	replaced sets.Set[string]
}

// Repacker asks the planner what repacking would save. It plans again only for the NodePools that have changed since
// its last call. It is not safe for concurrent use.
type Repacker struct {
	planner *packing.Planner
	// ignore names the limits that its plans leave out.
	ignore packing.Ignore
	plain  bool
	last   map[string]remembered
}

type remembered struct {
	fingerprint uint64
	saving      Saving
}

// NewRepacker returns a Repacker that remembers nothing.
func NewRepacker(planner *packing.Planner) *Repacker { return &Repacker{planner: planner} }

// Repacked returns what the nodes would cost if all that can move were bought again, by the planner or by plain Karpenter.
func Repacked(ctx context.Context, planner *packing.Planner, b *Bill, plain bool) (Cost, error) {
	savings, err := (&Repacker{planner: planner, plain: plain}).Savings(ctx, b)
	for _, saving := range savings {
		err = cmp.Or(err, saving.Err)
	}
	return b.After(savings), err
}

// After returns the total once the savings' nodes have all been replaced, whether or not that pays.
func (b *Bill) After(savings []Saving) Cost {
	return b.Total.Minus(Sum(savings, func(s Saving) Cost { return s.Net })).Rounded()
}

// Savings returns an entry for each NodePool of the bill that exists and is not static. Each is planned by itself, and
// none counts on the free room of another, so that the savings can be added up.
func (r *Repacker) Savings(ctx context.Context, b *Bill) ([]Saving, error) {
	budgets, err := pdb.NewLimits(ctx, r.planner.Kube)
	if err != nil {
		return nil, fmt.Errorf("reading PodDisruptionBudgets, %w", err)
	}
	// An unchanged cluster needs no snapshot.
	snapshot := sync.OnceValues(func() (*packing.Snapshot, error) { return r.planner.Snapshot(ctx) })
	nodes := lo.GroupBy(b.Nodes, func(node Node) string { return node.Pool })
	next := map[string]remembered{}
	var savings []Saving
	var planned int
	for _, entry := range b.Pools {
		pool, err := r.readPool(ctx, entry.Name, nodes[entry.Name], budgets)
		if err != nil {
			return nil, err
		}
		if pool == nil {
			continue
		}
		known := r.last[entry.Name]
		if fingerprint := pool.fingerprint(ctx, r.planner.Cloud); fingerprint != known.fingerprint {
			known = remembered{fingerprint: fingerprint, saving: pool.saving(ctx, snapshot, r.planner.Clock)}
			planned++
			// A NodePool that timed out is planned again in the next call, unless it was planned first and so had the
			// whole timeout.
			if planned > 1 && ctx.Err() != nil {
				known.fingerprint = 0
			}
		}
		next[entry.Name] = known
		savings = append(savings, known.saving)
	}
	r.last = next
	return savings, nil
}

// runningPool is a NodePool with its running nodes.
type runningPool struct {
	*karpv1.NodePool
	class            *v1alpha1.UpCloudNodeClass
	movable, staying []candidate
	emptied          []Node
	ignore           packing.Ignore
	plain            bool
	// spentQuota names a quota that has no room for another of its servers, if there is one.
	spentQuota string
}

// readPool returns nil for a NodePool that is gone or static.
func (r *Repacker) readPool(ctx context.Context, name string, nodes []Node, budgets pdb.Limits) (*runningPool, error) {
	p := &runningPool{NodePool: &karpv1.NodePool{}, class: &v1alpha1.UpCloudNodeClass{}, ignore: r.ignore, plain: r.plain}
	err := r.planner.Kube.Get(ctx, client.ObjectKey{Name: name}, p.NodePool)
	classRef := p.Spec.Template.Spec.NodeClassRef
	if err != nil || nodepoolutils.IsStatic(p.NodePool) || !v1alpha1.IsNodeClassRef(classRef) {
		return nil, client.IgnoreNotFound(err)
	}
	if err := r.planner.Kube.Get(ctx, client.ObjectKey{Name: classRef.Name}, p.class); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if resource, spent := r.planner.InstanceTypes.SpentQuota(p.class); spent {
		p.spentQuota = resource.Noun()
	}
	for _, node := range lo.ToSlicePtr(nodes) {
		found, err := candidateOf(ctx, r.planner, node, budgets)
		switch {
		case err != nil:
			return nil, err
		case found == nil:
		case found.stays:
			p.staying = append(p.staying, *found)
		case len(found.pods) == 0 && !node.PaidUntil.IsZero() && p.removesEmptyNodes(r.planner.Clock, len(nodes)):
			p.emptied = append(p.emptied, *node)
		default:
			p.movable = append(p.movable, *found)
		}
	}
	return p, nil
}

func (p *runningPool) removesEmptyNodes(clk clock.Clock, nodes int) bool {
	return p.Spec.Disruption.ConsolidateAfter.Duration != nil && p.MustGetAllowedDisruptions(clk, nodes, karpv1.DisruptionReasonEmpty) > 0
}

// saving plans the NodePool's movable nodes in groups. Only the first group may use the free room of the nodes that stay,
// so that the room is not counted twice.
func (p *runningPool) saving(ctx context.Context, takeSnapshot func() (*packing.Snapshot, error), clk clock.Clock) Saving {
	s := Saving{Pool: p.Name, Staying: len(p.staying), Emptied: p.emptied}
	open := providerIDs(p.staying)
	var replaced []candidate
	var servers []packing.Server
	for _, nodes := range groups(p.movable) {
		g := &group{nodes: nodes, open: open, ignore: p.ignore, plain: p.plain}
		snapshot, err := takeSnapshot()
		if err == nil {
			err = g.replace(ctx, snapshot)
		}
		if err != nil {
			return Saving{Pool: p.Name, Err: err}
		}
		open = nil
		s.Staying += g.stuck
		saved, worthwhile := g.saving()
		s.Net = s.Net.Plus(saved)
		if worthwhile {
			s.Cost = s.Cost.Plus(saved)
			replaced = append(replaced, g.nodes...)
			servers = append(servers, g.servers...)
		}
	}
	if len(replaced) == 0 {
		return s
	}
	s.servers, s.replaced = servers, providerIDs(replaced)
	s.From = lo.CountValuesBy(replaced, func(c candidate) string { return c.Plan })
	s.To = lo.CountValuesBy(servers, func(server packing.Server) string { return server.InstanceType.Name })
	for _, server := range servers {
		if server.Pool != p.Name && !slices.Contains(s.OtherPools, server.Pool) {
			s.OtherPools = append(s.OtherPools, server.Pool)
		}
	}
	s.Steps = p.steps(&s, clk)
	return s
}

// fingerprint hashes the inputs of a saving, regardless of their order. It leaves out what changes in an idle cluster,
// such as heartbeats and the stock of GPU plans that the NodePool does not use.
func (p *runningPool) fingerprint(ctx context.Context, cloud cloudprovider.CloudProvider) uint64 {
	var sum uint64
	add := func(text string) {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(text))
		sum += hash.Sum64()
	}
	add(fmt.Sprintln(p.UID, p.Generation, p.StatusConditions().Root().IsTrue(), p.class.UID, p.class.Generation))
	plans := map[string]bool{}
	for _, c := range slices.Concat(p.movable, p.staying) {
		add(fmt.Sprintln(c.providerID, c.stays, c.Cost, c.Pods))
		plans[c.Plan] = true
		for _, pod := range c.pods {
			add(fmt.Sprintln(c.providerID, pod.UID, pod.Generation))
		}
	}
	// An error needs no handling: the list is then empty, which also changes the fingerprint.
	types, _ := cloud.GetInstanceTypes(ctx, p.NodePool)
	for _, instanceType := range types {
		if gpus := instanceType.Capacity[v1alpha1.ResourceNVIDIAGPU]; gpus.IsZero() || plans[instanceType.Name] {
			for _, offering := range instanceType.Offerings.Available() {
				add(fmt.Sprintln(instanceType.Name, offering.Zone(), offering.Price))
			}
		}
	}
	return sum
}
