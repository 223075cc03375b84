package packing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

// rationing chooses the pods to buy nodes for when a fleet exceeds the spend caps. It sorts the pods, and finds how
// many of the first ones can be paid for. It repeats that for the rest with only the plans that are still affordable,
// which sends pods to another NodePool if one has budget left. If time runs out, it keeps what it has found.
type rationing struct {
	*Purse
	batch Batch
	// wanted is the fleet that does not fit, and refusal says why.
	wanted  scheduler.Results
	refusal error

	existing []*scheduler.ExistingNode
	bought   []*scheduler.NodeClaim
}

func (r *rationing) run(ctx context.Context) scheduler.Results {
	// Core's scheduler sets gauges under the caller's name.
	ctx = injection.WithControllerName(ctx, "packing")
	displaced, others := lo.FilterReject(r.queue(r.keepUncontested(ctx)), func(pod *corev1.Pod, _ int) bool {
		return len(r.budgets.PredecessorsFor([]*corev1.Pod{pod}, r.batch.Replaces)) > 0
	})
	// Displaced pods go first and separately, so that other pods get none of the budget that is kept for replacements.
	for _, pods := range [][]*corev1.Pod{displaced, others} {
		for len(pods) > 0 && ctx.Err() == nil {
			pods = r.buyForFirst(ctx, pods)
		}
	}
	results := scheduler.Results{NewNodeClaims: r.bought, ExistingNodes: r.existing, PodErrors: map[*corev1.Pod]error{}}
	home := placed(results)
	leaveOut := func(pods []*corev1.Pod, err error) {
		for _, pod := range pods {
			if !home.Has(pod.UID) {
				results.PodErrors[pod] = err
			}
		}
	}
	for pod, err := range r.wanted.PodErrors {
		leaveOut([]*corev1.Pod{pod}, err)
	}
	// A pod loses its place on an existing node if a spread needs the pods that get no node.
	leaveOut(placedPods(scheduler.Results{ExistingNodes: r.wanted.ExistingNodes}), r.refusal)
	for _, claim := range r.wanted.NewNodeClaims {
		budget := r.budgets.Tightest(claim.NodePoolName)
		leaveOut(claim.Pods, lo.Ternary(budget.Cap.Set, error(&spend.CapError{Budget: budget, Pool: claim.NodePoolName}), r.refusal))
	}
	return results
}

// keepUncontested buys the wanted NodeClaims of the NodePools that no cap has refused, and returns the other pods that
// lack a node.
func (r *rationing) keepUncontested(ctx context.Context) []*corev1.Pod {
	refused := map[string]bool{}
	for _, err := range r.try(ctx, r.wanted.NewNodeClaims, r.batch.Replaces).refusals {
		if capped, ok := errors.AsType[*spend.CapError](err); ok {
			refused[capped.Budget.Pool] = true
		}
	}
	contested, kept := lo.FilterReject(r.wanted.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool { return refused[""] || refused[claim.NodePoolName] })
	if pods := podsOnClaims(contested); len(r.independent(pods, podsOnClaims(kept))) == len(pods) {
		r.bought, _ = r.Pay(ctx, kept, r.batch.Replaces)
	}
	home := placed(scheduler.Results{NewNodeClaims: r.bought, ExistingNodes: r.existing})
	return lo.Reject(allPods(r.wanted), func(pod *corev1.Pod, _ int) bool { return home.Has(pod.UID) })
}

// queue puts running pods first, then those of higher priority, and then the cheapest to run, so that the most get a place.
func (r *rationing) queue(pods []*corev1.Pod) []*corev1.Pod {
	byKind, cost := map[string]float64{}, map[types.UID]float64{}
	for _, pod := range pods {
		kind := kindOf(pod)
		if !lo.HasKey(byKind, kind) {
			byKind[kind] = math.Inf(1)
			for name := range r.market.pools {
				byKind[kind] = min(byKind[kind], r.market.LeastPrice(name, resources.RequestsForPods(pod)))
			}
		}
		cost[pod.UID] = byKind[kind]
	}
	pending := func(pod *corev1.Pod) int { return lo.Ternary(pod.Spec.NodeName == "", 1, 0) }
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(pending(a), pending(b)), cmp.Compare(lo.FromPtr(b.Spec.Priority), lo.FromPtr(a.Spec.Priority)),
			cmp.Compare(cost[a.UID], cost[b.UID]), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
}

// kindOf returns a key that is equal for pods with the same requests, node selector and affinity.
func kindOf(pod *corev1.Pod) string {
	requests := lo.MapEntries(resources.RequestsForPods(pod), func(name corev1.ResourceName, quantity resource.Quantity) (corev1.ResourceName, int64) {
		return name, amount(name, quantity)
	})
	return fmt.Sprint(requests, pod.Spec.NodeSelector, pod.Spec.Affinity.String())
}

// buyForFirst buys for as many of the first pods as the caps allow, and returns those that are still worth a try.
func (r *rationing) buyForFirst(ctx context.Context, pods []*corev1.Pod) []*corev1.Pod {
	pods = r.independent(pods, podsOnClaims(r.bought))
	planner, open := r.affordable(pods)
	if !open {
		return nil
	}
	var best scheduler.Results
	// This is a binary search: pods[:fits] can be paid for, and pods[:tooMany] cannot. The count doubles from 1 until a
	// trial fails, so that no trial is much larger than the answer.
	fits, tooMany := 0, len(pods)+1
	for fits+1 < tooMany && ctx.Err() == nil {
		count := (fits + tooMany) / 2
		if tooMany > len(pods) {
			count = min(max(2*fits, 1), len(pods))
		}
		if results, ok := r.trial(ctx, planner, pods[:count]); ok {
			best, fits = results, count
		} else {
			tooMany = count
		}
	}
	claims, _ := r.Pay(ctx, best.NewNodeClaims, r.batch.Replaces)
	if pods = pods[fits:]; len(claims) == 0 && len(pods) > 0 {
		kind := kindOf(pods[0])
		return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return kindOf(pod) == kind })
	}
	if len(r.bought) == 0 && len(claims) > 0 {
		r.existing = best.ExistingNodes
	}
	r.bought = append(r.bought, claims...)
	return pods
}

// trial plans for some pods beside those on existing nodes, and reports whether the result can be paid for.
func (r *rationing) trial(ctx context.Context, planner *Planner, pods []*corev1.Pod) (scheduler.Results, bool) {
	before := scheduler.Results{ExistingNodes: r.existing}
	settled := placed(before)
	all := lo.UniqBy(slices.Concat(placedPods(before), pods), func(pod *corev1.Pod) types.UID { return pod.UID })
	results, err := planner.Schedule(ctx, copies(all), nodesBefore(before), r.batch.Options...)
	if err != nil {
		return results, false
	}
	if len(results.NewNodeClaims) > 0 {
		if results, err = r.repack(ctx, planner, results); err != nil {
			return results, false
		}
	}
	// A pod must not lose its place, nor get a second one.
	moved := slices.ContainsFunc(podsOnClaims(results.NewNodeClaims), func(pod *corev1.Pod) bool { return settled.Has(pod.UID) })
	return results, ctx.Err() == nil && (!moved || len(r.bought) == 0) && len(r.try(ctx, results.NewNodeClaims, r.batch.Replaces).refusals) == 0
}

// repack has the planner improve on core's result. If the caps refuse the outcome, it packs again purely for price,
// ignoring FewestNodes and the reserves. Otherwise the price of several small nodes could be spent on one large node
// that holds only some of their pods.
func (r *rationing) repack(ctx context.Context, planner *Planner, core scheduler.Results) (scheduler.Results, error) {
	market, err := planner.Market(ctx)
	if err != nil {
		return core, err
	}
	batch := r.batch
	batch.Core = core
	best := func(thrifty bool) scheduler.Results {
		fleet, found, err := (&search{Planner: planner, Batch: batch, market: market, core: market.Priced(core), thrifty: thrifty}).run(ctx)
		return lo.Ternary(err == nil && found, fleet.Results, core)
	}
	results := best(false)
	mayGain := slices.ContainsFunc(core.NewNodeClaims, func(claim *scheduler.NodeClaim) bool {
		pool, known := market.pools[claim.NodePoolName]
		return known && (!pool.class.Spec.Packing.Cheapest() || len(r.budgets.PredecessorsFor(claim.Pods, r.batch.Replaces)) > 0)
	})
	if mayGain && len(r.try(ctx, results.NewNodeClaims, r.batch.Replaces).refusals) > 0 {
		return best(true), nil
	}
	return results, nil
}

// affordable returns a planner that is offered only the plans of which one can be paid for, and whether there are any.
func (r *rationing) affordable(pods []*corev1.Pod) (*Planner, bool) {
	offered := offeredPlans{CloudProvider: r.planner.Cloud, types: map[string][]*cloudprovider.InstanceType{}}
	predecessors := r.budgets.PredecessorsFor(pods, r.batch.Replaces)
	for name, pool := range r.market.pools {
		types := lo.Filter(pool.usable, func(instanceType *cloudprovider.InstanceType, _ int) bool {
			return r.budgets.Affords(spend.Purchase{Pool: name, Price: pool.leastBilled(instanceType), Predecessors: predecessors})
		})
		// Core's scheduler would not count what has just been bought against the limits.
		limited := len(pool.Spec.Limits) > 0 && slices.ContainsFunc(r.bought, func(claim *scheduler.NodeClaim) bool { return claim.NodePoolName == name })
		if len(types) > 0 && !limited {
			offered.types[name] = lo.Ternary(pool.requirements.HasMinValues(), pool.usable, types)
		}
	}
	config := r.planner.Config
	config.Cloud = offered
	return &Planner{Config: config}, len(offered.types) > 0 && len(pods) > 0
}

type offeredPlans struct {
	cloudprovider.CloudProvider
	types map[string][]*cloudprovider.InstanceType
}

func (o offeredPlans) GetInstanceTypes(_ context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return slices.Clone(o.types[pool.Name]), nil
}

// independent returns the pods that can be placed on new nodes without knowing where the others go. The rest wait for
// the next round, in which the others' nodes exist.
func (r *rationing) independent(pods, others []*corev1.Pod) []*corev1.Pod {
	reaching := func(pod *corev1.Pod, _ int) []term {
		return lo.Filter(termsOf(pod, r.planner.IgnorePreferences), func(t term, _ int) bool { return t.kind == affinity || !t.perNode() })
	}
	theirs := lo.UniqBy(lo.FlatMap(others, reaching), func(t term) string { return t.id })
	selectsOthers := map[string]bool{}
	return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool {
		return slices.ContainsFunc(theirs, func(t term) bool { return t.selects(pod) }) || slices.ContainsFunc(reaching(pod, 0), func(t term) bool {
			if !lo.HasKey(selectsOthers, t.id) {
				selectsOthers[t.id] = slices.ContainsFunc(others, t.selects)
			}
			return selectsOthers[t.id]
		})
	})
}
